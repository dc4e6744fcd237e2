apiVersion: v1
kind: Namespace
metadata: {name: haproxy}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: haproxy, namespace: haproxy}
spec:
  interval: 30m
  chart:
    spec:
      chart: ./charts/haproxy
      sourceRef: {kind: GitRepository, name: flux-system, namespace: flux-system}
  values:
    config: {}
    service:
      annotations: {load-balancer.hetzner.cloud/location: fsn1}
