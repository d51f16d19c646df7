# What kubeadm and a CNI would have left in a workload cluster.
---
# The API server creates this too, but can be ready before it has.
apiVersion: v1
kind: Namespace
metadata:
  name: kube-system
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: kubeadm-config
  namespace: kube-system
data:
  ClusterConfiguration: |
    apiVersion: kubeadm.k8s.io/v1beta4
    kind: ClusterConfiguration
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: kindnet
  namespace: kube-system
  labels: {k8s-app: kindnet}
spec:
  selector:
    matchLabels: {k8s-app: kindnet}
  template:
    metadata:
      labels: {k8s-app: kindnet}
    spec:
      containers:
        - name: kindnet-cni
          image: docker.io/kindest/kindnetd:v20250512-df8de77b
