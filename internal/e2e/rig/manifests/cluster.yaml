# A cluster and its control plane.
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DockerCluster
metadata:
  name: {{.Name}}
  namespace: {{.Namespace}}
spec:
  controlPlaneEndpoint: {host: 127.0.0.1, port: {{.Port}}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DockerMachineTemplate
metadata:
  name: {{.Name}}-cp
  namespace: {{.Namespace}}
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
  namespace: {{.Namespace}}
spec:
  version: {{.Version}}
  replicas: {{.ControlPlane}}
  machineTemplate:
    metadata: {{template "machineMetadata"}}
    spec:
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: DockerMachineTemplate
        name: {{.Name}}-cp
  kubeadmConfigSpec: {{template "kubeadmConfigSpec" .}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: {{.Name}}
  namespace: {{.Namespace}}
spec:
  infrastructureRef:
    apiGroup: infrastructure.cluster.x-k8s.io
    kind: DockerCluster
    name: {{.Name}}
  controlPlaneRef:
    apiGroup: controlplane.cluster.x-k8s.io
    kind: KubeadmControlPlane
    name: {{.Name}}-cp
{{- if .Etcd}}
  managedExternalEtcdRef:
    apiGroup: etcdcluster.cluster.x-k8s.io
    kind: EtcdadmCluster
    name: {{.Name}}-etcd
{{- end}}
