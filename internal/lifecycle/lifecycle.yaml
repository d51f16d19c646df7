# Upstream's end of support for each minor.
# Source: https://kubernetes.io/releases/patch-releases/, which is built from
# https://github.com/kubernetes/website/blob/main/data/releases/schedule.yaml and eol.yaml beside it.
releases:
  - {version: "1.25", endOfSupport: 2023-10-28}
  - {version: "1.26", endOfSupport: 2024-02-28}
  - {version: "1.27", endOfSupport: 2024-07-16}
  - {version: "1.28", endOfSupport: 2024-10-22}
  - {version: "1.29", endOfSupport: 2025-02-28}
  - {version: "1.30", endOfSupport: 2025-07-15}
  - {version: "1.31", endOfSupport: 2025-11-11}
  - {version: "1.32", endOfSupport: 2026-02-28}
  - {version: "1.33", endOfSupport: 2026-06-28}
  - {version: "1.34", endOfSupport: 2026-10-27}
  - {version: "1.35", endOfSupport: 2027-02-28}
  - {version: "1.36", endOfSupport: 2027-06-28}
  - {version: "1.37", endOfSupport: 2027-10-28}

# Source: https://github.com/aws/eks-anywhere/blob/main/docs/data/version_support.yml
# Up to 1.27 it gives no date, but the release of EKS Anywhere that dropped the minor. Those are that release's dates.
eksAnywhereReleases:
  - {version: "1.25", endOfStandardSupport: 2024-06-28}
  - {version: "1.26", endOfStandardSupport: 2024-10-30}
  - {version: "1.27", endOfStandardSupport: 2025-02-28}
  - {version: "1.28", endOfStandardSupport: 2024-12-31, endOfExtendedSupport: 2025-12-31}
  - {version: "1.29", endOfStandardSupport: 2025-04-30, endOfExtendedSupport: 2026-04-30}
  - {version: "1.30", endOfStandardSupport: 2025-08-31, endOfExtendedSupport: 2026-08-31}
  - {version: "1.31", endOfStandardSupport: 2025-12-31, endOfExtendedSupport: 2026-12-31}
  - {version: "1.32", endOfStandardSupport: 2026-04-30, endOfExtendedSupport: 2027-04-30}
  - {version: "1.33", endOfStandardSupport: 2026-08-31, endOfExtendedSupport: 2027-08-31}
  - {version: "1.34", endOfStandardSupport: 2026-12-31, endOfExtendedSupport: 2027-12-31}
  - {version: "1.35", endOfStandardSupport: 2027-04-30, endOfExtendedSupport: 2028-04-30}
  - {version: "1.36", endOfStandardSupport: 2027-08-31, endOfExtendedSupport: 2028-08-31}

# The minors that a workload cluster may have. An entry holds from its patch on, within that release of Cluster API.
# Source: docs/book/src/reference/versions.md of https://github.com/kubernetes-sigs/cluster-api, on each release branch and at v1.14.2
clusterApiReleases:
  - {version: v1.3.0, oldest: "1.18", newest: "1.26"}
  - {version: v1.4.0, oldest: "1.21", newest: "1.26"}
  - {version: v1.4.2, oldest: "1.21", newest: "1.27"}
  - {version: v1.5.0, oldest: "1.22", newest: "1.27"}
  - {version: v1.5.1, oldest: "1.22", newest: "1.28"}
  - {version: v1.6.0, oldest: "1.23", newest: "1.28"}
  - {version: v1.6.1, oldest: "1.23", newest: "1.29"}
  - {version: v1.7.0, oldest: "1.24", newest: "1.29"}
  - {version: v1.7.1, oldest: "1.24", newest: "1.30"}
  - {version: v1.8.0, oldest: "1.25", newest: "1.30"}
  - {version: v1.8.1, oldest: "1.25", newest: "1.31"}
  - {version: v1.9.0, oldest: "1.26", newest: "1.31"}
  - {version: v1.9.1, oldest: "1.26", newest: "1.32"}
  - {version: v1.10.0, oldest: "1.27", newest: "1.32"}
  - {version: v1.10.1, oldest: "1.27", newest: "1.33"}
  - {version: v1.11.0, oldest: "1.28", newest: "1.33"}
  - {version: v1.11.1, oldest: "1.28", newest: "1.34"}
  - {version: v1.12.0, oldest: "1.29", newest: "1.34"}
  - {version: v1.12.1, oldest: "1.29", newest: "1.35"}
  - {version: v1.12.8, oldest: "1.29", newest: "1.36"}
  - {version: v1.13.0, oldest: "1.30", newest: "1.35"}
  - {version: v1.13.1, oldest: "1.30", newest: "1.36"}
  - {version: v1.13.6, oldest: "1.30", newest: "1.37"}
  - {version: v1.14.0, oldest: "1.31", newest: "1.36"}
  - {version: v1.14.1, oldest: "1.31", newest: "1.37"}

