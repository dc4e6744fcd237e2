# Traefik reads the header from these ranges, and serves connections without one too.
provider: digitalocean
cloud: {speed: 10}
ingress:
  kind: traefik
  trustedIPs: ["${lab.nodeSubnet}", "${lab.podSubnet}"]
  service:
    annotations:
      service.beta.kubernetes.io/do-loadbalancer-type: REGIONAL
      service.beta.kubernetes.io/do-loadbalancer-enable-proxy-protocol: "true"
