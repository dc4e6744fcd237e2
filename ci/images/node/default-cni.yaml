# kind applies this file, and wants an object in it. The pods' network is containerd's CNI template and the entry point.
apiVersion: v1
kind: ConfigMap
metadata: {name: pod-network, namespace: kube-system}
data: {enforcesNetworkPolicy: "false"}