# A successor is one that the minor before the removal already serves: preflight lists objects through it.
removedApis:
  # Source: https://github.com/kubernetes/website/blob/main/content/en/docs/reference/using-api/deprecation-guide.md
  - removedIn: "1.16"
    apiVersion: extensions/v1beta1
    resources: [daemonsets, deployments, replicasets]
    successor: apps/v1
  - removedIn: "1.16"
    apiVersion: extensions/v1beta1
    resources: [networkpolicies]
    successor: networking.k8s.io/v1
  - removedIn: "1.16"
    apiVersion: extensions/v1beta1
    resources: [podsecuritypolicies]
    successor: policy/v1beta1
  - removedIn: "1.16"
    apiVersion: apps/v1beta1
    resources: [deployments, replicasets, statefulsets]
    successor: apps/v1
  - removedIn: "1.16"
    apiVersion: apps/v1beta2
    resources: [daemonsets, deployments, replicasets, statefulsets]
    successor: apps/v1
  - removedIn: "1.22"
    apiVersion: admissionregistration.k8s.io/v1beta1
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    successor: admissionregistration.k8s.io/v1
  - removedIn: "1.22"
    apiVersion: apiextensions.k8s.io/v1beta1
    resources: [customresourcedefinitions]
    successor: apiextensions.k8s.io/v1
  - removedIn: "1.22"
    apiVersion: apiregistration.k8s.io/v1beta1
    resources: [apiservices]
    successor: apiregistration.k8s.io/v1
  - removedIn: "1.22"
    apiVersion: authentication.k8s.io/v1beta1
    resources: [tokenreviews]
    successor: authentication.k8s.io/v1
  - removedIn: "1.22"
    apiVersion: authorization.k8s.io/v1beta1
    resources: [localsubjectaccessreviews, selfsubjectaccessreviews, selfsubjectrulesreviews, subjectaccessreviews]
    successor: authorization.k8s.io/v1
  - removedIn: "1.22"
    apiVersion: certificates.k8s.io/v1beta1
    resources: [certificatesigningrequests]
    successor: certificates.k8s.io/v1
  - removedIn: "1.22"
    apiVersion: coordination.k8s.io/v1beta1
    resources: [leases]
    successor: coordination.k8s.io/v1
  - removedIn: "1.22"
    apiVersion: extensions/v1beta1
    resources: [ingresses]
    successor: networking.k8s.io/v1
  - removedIn: "1.22"
    apiVersion: networking.k8s.io/v1beta1
    resources: [ingressclasses, ingresses]
    successor: networking.k8s.io/v1
  - removedIn: "1.22"
    apiVersion: rbac.authorization.k8s.io/v1beta1
    resources: [clusterrolebindings, clusterroles, rolebindings, roles]
    successor: rbac.authorization.k8s.io/v1
  - removedIn: "1.22"
    apiVersion: scheduling.k8s.io/v1beta1
    resources: [priorityclasses]
    successor: scheduling.k8s.io/v1
  - removedIn: "1.22"
    apiVersion: storage.k8s.io/v1beta1
    resources: [csidrivers, csinodes, storageclasses, volumeattachments]
    successor: storage.k8s.io/v1
  - removedIn: "1.25"
    apiVersion: autoscaling/v2beta1
    resources: [horizontalpodautoscalers]
    successor: autoscaling/v2
  - removedIn: "1.25"
    apiVersion: batch/v1beta1
    resources: [cronjobs]
    successor: batch/v1
  - removedIn: "1.25"
    apiVersion: discovery.k8s.io/v1beta1
    resources: [endpointslices]
    successor: discovery.k8s.io/v1
  - removedIn: "1.25"
    apiVersion: events.k8s.io/v1beta1
    resources: [events]
    successor: events.k8s.io/v1
  - removedIn: "1.25"
    apiVersion: node.k8s.io/v1beta1
    resources: [runtimeclasses]
    successor: node.k8s.io/v1
  - removedIn: "1.25"
    apiVersion: policy/v1beta1
    resources: [poddisruptionbudgets]
    successor: policy/v1
  - removedIn: "1.25"
    apiVersion: policy/v1beta1
    resources: [podsecuritypolicies]
  - removedIn: "1.26"
    apiVersion: autoscaling/v2beta2
    resources: [horizontalpodautoscalers]
    successor: autoscaling/v2
  - removedIn: "1.26"
    apiVersion: flowcontrol.apiserver.k8s.io/v1beta1
    resources: [flowschemas, prioritylevelconfigurations]
    successor: flowcontrol.apiserver.k8s.io/v1beta2
  - removedIn: "1.27"
    apiVersion: storage.k8s.io/v1beta1
    resources: [csistoragecapacities]
    successor: storage.k8s.io/v1
  - removedIn: "1.29"
    apiVersion: flowcontrol.apiserver.k8s.io/v1beta2
    resources: [flowschemas, prioritylevelconfigurations]
    successor: flowcontrol.apiserver.k8s.io/v1beta3
  - removedIn: "1.32"
    apiVersion: flowcontrol.apiserver.k8s.io/v1beta3
    resources: [flowschemas, prioritylevelconfigurations]
    successor: flowcontrol.apiserver.k8s.io/v1

  # Betas that are off by default.
  # Source: APILifecycleRemoved in each version's zz_generated.prerelease-lifecycle.go, at v0.37.2 of https://github.com/kubernetes/api
  - removedIn: "1.33"
    apiVersion: authentication.k8s.io/v1beta1
    resources: [selfsubjectreviews]
    successor: authentication.k8s.io/v1
  - removedIn: "1.34"
    apiVersion: admissionregistration.k8s.io/v1beta1
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    successor: admissionregistration.k8s.io/v1
  - removedIn: "1.37"
    apiVersion: networking.k8s.io/v1beta1
    resources: [ipaddresses, servicecidrs]
    successor: networking.k8s.io/v1
  - removedIn: "1.37"
    apiVersion: storage.k8s.io/v1beta1
    resources: [volumeattributesclasses]
    successor: storage.k8s.io/v1
