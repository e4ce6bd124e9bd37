# The demo service with tollbridge beside it. docs/sidecar.md has the commands.
name: tollbridge

x-image: &image
  build: .
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-sidecar: &sidecar
  <<: *image
  command: [serve, "http://service:8000/openapi.json"]
  volumes: ["audit:/data"]
  # Longer than the 5 s of draining and the 30 s that calls in flight are then given.
  stop_grace_period: 40s

x-settings: &settings
  TOLLBRIDGE_TOKEN: ${TOLLBRIDGE_TOKEN:?set it to the token that clients will send}
  # The service's own key, which clients never see.
  TOLLBRIDGE_AUTH: sample-service-key
  TOLLBRIDGE_AUDIT: /data/audit.jsonl
  TOLLBRIDGE_RATE_LIMIT: ${TOLLBRIDGE_RATE_LIMIT:-10/s}
  TOLLBRIDGE_LOG_FORMAT: json
  # These are passed on only where they are set.
  TOLLBRIDGE_ADMIN_TOKEN:
  TOLLBRIDGE_STORE:
  TOLLBRIDGE_STATE_KEY:

services:
  # No port is published, so the only way to it is through the gate.
  service:
    <<: *image
    command: [demo, --service, "0.0.0.0:8000"]
    healthcheck:
      test: [CMD, tollbridge, health, "http://127.0.0.1:8000/openapi.json"]
      interval: 2s

  tollbridge:
    <<: *sidecar
    environment: *settings
    ports: ["127.0.0.1:8080:8080"]
    depends_on:
      service: {condition: service_healthy}

  replica:
    <<: *sidecar
    profiles: [replicas]
    environment:
      <<: *settings
      # This stops the start without a key, so a replica never runs with sessions or limits of its own.
      TOLLBRIDGE_STORE: ${TOLLBRIDGE_STORE:-redis://redis:6379}
    depends_on:
      service: {condition: service_healthy}
      redis: {condition: service_started}

  redis:
    image: redis:7-alpine
    profiles: [replicas]
    command: [redis-server, --port, "6379", --save, ""]
    restart: unless-stopped

  balancer:
    image: nginx:stable-alpine
    profiles: [replicas]
    volumes: ["./examples/sidecar/nginx.conf:/etc/nginx/conf.d/default.conf:ro"]
    ports: ["127.0.0.1:8081:8081"]
    restart: unless-stopped
    depends_on:
      tollbridge: {condition: service_healthy}
      replica: {condition: service_healthy}

volumes:
  audit:
