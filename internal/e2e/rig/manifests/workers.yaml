# A cluster's one MachineDeployment.
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DockerMachineTemplate
metadata:
  name: {{.Name}}-md-0
  namespace: {{.Namespace}}
  labels: {cluster.x-k8s.io/cluster-name: "{{.Name}}"}
spec:
  template:
    spec: { {{- with .Image}}customImage: "{{.}}"{{end -}} }
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: {{.Name}}-md-0
  namespace: {{.Namespace}}
  labels: {cluster.x-k8s.io/cluster-name: "{{.Name}}"}
spec:
  template:
    spec: {format: cloud-config}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: {{.Name}}-md-0
  namespace: {{.Namespace}}
  labels: {cluster.x-k8s.io/cluster-name: "{{.Name}}"}
spec:
  clusterName: {{.Name}}
  replicas: {{.Workers}}
  selector:
    matchLabels: {pool: md-0}
  template:
    metadata:
      labels: {pool: md-0}
    spec:
      clusterName: {{.Name}}
      version: {{.Version}}
      bootstrap:
        configRef:
          apiGroup: bootstrap.cluster.x-k8s.io
          kind: KubeadmConfigTemplate
          name: {{.Name}}-md-0
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: DockerMachineTemplate
        name: {{.Name}}-md-0
