# The least that a cluster can be imported with and have no warning. Earlier releases of docs/rbac.yaml gave no more of the built-in kinds.
apiVersion: v1
kind: Namespace
metadata: {name: slipway}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: slipway, namespace: slipway}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: slipway-reader}
rules:
  - {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
  - {apiGroups: [""], resources: [nodes], verbs: [list]}
  - {apiGroups: [apps], resources: [deployments], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: slipway-reader}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: slipway-reader}
subjects: [{kind: ServiceAccount, name: slipway, namespace: slipway}]
