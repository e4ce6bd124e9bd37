# A service with tollbridge beside it. The service listens on the pod's loopback, so the only way to it is the gate.
#
#   kubectl create secret generic tollbridge --from-literal=token="$(openssl rand -hex 24)" \
#     --from-literal=service-key=sample-service-key
#   kubectl apply -f kubernetes.yaml
#
# Build the image from the Dockerfile, and put its name in your registry where `tollbridge:local` stands.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: demo
spec:
  replicas: 1
  selector:
    matchLabels: {app: demo}
  template:
    metadata:
      labels: {app: demo}
    spec:
      # Longer than the 5 s of draining and the 30 s that calls in flight are then given.
      terminationGracePeriodSeconds: 40
      automountServiceAccountToken: false
      # A Service called `tollbridge` would otherwise set variables that start with TOLLBRIDGE_.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      # As a native sidecar (Kubernetes 1.29), the service starts before tollbridge and stops after it.
      initContainers:
        - name: service
          image: tollbridge:local
          restartPolicy: Always
          args: [demo, --service, "127.0.0.1:8000"]
          startupProbe:
            exec:
              command: [tollbridge, health, "http://127.0.0.1:8000/openapi.json"]
            periodSeconds: 1
            failureThreshold: 60
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
      containers:
        - name: tollbridge
          image: tollbridge:local
          args: [serve, "http://127.0.0.1:8000/openapi.json"]
          env:
            - {name: TOLLBRIDGE_TOKEN_FILE, value: /secrets/token}
            - {name: TOLLBRIDGE_AUTH_FILE, value: /secrets/service-key}
            - {name: TOLLBRIDGE_RATE_LIMIT, value: 10/s}
            # With no audit file, each call is a line in the log.
            - {name: TOLLBRIDGE_LOG_FORMAT, value: json}
          ports:
            - {name: mcp, containerPort: 8080}
          livenessProbe:
            httpGet: {path: /healthz, port: mcp}
          readinessProbe:
            httpGet: {path: /readyz, port: mcp}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 512Mi}
          securityContext: *confined
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - {name: secrets, secret: {secretName: tollbridge}}
        - {name: data, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: demo-mcp
spec:
  selector: {app: demo}
  # Without a store on Redis, sessions and kept results live in one process.
  sessionAffinity: ClientIP
  ports:
    - {name: mcp, port: 8080, targetPort: mcp}
