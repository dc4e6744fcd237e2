host: shop.example.com
acmeServer: https://acme-v02.api.letsencrypt.org/directory
balancerHostname: ""
images:
  nginx: nginx:1.30.4-alpine-slim
  traefik: traefik:v3.7.11
