image: {registry: docker.io, repository: library/traefik, tag: v3.7.11}
replicas: 2
# How long a pod goes on serving after it is told to stop.
graceSeconds: 0
minReadySeconds: 0
# Traefik answers /ping before it has read the Ingresses, and gives 404 for their hosts until then.
warmUpSeconds: 3
# Whom it believes a PROXY header from.
trustedIPs: []
logLevel: ERROR
service:
  annotations: {}
  externalTrafficPolicy: Cluster
