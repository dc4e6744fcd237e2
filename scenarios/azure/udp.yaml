# The echo application answers datagrams on port 5000.
provider: azure
cloud: {speed: 10}
ingress:
  kind: direct
  service: {udpPort: 5000}
