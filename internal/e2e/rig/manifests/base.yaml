# What a cluster needs before its Cluster exists.
---
apiVersion: v1
kind: Secret
metadata:
  name: {{.Name}}-kubeconfig
  namespace: {{$.Namespace}}
  labels: {cluster.x-k8s.io/cluster-name: "{{.Name}}"}
# The control plane controller would rotate a secret of Cluster API's own type.
type: Opaque
data:
  value: {{base64 .Kubeconfig}}
# The cluster's API server is up already, so the control plane may count as initialized at once. It then generates no certificate.
{{- range $purpose := list "ca" "sa" "proxy" "etcd" "apiserver-etcd-client"}}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{$.Name}}-{{$purpose}}
  namespace: {{$.Namespace}}
  labels: {cluster.x-k8s.io/cluster-name: "{{$.Name}}"}
type: cluster.x-k8s.io/secret
data:
  tls.crt: {{base64 $.Cert}}
  tls.key: {{base64 $.Key}}
{{- end}}
{{- if .Etcd}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DockerMachineTemplate
metadata:
  name: {{.Name}}-etcd
  namespace: {{.Namespace}}
spec:
  template:
    spec: {}
{{- end}}
