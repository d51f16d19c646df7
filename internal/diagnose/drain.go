package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// Drain says why the drain of a Node, which began at since, has not ended.
func Drain(ctx context.Context, c *kube.Client, node string, since, now time.Time) (fleet.Diagnosis, bool, error) {
	pods, err := podsOn(ctx, c, node, kube.Pod.EvictedByDrain)
	if err != nil {
		return nothing(err)
	}
	if len(pods) == 0 { // volumes are expected to stay attached while pods remain
		return attached(ctx, c, node, overdue(since, now))
	}
	d, ok, err := blocked(ctx, c, pods, overdue(since, now))
	if ok {
		return d, true, nil
	}
	if p, late := longestOverdue(pods, now); late {
		return terminating(ctx, c, p, now)
	}
	return nothing(err)
}

// Drains says what would block the drain of any of the Nodes, alarms first. It lists the pods only once.
func Drains(ctx context.Context, c *kube.Client, nodes []string, now time.Time) (all []fleet.Diagnosis, err error) {
	var pods []kube.Pod
	suspects := sets.New(nodes...)
	if err := kube.Each(ctx, c, kube.Query{Resource: kube.Pods}, func(p kube.Pod) {
		if suspects.Has(p.Spec.NodeName) && p.EvictedByDrain() {
			pods = append(pods, p)
		}
	}); err != nil {
		return nil, err
	}
	d, ok, err := blocked(ctx, c, pods, false)
	if ok {
		all = append(all, d)
	}
	if p, late := longestOverdue(pods, now); late {
		stuck, _, _ := terminating(ctx, c, p, now)
		if all = append(all, stuck); !d.Alarm {
			slices.Reverse(all)
		}
	}
	return all, err
}

// longestOverdue returns the pod that is furthest past its grace period.
func longestOverdue(pods []kube.Pod, now time.Time) (kube.Pod, bool) {
	late := slices.DeleteFunc(slices.Clone(pods), func(p kube.Pod) bool { return p.Meta.Deleted == nil || !now.After(p.Meta.Deleted.Time) })
	if len(late) == 0 {
		return kube.Pod{}, false
	}
	return slices.MinFunc(late, func(a, b kube.Pod) int { return a.Meta.Deleted.Compare(b.Meta.Deleted.Time) }), true
}

func terminating(ctx context.Context, c *kube.Client, p kube.Pod, now time.Time) (fleet.Diagnosis, bool, error) {
	holder := "its kubelet has not confirmed that it stopped"
	if len(p.Meta.Finalizers) > 0 {
		holder = "it is held by " + display.ListNames(p.Meta.Finalizers)
	}
	evidence := []string{fmt.Sprintf("Its grace period ended at %s, and its phase is %s", p.Meta.Deleted.UTC().Format(time.RFC3339), p.Status.Phase)}
	return found(fleet.Diagnosis{
		Cause:    fleet.CauseTerminating,
		Machine:  p.Spec.NodeName,
		Summary:  fmt.Sprintf("pod %s is still terminating on Node %s: %s", p, p.Spec.NodeName, holder),
		Evidence: append(evidence, warnings(ctx, c, "Pod", p.Meta.Namespace, p.Meta.Name)...),
		Command:  fleet.Kubectl("-n", p.Meta.Namespace, "get", "pod", p.Meta.Name, "-o", "yaml"),
		Alarm:    now.Sub(p.Meta.Deleted.Time) >= time.Minute,
	})
}

type volumeAttachment struct {
	Meta kube.Meta `json:"metadata"`
	Spec struct {
		Attacher string `json:"attacher"`
		NodeName string `json:"nodeName"`
		Source   struct {
			Volume string `json:"persistentVolumeName"` // empty for an inline volume
		} `json:"source"`
	} `json:"spec"`
	Status struct {
		DetachError *storagev1.VolumeError `json:"detachError"`
	} `json:"status"`
}

func attached(ctx context.Context, c *kube.Client, node string, late bool) (fleet.Diagnosis, bool, error) {
	var worst *volumeAttachment
	// The API server cannot select these by Node.
	err := kube.Each(ctx, c, kube.Query{Resource: storagev1.SchemeGroupVersion.WithResource("volumeattachments")}, func(a volumeAttachment) {
		if a.Spec.NodeName == node && (worst == nil || worst.Status.DetachError == nil && a.Status.DetachError != nil) {
			worst = &a
		}
	})
	if err != nil || worst == nil {
		return nothing(err)
	}
	d := fleet.Diagnosis{
		Cause:    fleet.CauseVolume,
		Summary:  fmt.Sprintf("volume %s is still attached to Node %s", cmp.Or(worst.Spec.Source.Volume, worst.Meta.Name), node),
		Evidence: []string{fmt.Sprintf("VolumeAttachment %s belongs to %s", worst.Meta.Name, worst.Spec.Attacher)},
		Command:  fleet.Kubectl("describe", "volumeattachment", worst.Meta.Name),
		Alarm:    late,
	}
	if failure := worst.Status.DetachError; failure != nil {
		d.Summary, d.Alarm = explained(d.Summary, failure.Message), true
		d.Evidence = append(d.Evidence, explained("detachError", failure.Message))
	}
	return found(d)
}
