# The least that Slipway needs on a cluster that it imports. rbac.md explains each rule.
---
apiVersion: v1
kind: Namespace
metadata:
  name: slipway
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: slipway
  namespace: slipway
automountServiceAccountToken: false
---
# Kubernetes fills this in with a token that lasts until the Secret is deleted.
apiVersion: v1
kind: Secret
metadata:
  name: slipway-token
  namespace: slipway
  annotations:
    kubernetes.io/service-account.name: slipway
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway-reader
rules:
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters]
    verbs: [get, list, watch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedeployments, machinesets, machines]
    verbs: [list, watch]
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [kubeadmcontrolplanes]
    verbs: [list, watch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinepools]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: slipway-reader
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: slipway-reader
subjects:
  - kind: ServiceAccount
    name: slipway
    namespace: slipway
---
# Grant this by a RoleBinding only. A ClusterRoleBinding would open every Secret in the cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway-upgrader
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources: [kubeadmcontrolplanes]
    verbs: [patch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedeployments]
    verbs: [patch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources:
      - awsmachinetemplates
      - cloudstackmachinetemplates
      - devmachinetemplates
      - dockermachinetemplates
      - nutanixmachinetemplates
      - tinkerbellmachinetemplates
      - vspheremachinetemplates
    verbs: [get, create]
---
# Make one of these in each namespace that holds clusters for Slipway to upgrade.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: slipway-upgrader
  namespace: default
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: slipway-upgrader
subjects:
  - kind: ServiceAccount
    name: slipway
    namespace: slipway
