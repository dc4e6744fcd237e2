apiVersion: v1
kind: Service
metadata:
  name: edge
  annotations:
    service.beta.kubernetes.io/do-loadbalancer-type: REGIONAL
    service.beta.kubernetes.io/do-loadbalancer-enable-proxy-protocol: "true"
    service.beta.kubernetes.io/do-loadbalancer-hostname: balancer.${lab.domain}
spec:
  type: LoadBalancer
  selector: {app: edge}
  ports:
    - {name: http, port: 80, targetPort: 8000}
    - {name: https, port: 443, targetPort: 8443}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: edge}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: edge}}
  template:
    metadata: {labels: {app: edge}}
    spec:
      serviceAccountName: edge
      terminationGracePeriodSeconds: 1
      volumes: [{name: config, secret: {secretName: edge}}]
      containers:
        - name: traefik
          image: ${lab.image.traefik}
          imagePullPolicy: IfNotPresent
          resources: {requests: {cpu: 100m}}
          args:
            - --entryPoints.web.address=:8000
            - --entryPoints.websecure.address=:8443
            - --entryPoints.web.http.redirections.entryPoint.to=:443
            - --entryPoints.websecure.http.tls=true
            - --entryPoints.web.proxyProtocol.trustedIPs=${lab.nodeSubnet},${lab.podSubnet}
            - --entryPoints.websecure.proxyProtocol.trustedIPs=${lab.nodeSubnet},${lab.podSubnet}
            - --providers.kubernetesIngress.namespaces=${lab.namespace}
            - --providers.kubernetesIngress.ingressClass=lblab
            - --providers.providersThrottleDuration=100ms
            - --providers.file.filename=/config/traefik.yaml
            - --ping=true
          ports: [{name: web, containerPort: 8000}, {name: websecure, containerPort: 8443}]
          volumeMounts: [{name: config, mountPath: /config}]
          startupProbe: {httpGet: {port: 8080, path: /ping}, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 300}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: shop
  annotations:
    traefik.ingress.kubernetes.io/router.entrypoints: websecure
spec:
  ingressClassName: lblab
  tls:
    - {hosts: ["shop.${lab.domain}"], secretName: shop-tls}
  rules:
    - host: shop.${lab.domain}
      http:
        paths:
          - {path: /, pathType: Prefix, backend: {service: {name: shop, port: {number: 80}}}}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: shop}
spec:
  secretName: shop-tls
  dnsNames: ["shop.${lab.domain}"]
  issuerRef: {name: letsencrypt, kind: Issuer, group: cert-manager.io}
  privateKey: {algorithm: ECDSA, size: 256}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: letsencrypt}
spec:
  acme:
    server: https://acme-v02.api.letsencrypt.org/directory
    privateKeySecretRef: {name: letsencrypt-account}
    solvers:
      - selector: {dnsZones: ["${lab.domain}"]}
        http01:
          ingress: {class: lblab}
