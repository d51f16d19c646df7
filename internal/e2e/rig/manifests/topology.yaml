# A ClusterClass, and the one cluster that is made from it.
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DockerClusterTemplate
metadata:
  name: {{.Name}}-class
  namespace: {{.Namespace}}
spec:
  template:
    spec:
      controlPlaneEndpoint: {host: 127.0.0.1, port: {{.Port}}}
---
apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
kind: DockerMachineTemplate
metadata:
  name: {{.Name}}-class
  namespace: {{.Namespace}}
spec:
  template:
    spec: {}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlaneTemplate
metadata:
  name: {{.Name}}-class
  namespace: {{.Namespace}}
spec:
  template:
    spec:
      machineTemplate:
        metadata: {{template "machineMetadata"}}
      kubeadmConfigSpec: {{template "kubeadmConfigSpec" .}}
---
apiVersion: bootstrap.cluster.x-k8s.io/v1beta2
kind: KubeadmConfigTemplate
metadata:
  name: {{.Name}}-class
  namespace: {{.Namespace}}
spec:
  template:
    spec: {format: cloud-config}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: ClusterClass
metadata:
  name: {{.Name}}
  namespace: {{.Namespace}}
spec:
  kubernetesVersions: [{{range .Topology.Versions}}"{{.}}", {{end}}]
  infrastructure:
    naming: {template: "{{.Name}}"}
    templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: DockerClusterTemplate, name: "{{.Name}}-class"}
  controlPlane:
    templateRef: {apiVersion: controlplane.cluster.x-k8s.io/v1beta2, kind: KubeadmControlPlaneTemplate, name: "{{.Name}}-class"}
    machineInfrastructure: &machines
      templateRef: {apiVersion: infrastructure.cluster.x-k8s.io/v1beta2, kind: DockerMachineTemplate, name: "{{.Name}}-class"}
  workers:
    machineDeployments:
      - class: worker
        infrastructure: *machines
        bootstrap:
          templateRef: {apiVersion: bootstrap.cluster.x-k8s.io/v1beta2, kind: KubeadmConfigTemplate, name: "{{.Name}}-class"}
  variables:
    - name: image
      required: true
      schema:
        openAPIV3Schema: {type: string}
  patches:
    - name: image
      definitions:
        - selector:
            apiVersion: infrastructure.cluster.x-k8s.io/v1beta2
            kind: DockerMachineTemplate
            matchResources:
              controlPlane: true
              machineDeploymentClass: {names: [worker]}
          jsonPatches:
            - {op: add, path: /spec/template/spec/customImage, valueFrom: {variable: image}}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: {{.Name}}
  namespace: {{.Namespace}}
  annotations:
    # So that only a hold keeps the groups from rolling together.
    topology.cluster.x-k8s.io/upgrade-concurrency: "{{len .Topology.Groups}}"
spec:
  topology:
    classRef: {name: "{{.Name}}"}
    version: {{.Version}}
    variables:
      - {name: image, value: "{{.Image}}"}
    controlPlane: {replicas: {{.ControlPlane}}}
    workers:
      machineDeployments:
      {{- range .Topology.Groups}}
        - name: {{.}}
          class: worker
          replicas: {{$.Workers}}
          {{- if eq . $.Topology.Deferred}}
          metadata:
            annotations: {topology.cluster.x-k8s.io/defer-upgrade: ""}
          {{- end}}
      {{- end}}
