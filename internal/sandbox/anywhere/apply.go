package anywhere

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"slipway/internal/sandbox/k8s"
)

// apply moves the cluster towards its spec, and reports whether all of it is applied. The keys of images are machine config names.
func (s *Simulator) apply(ctx context.Context, c *cluster, images map[string]string) (bool, error) {
	if s.hasEtcd && c.Spec.Etcd != nil {
		if done, err := s.applyEtcd(ctx, c, images[c.Spec.Etcd.Config.Name]); !done || err != nil {
			return false, err
		}
	}
	if done, err := s.applyControlPlane(ctx, c, images[c.Spec.ControlPlane.Config.Name]); !done || err != nil {
		return false, err
	}
	if done, err := s.applyCilium(ctx, c); !done || err != nil {
		return false, err
	}
	for _, g := range c.Spec.Workers {
		if err := s.applyWorkers(ctx, c, g, images[g.Config.Name]); err != nil {
			return false, err
		}
	}
	return true, nil
}

// applyEtcd pauses the control plane, and only in a later step changes etcd.
func (s *Simulator) applyEtcd(ctx context.Context, c *cluster, image string) (bool, error) {
	etcd, err := s.etcds().get(ctx, s.etcdName())
	if err != nil {
		return false, err
	}
	template, err := s.ensureTemplate(ctx, etcd.Name, image)
	if err != nil {
		return false, err
	}
	version := bundleEtcd
	if minorOf(s.installed.first[etcd.Name].version) == c.Spec.Version {
		version = firstEtcdVersion
	}
	if etcd.EtcdVersion() == version && etcd.MachineTemplate().Name == template {
		return etcd.observed() && etcd.Status.Ready && !etcd.has(annotationUpgrading), nil
	}

	kcp, err := s.controlPlanes().get(ctx, s.cfg.ControlPlane)
	if err != nil {
		return false, err
	}
	if !kcp.has(k8s.AnnotationPaused) || !kcp.has(annotationSkipPause) {
		return false, s.controlPlanes().patch(ctx, kcp.Name,
			fmt.Sprintf(`{"metadata":{"annotations":{%q:"true",%q:"true"}}}`, k8s.AnnotationPaused, annotationSkipPause))
	}
	return false, s.etcds().patch(ctx, etcd.Name, fmt.Sprintf(`{
		"metadata": {"annotations": {%q: "true"}},
		"spec": {"etcdadmConfigSpec": {"cloudInitConfig": {"version": %q}}, "infrastructureTemplate": {"name": %q}}
	}`, annotationUpgrading, version, template))
}

// applyControlPlane reports done once status.version matches the spec, so it does not wait for a roll at the same version.
func (s *Simulator) applyControlPlane(ctx context.Context, c *cluster, image string) (bool, error) {
	name := s.cfg.ControlPlane
	template, err := s.ensureTemplate(ctx, name, image)
	if err != nil {
		return false, err
	}
	machine := fmt.Sprintf(`{"infrastructureRef":{"name":%q}}`, template)
	if !s.v1beta1() {
		machine = `{"spec":` + machine + `}`
	}
	if err := s.controlPlanes().patch(ctx, name, fmt.Sprintf(`{"spec":{"version":%q,"replicas":%d,"machineTemplate":%s}}`,
		s.installed.version(name, c.Spec.Version), c.Spec.ControlPlane.Count, machine)); err != nil {
		return false, err
	}
	kcp, err := s.controlPlanes().get(ctx, name)
	if err != nil {
		return false, err
	}
	if s.hasEtcd && kcp.has(k8s.AnnotationPaused) {
		return false, s.controlPlanes().setAnnotation(ctx, kcp, k8s.AnnotationPaused, false)
	}
	return kcp.observed() && kcp.Status.IsTrue("Available") && kcp.Status.Version == kcp.Spec.Version, nil
}

// applyCilium sets the bundle's image on Cilium's DaemonSet. It does not wait for the rollout.
func (s *Simulator) applyCilium(ctx context.Context, c *cluster) (bool, error) {
	if s.cfg.Workload == nil || c.Spec.Network.CNI.Cilium.SkipUpgrade {
		return true, nil
	}
	daemonSets := newResource(s.cfg.Workload, "apps", "v1", "DaemonSet", metav1.NamespaceSystem).client
	ds, err := decode[k8s.Object](daemonSets.Get(ctx, "cilium", metav1.GetOptions{}))
	if err != nil {
		return true, ignoreNotFound(err)
	}
	if containers := ds.Spec.Template.Spec.Containers; len(containers) > 0 && containers[0].Image != bundleCilium {
		// The delay stands in for Cilium's preflight DaemonSet.
		if ds.Status.NumberReady < ds.Status.DesiredNumberScheduled || s.delay("cilium") {
			c.Status.Conditions.set(conditionCNI, "DefaultCNIUpgradeInProgress")
			return false, nil
		}
		patch := fmt.Appendf(nil, `[{"op":"replace","path":"/spec/template/spec/containers/0/image","value":%q}]`, bundleCilium)
		if _, err := daemonSets.Patch(ctx, "cilium", types.JSONPatchType, patch, metav1.PatchOptions{}); err != nil {
			return false, err
		}
	}
	c.Status.Conditions.set(conditionCNI, "")
	return true, nil
}

func (s *Simulator) deploymentName(g machineGroup) string { return s.cfg.Name + "-" + g.Name }

// applyWorkers does not make a MachineDeployment for a group that was added after the install.
func (s *Simulator) applyWorkers(ctx context.Context, c *cluster, g machineGroup, image string) error {
	name := s.deploymentName(g)
	if _, known := s.installed.first[name]; !known {
		return nil
	}
	template, err := s.ensureTemplate(ctx, name, image)
	if err != nil {
		return err
	}
	var replicas string
	if g.Autoscaling == nil {
		replicas = fmt.Sprintf(`"replicas":%d,`, g.Count)
	}
	return s.capi(kindDeployment).patch(ctx, name, fmt.Sprintf(`{"spec":{%s"template":{"spec":{"version":%q,"infrastructureRef":{"name":%q}}}}}`,
		replicas, s.installed.version(name, c.minor(g)), template))
}
