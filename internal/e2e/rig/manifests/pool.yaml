# A MachinePool of one instance.
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DockerMachinePool
metadata:
  name: {{.Name}}-mp-0
  namespace: {{.Namespace}}
{{- with .Image}}
spec: {template: {customImage: "{{.}}"}}
{{- end}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachinePool
metadata:
  name: {{.Name}}-mp-0
  namespace: {{.Namespace}}
spec:
  clusterName: {{.Name}}
  replicas: 1
  template:
    spec:
      clusterName: {{.Name}}
      version: {{.Version}}
      bootstrap: {dataSecretName: unused}
      infrastructureRef:
        apiGroup: infrastructure.cluster.x-k8s.io
        kind: DockerMachinePool
        name: {{.Name}}-mp-0
