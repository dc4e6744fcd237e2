service: {annotations: {}}
ports:
  web: {port: 8000, exposedPort: 80}
  websecure: {port: 8443, exposedPort: 443, http: {tls: {enabled: true}}}
deployment: {replicas: 1, lifecycle: {}}
readinessProbe: {initialDelaySeconds: 0}
image: {registry: registry.example.test, repository: traefik, tag: v3}
