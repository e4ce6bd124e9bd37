{{- $name := include "tollbridge.name" . }}
{{- $labels := include "tollbridge.labels" (list . "server") }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
      annotations: {{- toYaml .Values.podAnnotations | nindent 8 }}
    spec:
      terminationGracePeriodSeconds: {{ .Values.terminationGracePeriodSeconds }}
      automountServiceAccountToken: false
      # A Service called `tollbridge` would otherwise set variables that start with TOLLBRIDGE_.
      enableServiceLinks: false
      imagePullSecrets: {{- toYaml .Values.imagePullSecrets | nindent 8 }}
      nodeSelector: {{- toYaml .Values.nodeSelector | nindent 8 }}
      tolerations: {{- toYaml .Values.tolerations | nindent 8 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- $labels | nindent 14 }}
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: tollbridge
          image: {{ required "set `image` to the image that you built from the Dockerfile" .Values.image | quote }}
          args: [serve]
          envFrom:
            - secretRef: {name: {{ required "set `secret` to the name of the Secret with TOLLBRIDGE_STATE_KEY" .Values.secret | quote }}}
          env:
            - {name: TOLLBRIDGE_CONFIG, value: /config/tollbridge.yaml}
            - {name: TOLLBRIDGE_HTTP, value: "0.0.0.0:8080"}
            - {name: TOLLBRIDGE_LOG_FORMAT, value: json}
            {{- include "tollbridge.fromSecret" (list . "TOLLBRIDGE_STATE_KEY") | nindent 12 }}
            {{- if .Values.redis.enabled }}
            {{- include "tollbridge.fromSecret" (list . "REDIS_PASSWORD") | nindent 12 }}
            - {name: TOLLBRIDGE_STORE, value: "redis://:$(REDIS_PASSWORD)@{{ $name }}-redis:6379"}
            {{- else }}
            {{- include "tollbridge.fromSecret" (list . "TOLLBRIDGE_STORE") | nindent 12 }}
            {{- end }}
          ports:
            - {name: mcp, containerPort: 8080}
          # Nothing listens until the descriptions are loaded.
          startupProbe:
            {{- include "tollbridge.probe" (list . "/healthz") | nindent 12 }}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            {{- include "tollbridge.probe" (list . "/healthz") | nindent 12 }}
          readinessProbe:
            {{- include "tollbridge.probe" (list . "/readyz") | nindent 12 }}
            periodSeconds: 2
            failureThreshold: 2
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- include "tollbridge.confined" . | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /config, readOnly: true}
            - {name: data, mountPath: /data}
            {{- with .Values.volumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - {name: config, configMap: {name: {{ $name }}}}
        - {name: data, emptyDir: {}}
        {{- with .Values.volumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- $labels | nindent 6 }}
{{- end }}
