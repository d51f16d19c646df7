# Optional: lets Slipway find removed APIs in Helm's release records. Without it, results say that Helm was not checked.
#
# THIS OPENS EVERY SECRET IN THE CLUSTER to whoever holds Slipway's credentials: a list returns the Secrets' contents,
# and RBAC cannot narrow it by type or label. Read reference/permissions.md first.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway-helm
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: slipway-helm
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: slipway-helm
subjects:
  # The account of rbac.yaml. On EKS, put the subject of rbac-eks.yaml in its place.
  - kind: ServiceAccount
    name: slipway
    namespace: slipway
