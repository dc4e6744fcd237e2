host: shop.example.com
balancerHostname: ""
images:
  nginx: nginx:1.30.4-alpine-slim
  traefik: traefik:v3.7.11
