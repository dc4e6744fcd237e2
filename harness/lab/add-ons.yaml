# Each scenario binds this within its namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: lblab-ingress}
rules:
  - {apiGroups: [""], resources: [services, secrets, configmaps], verbs: [get, list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [get, list, watch]}
  - {apiGroups: [gateway.networking.k8s.io], resources: ["*"], verbs: [get, list, watch]}
  - {apiGroups: [gateway.networking.k8s.io], resources: ["*/status"], verbs: [update]}
---
# What Traefik reads outside any namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: lblab-ingress-classes}
rules:
  - {apiGroups: [""], resources: [nodes, namespaces], verbs: [get, list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [ingressclasses], verbs: [get, list, watch]}
  - {apiGroups: [gateway.networking.k8s.io], resources: [gatewayclasses], verbs: [get, list, watch]}
  - {apiGroups: [gateway.networking.k8s.io], resources: [gatewayclasses/status], verbs: [update]}
---
apiVersion: v1
kind: Namespace
metadata: {name: cert-manager}
---
# A pod that requests no CPU gets almost none while the API server is busy, and a busy run then stalls on cert-manager.
apiVersion: v1
kind: LimitRange
metadata: {name: cpu-share, namespace: cert-manager}
spec:
  limits:
    - {type: Container, defaultRequest: {cpu: 200m}}
---
# The default class of lblab's ingresses, which scenarios share. Any other class is one scenario's, and goes with it.
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: lblab}
spec: {controller: traefik.io/ingress-controller}
