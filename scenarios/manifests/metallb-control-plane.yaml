# Only the control plane may announce, as in a cluster that has no other nodes.
apiVersion: metallb.io/v1beta1
kind: IPAddressPool
metadata: {name: edge, namespace: metallb-system}
spec:
  addresses: ["${lab.layer2Pool}"]
---
apiVersion: metallb.io/v1beta1
kind: L2Advertisement
metadata: {name: edge, namespace: metallb-system}
spec:
  ipAddressPools: [edge]
  nodeSelectors: [{matchLabels: {lblab.test/node: control-plane}}]
