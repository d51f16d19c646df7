# A namespace, and a ClusterRole's binding there.
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{.Namespace}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{.Role}}
  namespace: {{.Namespace}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "{{.Role}}"}
subjects:
  - {kind: User, name: "{{.Username}}"}
