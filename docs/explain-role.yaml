# The smallest role with which `lblab explain` reads all that it judges. Drop the groups that your cluster lacks.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: lblab-explain}
rules:
  - {verbs: [get], apiGroups: [""], resources: [pods/log]}
  - {verbs: [list], apiGroups: [""], resources: [namespaces, nodes, services, pods, events, configmaps]}
  - {verbs: [list], apiGroups: [apps], resources: [deployments, daemonsets, statefulsets]}
  - {verbs: [list], apiGroups: [discovery.k8s.io], resources: [endpointslices]}
  - {verbs: [list], apiGroups: [networking.k8s.io], resources: [ingresses, ingressclasses, networkpolicies]}
  - verbs: [list]
    apiGroups: [gateway.networking.k8s.io]
    resources: [gatewayclasses, gateways, listenersets, httproutes, grpcroutes, tlsroutes, referencegrants]
  - verbs: [list]
    apiGroups: [cert-manager.io]
    resources: [certificates, certificaterequests, issuers, clusterissuers]
  - {verbs: [list], apiGroups: [acme.cert-manager.io], resources: [orders, challenges]}
  - {verbs: [list], apiGroups: [metallb.io], resources: [ipaddresspools, l2advertisements, bgpadvertisements]}
  - verbs: [list]
    apiGroups: [traefik.io, traefik.containo.us]
    resources: [ingressroutes, ingressroutetcps, middlewares, tlsoptions, tlsstores]
  - verbs: [list]
    apiGroups: [gateway.envoyproxy.io]
    resources:
      - envoyproxies
      - clienttrafficpolicies
      - envoypatchpolicies
      - securitypolicies
      - backendtrafficpolicies
      - envoyextensionpolicies
  - {verbs: [list], apiGroups: [gateway.nginx.org], resources: [nginxproxies]}
  - {verbs: [list], apiGroups: [networking.istio.io], resources: [gateways, virtualservices, envoyfilters]}
  - verbs: [list]
    apiGroups: [projectcontour.io]
    resources: [httpproxies, contourconfigurations, contourdeployments]
  - verbs: [list]
    apiGroups: [cilium.io]
    resources:
      - ciliumloadbalancerippools
      - ciliumgatewayclassconfigs
      - ciliumnetworkpolicies
      - ciliumclusterwidenetworkpolicies
  - {verbs: [list], apiGroups: [crd.projectcalico.org], resources: [networkpolicies, globalnetworkpolicies]}
  - {verbs: [list], apiGroups: [argoproj.io], resources: [rollouts]}
