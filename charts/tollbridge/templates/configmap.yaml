{{- if not .Values.config.apis }}{{ fail "set `config` to your tollbridge.yaml, which names at least one API under `apis`" }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "tollbridge.name" . }}
  labels: {{- include "tollbridge.labels" (list . "server") | nindent 4 }}
data: {{- merge (dict "tollbridge.yaml" (toYaml .Values.config)) .Values.files | toYaml | nindent 2 }}
