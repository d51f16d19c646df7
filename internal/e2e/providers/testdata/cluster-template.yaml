# A control plane and one group of workers, which share a machine template.
apiVersion: ${GROUP}/${VERSION}
kind: ${KIND}
metadata: {name: machines}
spec:
  template:
    spec: ${SPEC}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata: {name: prod}
spec:
  controlPlaneRef: {apiGroup: controlplane.cluster.x-k8s.io, kind: KubeadmControlPlane, name: cp}
---
apiVersion: controlplane.cluster.x-k8s.io/v1beta2
kind: KubeadmControlPlane
metadata: {name: cp}
spec:
  version: ${KUBERNETES_VERSION}
  machineTemplate:
    spec:
      infrastructureRef: {apiGroup: "${GROUP}", kind: "${KIND}", name: machines}
---
apiVersion: cluster.x-k8s.io/v1beta2
kind: MachineDeployment
metadata: {name: md}
spec:
  clusterName: prod
  template:
    spec:
      clusterName: prod
      version: ${KUBERNETES_VERSION}
      bootstrap: {dataSecretName: unused}
      infrastructureRef: {apiGroup: "${GROUP}", kind: "${KIND}", name: machines}
