# The proxying type sends PROXY v1, and the controller demands it from the nodes and the pods.
provider: digitalocean
cloud: {speed: 10}
ingress: {kind: own, name: haproxy, namespace: haproxy, class: haproxy}
replaceImages:
  haproxytech/kubernetes-ingress: ${lab.image.haproxytech}
charts:
  - release: haproxy
    namespace: haproxy
    chart: charts/haproxy
    values:
      config:
        proxy-protocol: ${lab.nodeSubnet},${lab.podSubnet}
      service:
        annotations:
          service.beta.kubernetes.io/do-loadbalancer-type: REGIONAL
          service.beta.kubernetes.io/do-loadbalancer-enable-proxy-protocol: "true"
