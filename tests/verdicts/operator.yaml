apiVersion: v1
kind: Pod
metadata: {name: proxy, labels: {app: proxy}}
spec:
  terminationGracePeriodSeconds: 0
  containers:
    - name: main
      image: lblab.test/only-on-the-host:1
      imagePullPolicy: Always
      command: [sh, -c]
      args:
        - |
          echo 'daemon off; events {} http { server { return 200 "made by an operator"; } }' >/tmp/conf
          echo started
          exec nginx -c /tmp/conf
---
apiVersion: v1
kind: Service
metadata: {name: proxy-5f3a}
spec: {type: LoadBalancer, selector: {app: proxy}, ports: [{port: 80}]}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {name: theirs}
spec:
  acme:
    server: https://acme.example.test/directory
    privateKeySecretRef: {name: account}
    solvers: [{dns01: {route53: {region: eu-central-1}}}]
