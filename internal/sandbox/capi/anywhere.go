package capisim

import (
	"context"
	"log/slog"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"slipway/internal/sandbox/anywhere"
	"slipway/internal/sandbox/apiserver"
	"slipway/internal/sandbox/k8s"
	"slipway/internal/sandbox/sim"
)

// outageSteps is how many steps a SelfManaged cluster's API is down after it loses a control plane machine.
const outageSteps = 2

func (c *Cluster) newSimulator() *anywhere.Simulator {
	typ := c.Management.API.TypeOf(k8s.KindCluster)
	return anywhere.New(anywhere.Config{
		Management:   c.Management.ControllerClient(),
		Workload:     c.ControllerClient(),
		APIVersion:   typ.GroupVersionKind().Version,
		Namespace:    c.namespace,
		Name:         c.Name,
		ControlPlane: c.Spec.controlPlaneName(),
	})
}

func (c *Cluster) installAnywhere() {
	cs, manager := c.Spec, c.Management.Name
	if cs.SelfManaged {
		manager = c.Name
	}
	sim.Must(c, c.anywhere.InstallCluster(context.Background(), anywhere.Cluster{
		Namespace: cs.Namespace, Provider: anywhere.Provider(cs.EKSAnywhere), Image: cs.Image, Management: manager, GitOps: cs.Flux,
	}))
}

func (c *Cluster) stepAnywhere() {
	if c.anywhere == nil {
		return
	}
	again, err := c.anywhere.Step(context.Background())
	if err != nil && !apierrors.IsConflict(err) {
		slog.Warn("a simulated controller will try again", "cluster", c.Name, "error", err)
	}
	if again {
		c.requeue()
	}
}

// FailEKSAnywhere makes the cluster's controller stop with that failureMessage. "" clears it.
func (c *Cluster) FailEKSAnywhere(message string) {
	c.anywhere.Fail(message)
	c.requeue()
}

func (c *Cluster) beginOutage() {
	if c.SwapFault(apiserver.Healthy, apiserver.Down) {
		c.outage = outageSteps
	}
}

// inOutage counts down an outage, and reports whether the API and the controllers are down for this step.
func (c *Cluster) inOutage() bool {
	if c.outage == 0 {
		return false
	}
	if c.outage--; c.outage == 0 {
		c.SwapFault(apiserver.Down, apiserver.Healthy)
	}
	c.requeue()
	return true
}

func (c *Cluster) etcdName() string { return c.Name + "-etcd" }

// addEtcd returns the endpoints of an external etcd, or nil if it is stacked.
func (c *Cluster) addEtcd(root *k8s.Object) []string {
	switch cs := c.Spec; {
	case cs.ManagedEtcd:
		machines := c.addTemplate(root, c.etcdName(), cs.image(cs.Version))
		labels := cs.ownerLabels(false)
		delete(labels, labelTopology+"owned") // a topology does not manage etcd
		return sim.Must(c.anywhere.InstallEtcd(context.Background(), anywhere.Etcd{
			TemplateKind: machines.Kind, TemplateName: machines.Name, Labels: labels, Owners: root.AsOwner(),
		}))
	case cs.UnmanagedEtcd:
		return []string{"https://etcd-1.invalid:2379", "https://etcd-2.invalid:2379", "https://etcd-3.invalid:2379"}
	default:
		return nil
	}
}

// hasFinalEtcdEndpoints reports whether the managed etcd, if any, is ready and the control plane has its endpoints.
func (c *Cluster) hasFinalEtcdEndpoints(g group) bool {
	etcd := c.object(kindEtcd, c.etcdName())
	return etcd == nil || etcd.Status.Ready && g.endpoints() == strings.Join(slices.Sorted(strings.SplitSeq(etcd.Status.Endpoints, ",")), ",")
}

// BreakEtcdMember makes one member of a managed etcd unhealthy. Its status says so two steps later.
func (c *Cluster) BreakEtcdMember(on bool) {
	c.anywhere.BreakEtcdMember(on)
	c.requeue()
}

// StickEtcdMember keeps any new member of a managed etcd from becoming healthy.
func (c *Cluster) StickEtcdMember(on bool) {
	c.anywhere.StickEtcdMember(on)
	c.requeue()
}

// LeaveOldEtcdMembers keeps the replaced members of a managed etcd from being deleted.
func (c *Cluster) LeaveOldEtcdMembers(on bool) {
	c.anywhere.LeaveOldEtcdMembers(on)
	c.requeue()
}
