apiVersion: v1
kind: Service
metadata:
  name: edge
  annotations:
    service.beta.kubernetes.io/azure-load-balancer-internal: "false"
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local
  selector: {app: edge}
  ports:
    - {name: http, port: 80, targetPort: web}
    - {name: https, port: 443, targetPort: websecure}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: edge}
spec:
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
            - --providers.kubernetesGateway.namespaces=${lab.namespace}
            - --providers.providersThrottleDuration=100ms
            - --providers.file.filename=/config/traefik.yaml
            - --ping=true
          ports: [{name: web, containerPort: 8000}, {name: websecure, containerPort: 8443}]
          volumeMounts: [{name: config, mountPath: /config}]
          startupProbe: {httpGet: {port: 8080, path: /ping}, periodSeconds: 1, timeoutSeconds: 5, failureThreshold: 300}
---
apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge}
spec:
  gatewayClassName: lblab
  listeners:
    - {name: http, protocol: HTTP, port: 8000, hostname: "shop.${lab.domain}"}
    - name: https
      protocol: HTTPS
      port: 8443
      hostname: shop.${lab.domain}
      tls: {certificateRefs: [{name: shop-tls}]}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: shop}
spec:
  parentRefs: [{name: edge, sectionName: https}]
  hostnames: ["shop.${lab.domain}"]
  rules:
    - backendRefs: [{name: shop, port: 80}]
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {name: shop}
spec:
  secretName: shop-tls
  dnsNames: ["shop.${lab.domain}"]
  issuerRef: {name: letsencrypt, kind: Issuer, group: cert-manager.io}
  privateKey: {algorithm: ECDSA}
  isCA: false
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: letsencrypt}
spec:
  acme:
    server: https://acme-v02.api.letsencrypt.org/directory
    privateKeySecretRef: {name: letsencrypt-account}
    solvers:
      - http01:
          gatewayHTTPRoute:
            parentRefs: [{kind: Gateway, name: edge, sectionName: http}]
