# A cluster and its control plane.
---
apiVersion: v1
kind: Secret
metadata:
  name: {{.Name}}-kubeconfig
  namespace: default
  labels: {cluster.x-k8s.io/cluster-name: "{{.Name}}"}
# The control plane controller would rotate a secret of Cluster API's own type.
type: Opaque
data:
  value: {{base64 .Kubeconfig}}
{{- range $purpose := list "ca" "etcd" "apiserver-etcd-client"}}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{$.Name}}-{{$purpose}}
  namespace: default
  labels: {cluster.x-k8s.io/cluster-name: "{{$.Name}}"}
type: cluster.x-k8s.io/secret
data:
  tls.crt: {{base64 $.Cert}}
  tls.key: {{base64 $.Key}}
{{- end}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DockerCluster
metadata:
  name: {{.Name}}
  namespace: default
spec:
  controlPlaneEndpoint: {host: 127.0.0.1, port: {{.Port}}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DockerMachineTemplate
metadata:
  name: {{.Name}}-cp
  namespace: default
  labels: {cluster.x-k8s.io/cluster-name: "{{.Name}}"}
spec:
  template:
    spec: { {{- with .Image}}customImage: "{{.}}"{{end -}} }
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata:
  # No cluster-name label, as in most manifests: Cluster API adds it.
  name: {{.Name}}-cp
  namespace: default
spec:
  version: {{.Version}}
  replicas: {{.ControlPlane}}
  machineTemplate:
    metadata:
      annotations:
        # Or the controller would dial each machine to read its certificate.
        machine.cluster.x-k8s.io/certificates-expiry: "2099-01-01T00:00:00Z"
    spec:
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: DockerMachineTemplate
        name: {{.Name}}-cp
  kubeadmConfigSpec:
    clusterConfiguration:
      etcd:
        # The controller manages no members of an external etcd, and never dials it.
        external:
          endpoints: ["{{.EtcdURL}}"]
          caFile: /etc/kubernetes/pki/etcd/ca.crt
          certFile: /etc/kubernetes/pki/apiserver-etcd-client.crt
          keyFile: /etc/kubernetes/pki/apiserver-etcd-client.key
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: {{.Name}}
  namespace: default
spec:
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: DockerCluster
    name: {{.Name}}
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: KubeadmControlPlane
    name: {{.Name}}-cp
