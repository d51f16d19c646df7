# A MachineDeployment and its templates.
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DockerMachineTemplate
metadata:
  name: {{.Name}}-{{.Group}}
  namespace: {{.Namespace}}
  labels: {cluster.x-k8s.io/cluster-name: "{{.Name}}"}
spec:
  template:
    spec: { {{- with .Image}}customImage: "{{.}}"{{end -}} }
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: {{.Name}}-{{.Group}}
  namespace: {{.Namespace}}
  labels: {cluster.x-k8s.io/cluster-name: "{{.Name}}"}
spec:
  template:
    spec: {format: cloud-config}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata:
  name: {{.Name}}-{{.Group}}
  namespace: {{.Namespace}}
  labels: {cluster.x-k8s.io/cluster-name: "{{.Name}}"}
spec:
  clusterName: {{.Name}}
  replicas: {{.Workers}}
  selector:
    matchLabels: {pool: "{{.Group}}"}
  template:
    metadata:
      labels: {pool: "{{.Group}}"}
    spec:
      clusterName: {{.Name}}
      version: {{.Version}}
      bootstrap:
        configRef:
          apiGroup: bootstrap.cluster.x-k8s.io
          kind: KubeadmConfigTemplate
          name: {{.Name}}-{{.Group}}
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: DockerMachineTemplate
        name: {{.Name}}-{{.Group}}
