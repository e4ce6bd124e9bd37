{{/* Short enough that a StatefulSet's name made from it still fits a label. */}}
{{- define "tollbridge.name" -}}
{{ ternary .Release.Name (printf "%s-tollbridge" .Release.Name) (contains "tollbridge" .Release.Name) | trunc 45 | trimSuffix "-" }}
{{- end }}

{{/* Takes the root and a component's name. */}}
{{- define "tollbridge.labels" -}}
app.kubernetes.io/name: tollbridge
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "tollbridge.prefix" -}}
{{ with dig "http" "prefix" "" .Values.config | trimAll "/" }}/{{ . }}{{ end }}
{{- end }}

{{/* Takes the root and a route. */}}
{{- define "tollbridge.probe" -}}
httpGet:
  path: {{ printf "%s%s" (include "tollbridge.prefix" (first .)) (last .) | quote }}
  port: mcp
  scheme: {{ if dig "http" "tls" "" (first .).Values.config }}HTTPS{{ else }}HTTP{{ end }}
{{- end }}

{{/* Takes the root and a key of the Secret. A pod does not start without that key. */}}
{{- define "tollbridge.fromSecret" -}}
- name: {{ last . }}
  valueFrom:
    secretKeyRef: {name: {{ (first .).Values.secret | quote }}, key: {{ last . }}}
{{- end }}

{{- define "tollbridge.confined" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}
