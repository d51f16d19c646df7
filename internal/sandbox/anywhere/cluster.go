package anywhere

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/sandbox/k8s"
	"slipway/internal/sandbox/sim"
)

// cluster is EKS Anywhere's Cluster.
type cluster struct {
	metav1.ObjectMeta `json:"metadata"`

	Spec   clusterSpec   `json:"spec"`
	Status clusterStatus `json:"status"`
}

type clusterSpec struct {
	Version      string         `json:"kubernetesVersion"`
	EKSAVersion  string         `json:"eksaVersion,omitzero"`
	BundlesRef   *k8s.Reference `json:"bundlesRef,omitzero"`
	GitOpsRef    *k8s.Reference `json:"gitOpsRef,omitzero"`
	Datacenter   k8s.Reference  `json:"datacenterRef"`
	ControlPlane machineGroup   `json:"controlPlaneConfiguration"`
	Etcd         *machineGroup  `json:"externalEtcdConfiguration,omitzero"`
	Workers      []machineGroup `json:"workerNodeGroupConfigurations,omitzero"`
	Management   struct {
		Name string `json:"name"`
	} `json:"managementCluster"`
	Network struct {
		CNI struct {
			Cilium struct {
				SkipUpgrade bool `json:"skipUpgrade,omitzero"`
			} `json:"cilium"`
		} `json:"cniConfig"`
	} `json:"clusterNetwork"`
}

type machineGroup struct {
	Name        string        `json:"name,omitzero"`
	Count       int           `json:"count"`
	Config      k8s.Reference `json:"machineGroupRef"`
	Pin         string        `json:"kubernetesVersion,omitzero"`
	Autoscaling *struct{}     `json:"autoscalingConfiguration,omitzero"`
}

// clusterStatus is sent as a merge patch, so a nil failure field clears the failure.
type clusterStatus struct {
	Observed           int64      `json:"observedGeneration"`
	Reconciled         int64      `json:"reconciledGeneration"`
	ChildrenReconciled int64      `json:"childrenReconciledGeneration"`
	FailureMessage     *string    `json:"failureMessage"`
	FailureReason      *string    `json:"failureReason"`
	Conditions         conditions `json:"conditions"`
}

func (c *cluster) paused() bool { return c.Annotations[k8s.GroupAnywhere+"/paused"] == "true" }

func (c *cluster) minor(g machineGroup) string { return cmp.Or(g.Pin, c.Spec.Version) }

func (c *cluster) groups() []machineGroup {
	groups := append([]machineGroup{c.Spec.ControlPlane}, c.Spec.Workers...)
	if c.Spec.Etcd != nil {
		groups = append(groups, *c.Spec.Etcd)
	}
	return groups
}

// Cluster describes the EKS Anywhere side of a cluster.
type Cluster struct {
	Namespace  string // of the Cluster and its machine configs
	Provider   Provider
	Image      string // "" means the provider's usual one for each group's version
	Management string // the name of its management cluster, which may be its own
	GitOps     bool
}

// installation holds each group's original version and template, in place of EKS Anywhere's own templates.
type installation struct {
	Cluster
	first map[string]origin // by the name of the control plane, MachineDeployment or EtcdadmCluster
}

type origin struct {
	version, image string
	template       k8s.Reference
}

// InstallCluster creates the EKS Anywhere Cluster NAME and the machine configs NAME-cp, NAME-etcd
// and NAME-GROUP. They describe the cluster as it is: a group at another minor is pinned.
func (s *Simulator) InstallCluster(ctx context.Context, c Cluster) error {
	p, known := providers[c.Provider]
	if !known {
		return fmt.Errorf("unknown provider %q", c.Provider)
	}
	if err := s.installBundle(ctx); err != nil {
		return err
	}
	kcp, err := s.controlPlanes().get(ctx, s.cfg.ControlPlane)
	if err != nil {
		return err
	}
	owners, err := s.capi(kindDeployment).list(ctx, k8s.LabelCluster, s.cfg.Name)
	if err != nil {
		return err
	}
	owners = append(owners, kcp)
	if s.hasEtcd {
		etcd, err := s.etcds().get(ctx, s.etcdName())
		if err != nil {
			return err
		}
		owners = append(owners, etcd)
		if err := s.controlPlanes().patch(ctx, kcp.Name, fmt.Sprintf(`{"metadata":{"annotations":{%q:"true"}}}`, annotationSkipPause)); err != nil {
			return err
		}
	}

	s.installed = &installation{c, map[string]origin{}}
	spec := clusterSpec{Version: minorOf(kcp.Version()), EKSAVersion: bundleVersion, Datacenter: k8s.Reference{Kind: p.prefix + "DatacenterConfig", Name: s.cfg.Name}}
	spec.Management.Name = c.Management
	if c.GitOps {
		spec.GitOpsRef = &k8s.Reference{Kind: "FluxConfig", Name: s.cfg.Name}
	}
	for _, o := range owners {
		version := cmp.Or(o.Version(), kcp.Version())
		image := cmp.Or(c.Image, c.Provider.Image(version))
		s.installed.first[o.Name] = origin{version, image, o.MachineTemplate()}
		g := machineGroup{Count: o.Replicas(), Config: k8s.Reference{Kind: p.configKind(), Name: o.Name}}
		switch o.Kind {
		case kindEtcd:
			spec.Etcd = &g
		case kindDeployment:
			g.Name, g.Pin = strings.TrimPrefix(o.Name, s.cfg.Name+"-"), unless(minorOf(version) == spec.Version, minorOf(version))
			if o.has("cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size") {
				g.Autoscaling = &struct{}{}
			}
			spec.Workers = append(spec.Workers, g)
		default:
			g.Config.Name = s.cfg.Name + "-cp"
			spec.ControlPlane = g
		}
		if _, err := s.anywhere(g.Config.Kind).create(ctx, metav1.ObjectMeta{Name: g.Config.Name}, fmt.Sprintf(p.config, image)); err != nil {
			return err
		}
	}
	created, err := decode[cluster](s.anywhere(k8s.KindCluster).create(ctx, metav1.ObjectMeta{Name: s.cfg.Name}, string(sim.Encode(spec))))
	if err != nil {
		return err
	}
	created.Status = clusterStatus{Observed: created.Generation, Reconciled: created.Generation, ChildrenReconciled: int64(len(owners))}
	return s.reportCluster(ctx, created)
}
