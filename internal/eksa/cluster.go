package eksa

import (
	"cmp"
	"fmt"
	"slices"

	"slipway/internal/capi"
	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/preflight"
)

// cluster is an EKS Anywhere Cluster.
type cluster struct {
	Meta kube.Meta `json:"metadata"`
	Spec struct {
		Version      string  `json:"kubernetesVersion"` // a minor, as in "1.34"
		ControlPlane group   `json:"controlPlaneConfiguration"`
		Etcd         *group  `json:"externalEtcdConfiguration"`
		Workers      []group `json:"workerNodeGroupConfigurations"`
		Datacenter   ref     `json:"datacenterRef"`
		GitOps       ref     `json:"gitOpsRef"`
		Release      string  `json:"eksaVersion"`
		Bundles      ref     `json:"bundlesRef"`
		License      license `json:"licenseToken"`
	} `json:"spec"`
	Status struct {
		Observed       int64           `json:"observedGeneration"`   // advances even while it is paused
		Reconciled     int64           `json:"reconciledGeneration"` // once the workers are applied, which is before they have rolled
		FailureMessage string          `json:"failureMessage"`
		FailureReason  string          `json:"failureReason"`
		Conditions     kube.Conditions `json:"conditions"`
	} `json:"status"`
}

type group struct {
	Name     string `json:"name"`
	Pin      string `json:"kubernetesVersion"` // empty if it follows the cluster's
	Machines ref    `json:"machineGroupRef"`

	APIServerArgs preflight.Args `json:"apiServerExtraArgs"`
	Kubelet       struct {
		Gates preflight.Args `json:"featureGates"`
	} `json:"kubeletConfiguration"`
}

type ref struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (c cluster) String() string { return "the EKS Anywhere Cluster " + c.Meta.Name }

func (c cluster) ref() fleet.Ref {
	return fleet.Ref{APIVersion: Clusters.GroupVersion().String(), Kind: "Cluster", Namespace: c.Meta.Namespace, Name: c.Meta.Name, UID: c.Meta.UID}
}

func (c cluster) configOf(g group) capi.Template {
	return capi.Template{APIGroup: Clusters.Group, Kind: g.Machines.Kind, Namespace: c.Meta.Namespace, Name: g.Machines.Name}
}

// ImageSource names the machine config of a group or of etcd.
func (c cluster) ImageSource(r fleet.Ref) capi.Template {
	g := c.Spec.ControlPlane
	switch r.Kind {
	case fleet.EtcdKind:
		g = *cmp.Or(c.Spec.Etcd, &group{})
	case fleet.PoolKind, "MachineDeployment":
		i := slices.IndexFunc(c.Spec.Workers, func(w group) bool { return c.Meta.Name+"-"+w.Name == r.Name })
		if i < 0 {
			return capi.Template{}
		}
		g = c.Spec.Workers[i]
	}
	if g.Machines.Name == "" {
		return capi.Template{}
	}
	return c.configOf(g)
}

// OwnerStatus reports the controller's state. None of its conditions compares versions, so they can delay verify but prove nothing.
func (c cluster) OwnerStatus() capi.OwnerStatus {
	s, status := capi.OwnerStatus{Tool: c.Meta.Tool("Cluster")}, c.Status
	if c.Spec.GitOps.Name != "" {
		s.Tool = fleet.Flux
	}
	if c.Meta.Annotations["anywhere.eks.amazonaws.com/paused"] == "true" {
		s.Paused = fmt.Sprintf("%s is paused", c)
	}
	if failure := cmp.Or(status.FailureMessage, status.FailureReason); failure != "" {
		s.Failure = fmt.Sprintf("EKS Anywhere reports a failure of %s: %s", c.Meta.Name, display.Sanitize(failure))
	}
	if status.Observed != c.Meta.Generation || status.Reconciled != c.Meta.Generation {
		s.Behind = fmt.Sprintf("EKS Anywhere is still working on generation %d of %s", c.Meta.Generation, c.Meta.Name)
		s.Rejection = s.Failure
	}
	if ready := status.Conditions.Get("Ready"); ready.Status != kube.True {
		s.Unready = fmt.Sprintf("%s is not ready (%s)", c, display.Sanitize(cmp.Or(ready.Message, ready.Reason, "it gives no reason")))
		s.OnlyWorkersUnready = status.Conditions.Get("ControlPlaneReady").Status != kube.False && status.Conditions.Get("WorkersReady").Status == kube.False
	}
	return s
}
