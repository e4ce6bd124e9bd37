{{- $name := include "tollbridge.name" . }}
{{- $labels := include "tollbridge.labels" (list . "server") }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- $labels | nindent 4 }}
  ports:
    - {name: mcp, port: {{ .Values.service.port }}, targetPort: mcp}
{{- with .Values.ingress }}
{{- if .host }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
  annotations: {{- toYaml .annotations | nindent 4 }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls:
    - {hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }}}
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths:
          # The whole host, since clients look for /.well-known/ at its root.
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ $name }}, port: {name: mcp}}
{{- end }}
{{- end }}
