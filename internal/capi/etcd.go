package capi

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

const (
	etcdKind            = fleet.EtcdKind
	etcdLabel           = "cluster.x-k8s.io/etcd-cluster"
	etcdReadyLabel      = "cluster.x-k8s.io/etcd-ready"
	upgradingAnnotation = "etcdcluster.cluster.x-k8s.io/upgrading"
)

var etcdClusters = schema.GroupVersionResource{Group: "etcdcluster.cluster.x-k8s.io", Version: "v1beta1", Resource: "etcdadmclusters"}

// etcdCluster is an EtcdadmCluster, which AWS's fork of Cluster API puts beside a control plane.
type etcdCluster struct {
	Meta kube.Meta `json:"metadata"`
	Spec struct {
		Replicas int `json:"replicas"`
		Template ref `json:"infrastructureTemplate"`
		Config   struct {
			CloudInit struct {
				Version    string `json:"version"`
				ReleaseURL string `json:"etcdReleaseURL"`
			} `json:"cloudInitConfig"`
			Bottlerocket struct {
				Image string `json:"etcdImage"`
			} `json:"bottlerocketConfig"`
		} `json:"etcdadmConfigSpec"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64           `json:"observedGeneration"` // advances even when a reconcile fails
		Ready              bool            `json:"ready"`
		Replicas           int             `json:"replicas"` // the members that are healthy and owned
		Endpoints          string          `json:"endpoints"`
		Conditions         kube.Conditions `json:"conditions"`
	} `json:"status"`
}

func (e etcdCluster) ref() fleet.Ref {
	return refTo(etcdClusters.GroupVersion().String(), etcdKind, e.Meta)
}

// image splits the container image that Bottlerocket runs etcd from. Both parts are empty for other systems.
func (e etcdCluster) image() (repository, tag string) {
	image := e.Spec.Config.Bottlerocket.Image
	if i := strings.LastIndex(image, ":"); i > strings.LastIndex(image, "/") {
		return image[:i], image[i+1:]
	}
	return image, ""
}

// version returns the spec's version, since the status reports none.
func (e etcdCluster) version() string {
	_, tag := e.image()
	return cmp.Or(tag, e.Spec.Config.CloudInit.Version)
}

func (e etcdCluster) endpoints() []string {
	return slices.Sorted(strings.FieldsFuncSeq(e.Status.Endpoints, func(r rune) bool { return r == ',' || r == ' ' }))
}

// replaced reports whether the EtcdadmCluster no longer owns the member. It keeps running until the control plane stops using it.
func replaced(member *machine) bool { return ownerName(member.Meta, etcdKind) == "" }

// etcdMembers names the members that have not been replaced.
func (o objects) etcdMembers() []string {
	return slices.Sorted(slices.Values(machineNames(slices.DeleteFunc(slices.Clone(o.etcdMachines), replaced))))
}

func (o objects) oldEtcdMembers() []string { return machineNames(filter(o.etcdMachines, replaced)) }

// describeEtcdMembers returns the state of each member. Outgoing names the members that the step must replace.
func (o objects) describeEtcdMembers(outgoing []string, now time.Time) (described []fleet.Machine) {
	for _, m := range slices.SortedFunc(slices.Values(o.etcdMachines), byAge) {
		member := fleet.Machine{Name: m.Meta.Name, State: fleet.MachineOld}
		switch _, healthy := m.Meta.Labels[etcdReadyLabel]; {
		case m.Meta.Deleted != nil:
			member.State, member.Detail = fleet.MachineDraining, "is being removed"+elapsed(m.Meta.Deleted.Time, now)
		case replaced(m):
			member.Detail = "has been replaced, and runs until the control plane has rolled"
		case !healthy:
			member.State, member.Detail = fleet.MachineJoining, "is not a healthy member"
		case slices.Contains(outgoing, m.Meta.Name):
			member.Detail = "has yet to be replaced"
		default:
			member.State, member.Version = fleet.MachineReady, display.Sanitize(o.etcd.version())
		}
		described = append(described, member)
	}
	return described
}

// etcdUnsettled is etcd's gate. It returns the first sign that etcd does not run its spec with all its members, or "".
// It ignores the Ready condition, which waits for the control plane and would therefore deadlock.
func (o objects) etcdUnsettled(outgoing []string) string {
	if o.etcd == nil {
		return o.etcdMissing()
	}
	rolling, unhealthy := o.etcdRolling(), o.etcdUnhealthy()
	if rolling != "" && unhealthy != "" {
		return unhealthy + ", and " + rolling
	}
	left := slices.DeleteFunc(o.etcdMembers(), func(name string) bool { return !slices.Contains(outgoing, name) })
	if rolling == "" && unhealthy == "" && len(left) > 0 {
		return fmt.Sprintf("%s has yet to replace %s", o.etcd.ref(), display.ListNames(left))
	}
	return cmp.Or(rolling, unhealthy)
}

// etcdMissing says why the etcd that the Cluster refers to could not be found, or returns "".
func (o objects) etcdMissing() string {
	switch named := o.cluster.Spec.ManagedEtcd; {
	case named.Name == "" || o.etcd != nil:
		return ""
	case named.Kind != etcdKind:
		return fmt.Sprintf("its etcd is managed by %s, and Slipway can read only an %s", display.Sanitize(named.Kind+" "+named.Name), etcdKind)
	case o.etcdDenied != "":
		return fmt.Sprintf("%s %s cannot be read: %s", etcdKind, display.Sanitize(named.Name), o.etcdDenied)
	default:
		return fmt.Sprintf("%s %s, which manages its etcd, does not exist", etcdKind, display.Sanitize(named.Name))
	}
}

func (o objects) etcdRolling() string {
	e := o.etcd
	if e == nil {
		return ""
	}
	switch upToDate := e.Status.Conditions.Get("EtcdMachinesSpecUpToDate"); {
	case e.Meta.Deleted != nil:
		return fmt.Sprintf("%s is being deleted", e.ref())
	case e.Status.ObservedGeneration != e.Meta.Generation:
		return fmt.Sprintf("%s has not yet observed generation %d, so its status is stale", e.ref(), e.Meta.Generation)
	case upToDate.Status == kube.False:
		return fmt.Sprintf("%s is replacing its members (%s)", e.ref(), display.Sanitize(strings.Trim(upToDate.Reason+": "+upToDate.Message, ": ")))
	case hasKey(e.Meta.Annotations, upgradingAnnotation):
		return fmt.Sprintf("%s is marked as upgrading", e.ref())
	}
	return ""
}

// etcdUnhealthy checks the Machines as well as the status, which can be ready before the last member exists.
func (o objects) etcdUnhealthy() string {
	e, members := o.etcd, len(o.etcdMembers())
	for _, m := range slices.SortedFunc(slices.Values(o.etcdMachines), byAge) {
		if _, healthy := m.Meta.Labels[etcdReadyLabel]; !replaced(m) && (!healthy || m.Meta.Deleted != nil) {
			return fmt.Sprintf("%s is not a healthy member of etcd", m.Meta.Name)
		}
	}
	switch {
	case members != e.Spec.Replicas:
		return fmt.Sprintf("%s has %s, and wants %d", e.ref(), display.Count(members, "member"), e.Spec.Replicas)
	case e.Status.Replicas != e.Spec.Replicas:
		return fmt.Sprintf("%s counts %d of %s healthy", e.ref(), e.Status.Replicas, display.Count(e.Spec.Replicas, "member"))
	case !e.Status.Ready:
		return fmt.Sprintf("%s is not ready", e.ref())
	}
	return ""
}

// staleEndpoints holds a control plane's gate until it uses etcd's current endpoints, since a change to them rolls it again.
func (o objects) staleEndpoints(g group) string {
	if !g.isControlPlane() || o.etcd == nil {
		return ""
	}
	if uses := slices.Sorted(slices.Values(o.controlPlane.etcdEndpoints())); !slices.Equal(uses, o.etcd.endpoints()) {
		return fmt.Sprintf("%s uses etcd at %s, but %s is at %s",
			g.ref, display.Sanitize(strings.Join(uses, ",")), o.etcd.ref(), display.Sanitize(strings.Join(o.etcd.endpoints(), ",")))
	}
	return ""
}

// etcdUnfinished is etcd's gate for the verify step, which also requires that no replaced member is left.
func (o objects) etcdUnfinished() string {
	left := o.oldEtcdMembers()
	if why := o.etcdUnsettled(nil); why != "" || len(left) == 0 {
		return why
	}
	return fmt.Sprintf("etcd still has %s: %s", display.Count(len(left), "old member"), display.ListNames(left))
}
