package anywhere

import (
	"cmp"
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/sandbox/k8s"
	"slipway/internal/sandbox/sim"
)

const conditionCNI = "DefaultCNIConfigured"

// configs summarizes a Cluster's machine configs.
type configs struct {
	images      map[string]string // by machine config name
	generations int64             // the sum of their generations
	missing     string            // a failure message if a machine config does not exist
}

func (s *Simulator) readConfigs(ctx context.Context, c *cluster) (configs, error) {
	found := configs{images: map[string]string{}}
	for _, g := range c.groups() {
		if _, shared := found.images[g.Config.Name]; shared {
			continue
		}
		config, err := s.anywhere(g.Config.Kind).client.Get(ctx, g.Config.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return configs{missing: fmt.Sprintf("Dependent cluster objects don't exist: %s %q not found", g.Config.Kind, g.Config.Name)}, nil
		} else if err != nil {
			return configs{}, err
		}
		found.images[g.Config.Name] = providers[s.installed.Provider].image(config)
		found.generations += config.GetGeneration()
	}
	return found, nil
}

// mismatch describes the first image that is not for its group's minor, if there is one.
func (f configs) mismatch(c *cluster) string {
	for _, g := range c.groups() {
		if image := f.images[g.Config.Name]; !imageMatches(image, c.minor(g)) {
			return fmt.Sprintf("machine config %s: the image %s does not contain the Kubernetes version %s", g.Config.Name, image, c.minor(g))
		}
	}
	return ""
}

// reconcileCluster is EKS Anywhere's controller. It applies nothing while the generations match,
// so a direct edit of its Cluster API objects lasts until the Cluster or a machine config changes.
func (s *Simulator) reconcileCluster(ctx context.Context) error {
	c, err := decode[cluster](s.anywhere(k8s.KindCluster).client.Get(ctx, s.cfg.Name, metav1.GetOptions{}))
	if err != nil {
		return err
	}
	found, err := s.readConfigs(ctx, c)
	if err != nil {
		return err
	}
	unsupported, err := s.unsupportedMinor(ctx, c)
	if err != nil {
		return err
	}
	st := &c.Status
	fresh := st.Observed != c.Generation
	if fresh && found.missing == "" && s.delay("cluster") {
		return nil
	}

	switch invalid := cmp.Or(*s.failure.Load(), found.mismatch(c)); {
	case c.paused():
		st.Observed = c.Generation
	case found.missing != "":
		st.FailureReason, st.FailureMessage = new("MissingDependentObjects"), &found.missing
	case unsupported != "":
		st.Observed, st.FailureReason, st.FailureMessage = c.Generation, new("ExtendedKubernetesVersionSupportNotSupported"), &unsupported
	case invalid != "":
		st.Observed, st.FailureReason, st.FailureMessage = c.Generation, new("MachineConfigInvalid"), &invalid
	default:
		st.Observed, st.FailureReason, st.FailureMessage = c.Generation, nil, nil
		// For one step the new generation is observed and Ready, though nothing has begun.
		if fresh || st.Reconciled == c.Generation && st.ChildrenReconciled == found.generations {
			break
		}
		applied, err := s.apply(ctx, c, found.images)
		if err != nil {
			return err
		}
		if applied {
			st.Reconciled, st.ChildrenReconciled = c.Generation, found.generations
		}
	}
	return s.reportCluster(ctx, c)
}

// reportCluster writes the status. Its conditions depend only on replica counts, never on versions.
func (s *Simulator) reportCluster(ctx context.Context, c *cluster) error {
	kcp, err := s.controlPlanes().get(ctx, s.cfg.ControlPlane)
	if err != nil {
		return err
	}
	controlPlane := unless(kcp.countsComplete(), "RollingUpgradeInProgress")
	if s.hasEtcd {
		etcd, err := s.etcds().get(ctx, s.etcdName())
		if err != nil {
			return err
		}
		controlPlane = cmp.Or(unless(etcd.observed() && etcd.Status.Ready, "ExternalEtcdNotAvailable"), controlPlane)
	}
	var workers string
	for _, g := range c.Spec.Workers {
		md, err := s.capi(kindDeployment).get(ctx, s.deploymentName(g))
		if ignoreNotFound(err) != nil {
			return err
		}
		if err != nil || !md.observed() || g.Autoscaling == nil && !md.countsComplete() {
			workers = "RollingUpgradeInProgress"
		}
	}

	cs := &c.Status.Conditions
	cs.set("Ready", cmp.Or(controlPlane, workers))
	cs.set("ControlPlaneInitialized", "")
	cs.set("ControlPlaneReady", controlPlane)
	cs.set("WorkersReady", workers)
	if c.Spec.Network.CNI.Cilium.SkipUpgrade {
		cs.set(conditionCNI, "SkipUpgradesForDefaultCNIConfigured")
	} else if cs.index(conditionCNI) < 0 {
		cs.set(conditionCNI, "")
	}
	return s.anywhere(k8s.KindCluster).setStatus(ctx, c.Name, string(sim.Encode(c.Status)))
}
