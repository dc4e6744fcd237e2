# Traefik answers /healthz for any host, as ingress-nginx does.
http:
  routers:
    health: {rule: "Path(`/healthz`)", priority: 1, service: ping@internal}
  middlewares:
    # Used by the kind nginx with `redirectToHttps`.
    to-https: {redirectScheme: {scheme: https, permanent: true}}
tls:
  stores:
    default:
      defaultCertificate: {certFile: /etc/lblab/default.pem, keyFile: /etc/lblab/default.key}
