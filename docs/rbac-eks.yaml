# What Slipway needs inside an EKS cluster. It only reads: every write goes to the EKS API.
# Give Slipway's IAM role an access entry with the Kubernetes group "slipway".
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: slipway-eks
rules:
  # Health, and the gates.
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system]
    verbs: [get]
  - apiGroups: [""]
    resources: [nodes]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [daemonsets, deployments]
    verbs: [list, watch]
  # Add-ons.
  - apiGroups: [apps]
    resources: [statefulsets]
    verbs: [list]
  # Preflight and diagnosis.
  - apiGroups: [""]
    resources: [events, pods, services]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [discovery.k8s.io]
    resources: [endpointslices]
    verbs: [list]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [volumeattachments]
    verbs: [list]
  - apiGroups: [postgresql.cnpg.io]
    resources: [clusters]
    verbs: [list]
  - apiGroups: [karpenter.sh]
    resources: [nodeclaims, nodepools]
    verbs: [list]
  - apiGroups: [karpenter.k8s.aws]
    resources: [ec2nodeclasses]
    verbs: [list]
  - nonResourceURLs: [/metrics]
    verbs: [get]
  # The successors of the APIs that v1.32 and later remove.
  - apiGroups: [admissionregistration.k8s.io, flowcontrol.apiserver.k8s.io, networking.k8s.io, storage.k8s.io]
    resources:
      - flowschemas
      - ipaddresses
      - prioritylevelconfigurations
      - servicecidrs
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
      - volumeattributesclasses
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: slipway-eks
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: slipway-eks
subjects:
  - apiGroup: rbac.authorization.k8s.io
    kind: Group
    name: slipway
