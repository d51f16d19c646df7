package anywhere

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/sandbox/k8s"
	"slipway/internal/sandbox/sim"
)

// handOff is what AWS's fork adds to Cluster API: it moves the control plane to etcd's new
// members, and then tells etcdadm that the old ones may go.
func (s *Simulator) handOff(ctx context.Context) error {
	etcd, err := s.etcds().get(ctx, s.etcdName())
	if err != nil {
		return err
	}
	kcp, err := s.controlPlanes().get(ctx, s.cfg.ControlPlane)
	if err != nil {
		return err
	}
	endpoints := slices.Sorted(strings.SplitSeq(etcd.Status.Endpoints, ","))

	switch {
	case !kcp.has(annotationSkipPause) && kcp.has(k8s.AnnotationPaused) == etcd.Status.Ready:
		// The fork pauses and unpauses the control plane no matter who paused it.
		return s.controlPlanes().setAnnotation(ctx, kcp, k8s.AnnotationPaused, !etcd.Status.Ready)
	case kcp.Paused() || !etcd.Status.Ready || etcd.has(annotationUpgrading):
		return nil
	case !slices.Equal(endpoints, kcp.Spec.Kubeadm.Cluster.Etcd.External.Endpoints):
		return s.controlPlanes().patch(ctx, kcp.Name, fmt.Sprintf(
			`{"spec":{"kubeadmConfigSpec":{"clusterConfiguration":{"etcd":{"external":{"endpoints":%s}}}}}}`, sim.Encode(endpoints)))
	case !kcp.countsComplete():
		return nil
	}

	all, err := s.members(ctx)
	if err != nil || len(sim.Filter(all, disowned)) == 0 {
		return err
	}
	// The real controller patches its counts against a cache, so they can look complete in the middle of a roll.
	machines, err := s.capi(kindMachine).list(ctx, k8s.LabelCluster, s.cfg.Name)
	machines = slices.DeleteFunc(machines, func(m *object) bool { return !metav1.HasLabel(m.ObjectMeta, "cluster.x-k8s.io/control-plane") })
	if err != nil || len(machines) != kcp.Replicas() {
		return err
	}
	return s.etcds().setAnnotation(ctx, etcd, annotationComplete, true)
}
