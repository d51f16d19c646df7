# What a component no longer starts with, from a minor on. A minor without an entry here reads as "could not check".
#
# dropIf is the value with which the flag did nothing in the minor before, so that a plan may drop it; "*" is any value.
# only is the one value that is refused, where a gate stays but is locked to the other.
removedFlags:
  # Flags.
  # Source: CHANGELOG/CHANGELOG-1.NN.md of https://github.com/kubernetes/kubernetes, and the flags that each component
  # registers at v1.29.6, v1.30.14, v1.31.14, v1.32.13, v1.33.13, v1.34.4, v1.35.12, v1.36.8 and v1.37.3.
  - removedIn: "1.30"
    component: kubelet
    flags: [azure-container-registry-config]
  - removedIn: "1.31"
    component: kube-apiserver
    flags: [cloud-provider-gce-l7lb-src-cidrs, cloud-provider-gce-lb-src-cidrs]
  - removedIn: "1.31"
    component: kube-controller-manager
    flags: [cloud-provider-gce-lb-src-cidrs, volume-host-allow-local-loopback, volume-host-cidr-denylist]
  - removedIn: "1.31"
    component: kube-controller-manager
    dropIf: "*"
    flags: [horizontal-pod-autoscaler-downscale-delay, horizontal-pod-autoscaler-upscale-delay]
  - removedIn: "1.31"
    component: kubelet
    flags: [keep-terminated-pod-volumes]
  - removedIn: "1.31"
    component: kubelet
    dropIf: "*"
    flags: [iptables-drop-bit, iptables-masquerade-bit]
  - removedIn: "1.31" # the last of the cloud providers that were built in
    component: kubelet
    only: gce
    flags: [cloud-provider]
  - removedIn: "1.31"
    component: kube-controller-manager
    only: gce
    flags: [cloud-provider]
  - removedIn: "1.33"
    component: kube-apiserver
    dropIf: external
    flags: [cloud-provider]
  - removedIn: "1.33"
    component: kube-apiserver
    dropIf: "*"
    flags: [cloud-config]
  - removedIn: "1.34"
    component: kubelet
    dropIf: "*"
    flags: [cloud-config]
  - removedIn: "1.34"
    component: kubelet
    flags: [register-schedulable]
  - removedIn: "1.35"
    component: kubelet
    dropIf: "*"
    flags: [pod-infra-container-image]
  - removedIn: "1.37"
    component: kube-controller-manager
    dropIf: "*"
    flags: [concurrent-service-syncs]
  - removedIn: "1.37"
    component: kubelet
    flags: [application-metrics-count-limit, boot-id-file, container-hints, containerd, containerd-namespace, enable-load-reader,
      event-storage-age-limit, event-storage-event-limit, global-housekeeping-interval, log-cadvisor-usage, machine-id-file,
      storage-driver-buffer-duration, storage-driver-db, storage-driver-host, storage-driver-password, storage-driver-secure,
      storage-driver-table, storage-driver-user]

  # Feature gates of Kubernetes. One that may be dropped was locked to that value.
  # Source: pkg/features of kubernetes, apiserver and controller-manager, and the gates of component-base, at the same tags.
  # From 1.32 on they agree with versioned_feature_list.yaml under test/.
  - removedIn: "1.30"
    dropIf: "true"
    featureGates: [APISelfSubjectReview, CSIMigrationAzureFile, ExpandedDNSConfig, IPTablesOwnershipCleanup, KubeletPodResources,
      KubeletPodResourcesGetAllocatable, LegacyServiceAccountTokenTracking, MinimizeIPTablesRestore, ProxyTerminatingEndpoints,
      RemoveSelfLink]
  - removedIn: "1.30"
    dropIf: "false"
    featureGates: [ExperimentalHostUserNamespaceDefaulting]
  - removedIn: "1.30"
    featureGates: [SecurityContextDeny]
  - removedIn: "1.30"
    only: "false"
    featureGates: [AdmissionWebhookMatchConditions, AggregatedDiscoveryEndpoint, CloudDualStackNodeIPs, ConsistentHTTPGetHandlers,
      HPAContainerMetrics, LegacyServiceAccountTokenCleanUp, MinDomainsInPodTopologySpread, NewVolumeManagerReconstruction,
      PodHostIPs, PodSchedulingReadiness, StableLoadBalancerNodeSet, ValidatingAdmissionPolicy,
      ZeroLimitedNominalConcurrencyShares]
  - removedIn: "1.31"
    dropIf: "true"
    featureGates: [APIPriorityAndFairness, CSINodeExpandSecret, ConsistentHTTPGetHandlers, CustomResourceValidationExpressions,
      JobReadyPods, ReadWriteOncePod, ServiceNodePortStaticSubrange]
  - removedIn: "1.31"
    featureGates: [CSIMigrationRBD, DefaultHostNetworkHostPortsInPodTemplates, InTreePluginAWSUnregister,
      InTreePluginAzureDiskUnregister, InTreePluginAzureFileUnregister, InTreePluginGCEUnregister,
      InTreePluginOpenStackUnregister, InTreePluginRBDUnregister, InTreePluginvSphereUnregister, SkipReadOnlyValidationGCE]
  - removedIn: "1.31"
    only: "false"
    featureGates: [AppArmor, AppArmorFields, DevicePluginCDIDevices, DisableCloudProviders,
      DisableKubeletCloudCredentialProviders, ElasticIndexedJob, JobPodFailurePolicy, KubeProxyDrainingTerminatingNodes,
      LogarithmicScaleDown, PDBUnhealthyPodEvictionPolicy, PersistentVolumeLastPhaseTransitionTime, PodDisruptionConditions,
      StatefulSetStartOrdinal]
  - removedIn: "1.32"
    dropIf: "true"
    featureGates: [CloudDualStackNodeIPs, HPAContainerMetrics, KMSv2, KMSv2KDF, LegacyServiceAccountTokenCleanUp,
      MinDomainsInPodTopologySpread, NewVolumeManagerReconstruction, NodeOutOfServiceVolumeDetach, PodHostIPs, ServerSideApply,
      ServerSideFieldValidation, StableLoadBalancerNodeSet, ValidatingAdmissionPolicy, ZeroLimitedNominalConcurrencyShares]
  - removedIn: "1.32"
    featureGates: [DRAControlPlaneController]
  - removedIn: "1.32"
    only: "false"
    featureGates: [ComponentSLIs, CronJobsScheduledAnnotation, CustomResourceFieldSelectors, LoadBalancerIPMode, MemoryManager,
      PodIndexLabel, RetryGenerateName, ServiceAccountTokenJTI, ServiceAccountTokenNodeBindingValidation,
      ServiceAccountTokenPodNodeInfo, SizeMemoryBackedVolumes, StatefulSetAutoDeletePVC, StrictCostEnforcementForVAP,
      StrictCostEnforcementForWebhooks, StructuredAuthorizationConfiguration]
  - removedIn: "1.32"
    only: "true"
    featureGates: [AllowServiceLBStatusOnNonLB]
  - removedIn: "1.33"
    dropIf: "true"
    featureGates: [APIListChunking, AdmissionWebhookMatchConditions, AggregatedDiscoveryEndpoint, AppArmor, AppArmorFields,
      CPUManager, DisableCloudProviders, DisableKubeletCloudCredentialProviders, EfficientWatchResumption, JobPodFailurePolicy,
      KubeProxyDrainingTerminatingNodes, PDBUnhealthyPodEvictionPolicy, PersistentVolumeLastPhaseTransitionTime,
      RemainingItemCount, WatchBookmark]
  - removedIn: "1.33"
    featureGates: [VolumeCapacityPriority]
  - removedIn: "1.33"
    only: "false"
    featureGates: [AnyVolumeDataSource, BtreeWatchCache, CPUManagerPolicyOptions, CRDValidationRatcheting, CSIMigrationPortworx,
      HonorPVReclaimPolicy, JobBackoffLimitPerIndex, JobSuccessPolicy, MatchLabelKeysInPodAffinity, NFTablesProxyMode,
      NodeInclusionPolicyInPodTopologySpread, RecursiveReadOnlyMounts, ServiceAccountTokenNodeBinding, ServiceTrafficDistribution,
      SidecarContainers, TopologyAwareHints]
  - removedIn: "1.33"
    only: "true"
    featureGates: [WatchFromStorageWithoutResourceVersion]
  - removedIn: "1.34"
    dropIf: "true"
    featureGates: [DevicePluginCDIDevices, ElasticIndexedJob, PodDisruptionConditions, StatefulSetStartOrdinal]
  - removedIn: "1.34"
    featureGates: [LegacySidecarContainers]
  - removedIn: "1.34"
    only: "false"
    featureGates: [APIServerTracing, AnonymousAuthConfigurableEndpoints, AuthorizeNodeWithSelectors, AuthorizeWithSelectors,
      ConsistentListFromCache, JobPodReplacementPolicy, KubeletCgroupDriverFromCRI, KubeletTracing, MultiCIDRServiceAllocator,
      NodeSwap, OrderedNamespaceDeletion, PodLifecycleSleepAction, PodLifecycleSleepActionAllowZero,
      RecoverVolumeExpansionFailure, RelaxedDNSSearchValidation, RelaxedEnvironmentVariableValidation,
      ResilientWatchCacheInitialization, SchedulerQueueingHints, SeparateTaintEvictionController,
      StreamingCollectionEncodingToJSON, StreamingCollectionEncodingToProtobuf, StructuredAuthenticationConfiguration, WinDSR,
      WinOverlay]
  - removedIn: "1.35"
    dropIf: "true"
    featureGates: [ComponentSLIs, CronJobsScheduledAnnotation, LoadBalancerIPMode, PodIndexLabel, ProbeHostPodSecurityStandards,
      SizeMemoryBackedVolumes, StatefulSetAutoDeletePVC, StrictCostEnforcementForVAP, StrictCostEnforcementForWebhooks]
  - removedIn: "1.35"
    dropIf: "false"
    featureGates: [AllowServiceLBStatusOnNonLB]
  - removedIn: "1.35"
    featureGates: [UserNamespacesPodSecurityStandards]
  - removedIn: "1.35"
    only: "false"
    featureGates: [AggregatedDiscoveryRemoveBetaType, DisableAllocatorDualWrite, DynamicResourceAllocation, ExecProbeTimeout,
      ImageMaximumGCAge, InPlacePodVerticalScaling, JobManagedBy, PodObservedGenerationTracking, PreferSameTrafficDistribution,
      SupplementalGroupsPolicy, SystemdWatchdog]
  - removedIn: "1.35"
    only: "true"
    featureGates: [AllowOverwriteTerminationGracePeriodSeconds]
  - removedIn: "1.36"
    dropIf: "true"
    featureGates: [CSIMigrationPortworx, HonorPVReclaimPolicy, MemoryManager, ServiceTrafficDistribution,
      StructuredAuthorizationConfiguration, TopologyAwareHints]
  - removedIn: "1.36"
    dropIf: "false"
    featureGates: [WatchFromStorageWithoutResourceVersion]
  - removedIn: "1.36"
    featureGates: [InPlacePodVerticalScalingAllocatedStatus, InTreePluginPortworxUnregister]
  - removedIn: "1.36"
    only: "false"
    featureGates: [CSIServiceAccountTokenSecrets, DRAAdminAccess, DeclarativeValidation, DisableNodeKubeProxyVersion,
      ExternalServiceAccountTokenSigner, ImageVolume, KubeletFineGrainedAuthz, KubeletPSI, KubeletPodResourcesDynamicResources,
      KubeletPodResourcesGet, MutableCSINodeAllocatableCount, NodeLogQuery, ProcMountType, SELinuxChangePolicy,
      SELinuxMountReadWriteOncePod, TopologyManagerPolicyOptions, UserNamespacesSupport, VolumeAttributesClass]
  - removedIn: "1.36"
    only: "true"
    featureGates: [GitRepoVolumeDriver, SeparateCacheWatchRPC]
  - removedIn: "1.37"
    dropIf: "true"
    featureGates: [APIServerTracing, AnonymousAuthConfigurableEndpoints, AnyVolumeDataSource, AuthorizeNodeWithSelectors,
      AuthorizeWithSelectors, BtreeWatchCache, ConsistentListFromCache, JobBackoffLimitPerIndex, JobPodReplacementPolicy,
      JobSuccessPolicy, LogarithmicScaleDown, OrderedNamespaceDeletion, PodLifecycleSleepAction, PodLifecycleSleepActionAllowZero,
      RelaxedDNSSearchValidation, ResilientWatchCacheInitialization, RetryGenerateName, SchedulerQueueingHints, SidecarContainers,
      StreamingCollectionEncodingToJSON, StreamingCollectionEncodingToProtobuf, StructuredAuthenticationConfiguration]
  - removedIn: "1.37"
    featureGates: [GangScheduling, PreventStaticPodAPIReferences, WorkloadAwarePreemption]
  - removedIn: "1.37"
    only: "false"
    featureGates: [DRADeviceTaintRules, DRADeviceTaints, DRAExtendedResource, DRAPrioritizedList, DRAResourceClaimDeviceStatus,
      DisableCPUQuotaWithExclusiveCPUs, HPAConfigurableTolerance, HostnameOverride, InPlacePodVerticalScalingInitContainers,
      NodeDeclaredFeatures, PLEGOnDemandRelist, PodReadyToStartContainersCondition, RelaxedServiceNameValidation,
      WatchCacheInitializationPostStartHook]
  - removedIn: "1.37"
    only: "true"
    featureGates: [DeclarativeValidationTakeover]

  # Feature gates of kubeadm.
  # Source: cmd/kubeadm/app/features/features.go, at the same tags.
  - removedIn: "1.31"
    component: kubeadm
    featureGates: [UpgradeAddonsBeforeControlPlane]
  - removedIn: "1.33"
    component: kubeadm
    dropIf: "true"
    featureGates: [EtcdLearnerMode]
  - removedIn: "1.35"
    component: kubeadm
    dropIf: "true"
    featureGates: [WaitForAllControlPlaneComponents]
  - removedIn: "1.36"
    component: kubeadm
    dropIf: "true"
    featureGates: [ControlPlaneKubeletLocalMode]
  - removedIn: "1.37"
    component: kubeadm
    dropIf: "true"
    featureGates: [NodeLocalCRISocket]
  - removedIn: "1.37"
    component: kubeadm
    featureGates: [PublicKeysECDSA]
