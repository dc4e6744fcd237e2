# Traefik answers /healthz for any host, as ingress-nginx does.
http:
  routers:
    health: {rule: "Path(`/healthz`)", priority: 1, service: ping@internal}
tls:
  stores:
    default:
      defaultCertificate: {certFile: /etc/lblab/default.pem, keyFile: /etc/lblab/default.key}
