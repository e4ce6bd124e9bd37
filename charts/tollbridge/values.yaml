# Required. No image is published: build the Dockerfile, and push it to your registry.
image: ""
imagePullSecrets: []

# Required: the name of a Secret, each of whose keys becomes an environment variable. It holds TOLLBRIDGE_STATE_KEY;
# REDIS_PASSWORD (letters and digits), or TOLLBRIDGE_STORE where redis.enabled is false; and whatever `config` refers to.
secret: ""

# Required: tollbridge.yaml. Replicas reload it when it changes.
config: {}

# Files beside it, by name, such as descriptions and mappings. A ConfigMap holds 1 MiB in all.
files: {}

replicas: 2

# Longer than http.drain and shutdown_grace together.
terminationGracePeriodSeconds: 40

resources:
  requests: {cpu: 50m, memory: 64Mi}
  limits: {memory: 512Mi}

# For example the certificate of http.tls, or a shared volume for `files`.
volumes: []
volumeMounts: []

podAnnotations: {}
nodeSelector: {}
tolerations: []

service:
  type: ClusterIP
  port: 8080

ingress:
  # With a host, there is an Ingress.
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}

# One Redis with a disk. Turn it off to use a Redis of your own.
redis:
  enabled: true
  image: docker.io/library/redis:7-alpine
  storage: 1Gi
  storageClassName: ""
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 512Mi}
