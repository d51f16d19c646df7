# The least that Slipway needs on a cluster that it imports. reference/permissions.md explains each rule.
---
apiVersion: v1
kind: Namespace
metadata:
  name: slipway
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: slipway
  namespace: slipway
automountServiceAccountToken: false
---
# Kubernetes fills this in with a token that lasts until the Secret is deleted.
apiVersion: v1
kind: Secret
metadata:
  name: slipway-token
  namespace: slipway
  annotations:
    kubernetes.io/service-account.name: slipway
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway-reader
rules:
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, statefulsets]
    verbs: [list]
  # The readiness of this cluster itself.
  - apiGroups: [""]
    resources: [pods, services]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [postgresql.cnpg.io]
    resources: [clusters]
    verbs: [list]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list]
  - nonResourceURLs: [/metrics]
    verbs: [get]
  # The successors of the APIs that v1.26 and later remove.
  - apiGroups: [admissionregistration.k8s.io, autoscaling, flowcontrol.apiserver.k8s.io, networking.k8s.io, storage.k8s.io]
    resources:
      - csistoragecapacities
      - flowschemas
      - horizontalpodautoscalers
      - ipaddresses
      - prioritylevelconfigurations
      - servicecidrs
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
      - volumeattributesclasses
    verbs: [list]
  # The clusters that it manages.
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters]
    verbs: [get, list, watch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedeployments, machinepools, machinesets, machines]
    verbs: [list, watch]
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources:
      - awsmanagedcontrolplanes
      - kamajicontrolplanes
      - kthreescontrolplanes
      - kubeadmcontrolplanes
      - rke2controlplanes
      - taloscontrolplanes
    verbs: [list, watch]
  - apiGroups: [etcdcluster.cluster.x-k8s.io]
    resources: [etcdadmclusters]
    verbs: [list, watch]
  - apiGroups: [anywhere.eks.amazonaws.com]
    resources: [clusters]
    verbs: [list, watch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusterclasses]
    verbs: [get]
  - apiGroups: [clusterctl.cluster.x-k8s.io]
    resources: [providers]
    verbs: [list]
  - apiGroups: [anywhere.eks.amazonaws.com]
    resources: [bundles, eksareleases]
    verbs: [get]
  # Which folder Flux applies a cluster from, and why it fails to.
  - apiGroups: [kustomize.toolkit.fluxcd.io]
    resources: [kustomizations]
    verbs: [get]
  - apiGroups: [helm.toolkit.fluxcd.io]
    resources: [helmreleases]
    verbs: [get]
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [gitrepositories]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: slipway-reader
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: slipway-reader
subjects:
  - kind: ServiceAccount
    name: slipway
    namespace: slipway
---
# Grant this by a RoleBinding only. A ClusterRoleBinding would open every Secret in the cluster.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway-upgrader
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources:
      - awsmachinetemplates
      - azuremachinetemplates
      - cloudstackmachinetemplates
      - devmachinetemplates
      - dockermachinetemplates
      - gcpmachinetemplates
      - hcloudmachinetemplates
      - kubevirtmachinetemplates
      - metal3machinetemplates
      - nutanixmachinetemplates
      - openstackmachinetemplates
      - proxmoxmachinetemplates
      - tinkerbellmachinetemplates
      - vspheremachinetemplates
    verbs: [get, create]
  - apiGroups: [vmware.infrastructure.cluster.x-k8s.io]
    resources: [vspheremachinetemplates]
    verbs: [get, create]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [awsmachinepools, awsmanagedmachinepools, azuremachinepools, dockermachinepools, gcpmachinepools]
    verbs: [get, list, patch]
  - apiGroups: [anywhere.eks.amazonaws.com]
    resources: [cloudstackmachineconfigs, nutanixmachineconfigs, tinkerbellmachineconfigs, vspheremachineconfigs]
    verbs: [get, create]
  - apiGroups: [anywhere.eks.amazonaws.com]
    resources: [tinkerbelldatacenterconfigs, tinkerbelltemplateconfigs]
    verbs: [get]
  - apiGroups: [bootstrap.cluster.x-k8s.io]
    resources: [kthreesconfigs, kthreesconfigtemplates, kubeadmconfigs, kubeadmconfigtemplates]
    verbs: [get]
  - apiGroups: [controlplane.cluster.x-k8s.io]
    resources:
      - awsmanagedcontrolplanes
      - kamajicontrolplanes
      - kthreescontrolplanes
      - kubeadmcontrolplanes
      - rke2controlplanes
      - taloscontrolplanes
    verbs: [patch]
  - apiGroups: [cluster.x-k8s.io]
    resources: [clusters, machinedeployments, machinepools]
    verbs: [patch]
  - apiGroups: [etcdcluster.cluster.x-k8s.io]
    resources: [etcdadmclusters]
    verbs: [patch]
  - apiGroups: [anywhere.eks.amazonaws.com]
    resources: [clusters]
    verbs: [patch]
  # To mark a control plane's Machine that never joined for deletion, in a plan that repairs its roll.
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines]
    verbs: [patch]
---
# For namespaces whose objects an owner writes: those under GitOps, and eksa-system.
# Grant this too by a RoleBinding only.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway-observer
rules:
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources:
      - awsmachinetemplates
      - azuremachinetemplates
      - cloudstackmachinetemplates
      - devmachinetemplates
      - dockermachinetemplates
      - gcpmachinetemplates
      - hcloudmachinetemplates
      - kubevirtmachinetemplates
      - metal3machinetemplates
      - nutanixmachinetemplates
      - openstackmachinetemplates
      - proxmoxmachinetemplates
      - tinkerbellmachinetemplates
      - vspheremachinetemplates
    verbs: [get, list, watch]
  - apiGroups: [vmware.infrastructure.cluster.x-k8s.io]
    resources: [vspheremachinetemplates]
    verbs: [get, list, watch]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [awsmachinepools, awsmanagedmachinepools, azuremachinepools, dockermachinepools, gcpmachinepools]
    verbs: [get, list]
  - apiGroups: [anywhere.eks.amazonaws.com]
    resources: [cloudstackmachineconfigs, nutanixmachineconfigs, tinkerbellmachineconfigs, vspheremachineconfigs]
    verbs: [get, list, watch]
  - apiGroups: [anywhere.eks.amazonaws.com]
    resources: [tinkerbelldatacenterconfigs, tinkerbelltemplateconfigs]
    verbs: [get]
  - apiGroups: [bootstrap.cluster.x-k8s.io]
    resources: [kthreesconfigs, kthreesconfigtemplates, kubeadmconfigs, kubeadmconfigtemplates]
    verbs: [get]
  # To mark a control plane's Machine that never joined for deletion, in a plan that repairs its roll.
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines]
    verbs: [patch]
---
# Make one of these in each namespace that holds clusters for Slipway to upgrade.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: slipway-upgrader
  namespace: default
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: slipway-upgrader
subjects:
  - kind: ServiceAccount
    name: slipway
    namespace: slipway
