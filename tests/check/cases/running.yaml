# A sound cluster as `lblab explain` reads it: one host behind Traefik, with a certificate.
{apiVersion: lblab.test/v1, kind: Snapshot, metadata: {name: cluster}, spec: {readAt: "2027-01-01T12:00:00Z"}}
---
apiVersion: v1
kind: Node
metadata: {name: worker, uid: node}
spec: {providerID: "hcloud://1", podCIDRs: [10.244.0.0/24]}
status: {addresses: [{type: InternalIP, address: 10.0.0.2}], conditions: [{type: Ready, status: "True"}]}
---
apiVersion: v1
kind: Service
metadata: {name: traefik, namespace: edge, uid: edge, annotations: {load-balancer.hetzner.cloud/location: fsn1}}
spec:
  type: LoadBalancer
  selector: {app: traefik}
  ports: [{name: http, port: 80, targetPort: 8000}, {name: https, port: 443, targetPort: 8443}]
status: {loadBalancer: {ingress: [{ip: 203.0.113.10}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: traefik, namespace: edge, uid: traefik}
spec:
  selector: {matchLabels: {app: traefik}}
  template:
    metadata: {labels: {app: traefik}}
    spec:
      containers:
        - name: traefik
          image: traefik:v3.7
          args:
            - --entryPoints.web.address=:8000
            - --entryPoints.websecure.address=:8443
            - --entryPoints.websecure.http.tls
            - --providers.kubernetesIngress
status: {replicas: 1, updatedReplicas: 1, readyReplicas: 1}
---
apiVersion: v1
kind: Pod
metadata:
  name: traefik-1
  namespace: edge
  uid: traefik-1
  labels: {app: traefik}
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: traefik, uid: set}]
spec: {containers: [{name: traefik, image: traefik}]}
status:
  conditions: [{type: Ready, status: "True"}]
  containerStatuses: [{name: traefik, image: traefik, ready: true, restartCount: 0, state: {running: {}}}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: traefik, namespace: edge, labels: {kubernetes.io/service-name: traefik}}
endpoints: [{nodeName: worker, conditions: {ready: true}}]
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata: {name: traefik, uid: class}
spec: {controller: traefik.io/ingress-controller}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: cert-manager, namespace: cert-manager, uid: cert-manager}
spec:
  selector: {matchLabels: {app: cert-manager}}
  template:
    metadata: {labels: {app: cert-manager}}
    spec: {containers: [{name: controller, image: "cert-manager-controller:v1.21.0"}]}
status: {readyReplicas: 1}
---
apiVersion: cert-manager.io/v1
kind: ClusterIssuer
metadata: {name: acme, uid: issuer}
spec:
  acme:
    server: https://acme-v02.api.letsencrypt.org/directory
    privateKeySecretRef: {name: acme-account}
    solvers: [{http01: {ingress: {ingressClassName: traefik}}}]
status: {conditions: [{type: Ready, status: "True"}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: shop, namespace: shop, uid: route}
spec:
  ingressClassName: traefik
  tls: [{hosts: [shop.example.test], secretName: shop-tls}]
  rules:
    - host: shop.example.test
      http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: shop, port: {name: http}}}}]}
---
apiVersion: v1
kind: Service
metadata: {name: shop, namespace: shop, uid: backend}
spec: {selector: {app: shop}, ports: [{name: http, port: 80, targetPort: 8080}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop, namespace: shop, uid: shop}
spec:
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec: {containers: [{name: shop, image: shop, ports: [{name: web, containerPort: 8080}]}]}
status: {replicas: 1, updatedReplicas: 1, readyReplicas: 1}
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: shop, namespace: shop, labels: {kubernetes.io/service-name: shop}}
endpoints: [{nodeName: worker, conditions: {ready: true}}]
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: shop, namespace: shop, uid: certificate}
spec: {secretName: shop-tls, dnsNames: [shop.example.test], issuerRef: {kind: ClusterIssuer, name: acme}}
status: {revision: 1, notAfter: "2127-01-01T12:00:00Z", conditions: [{type: Ready, status: "True"}]}
