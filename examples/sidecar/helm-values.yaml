# Values for charts/tollbridge. docs/replicas.md has the commands.
image: registry.example/tollbridge:0.1.0
secret: tollbridge
config:
  apis:
    tasks:
      spec: tasks.yaml
      base_url: http://tasks:8000
      auth: {default: "${SERVICE_KEY}"}
      rate_limit: 10/s
  callers:
    agent: {token: "${AGENT_TOKEN}"}
  limits: {message_size: 4194304}
