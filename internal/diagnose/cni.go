package diagnose

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

const (
	crashes     = "crashes"
	cannotPull  = "cannot pull its image"
	cannotStart = "cannot start"
)

// faults maps a container's waiting reason to a description. Other reasons are transient.
var faults = map[string]string{
	"CrashLoopBackOff":           crashes,
	"ErrImagePull":               cannotPull,
	"ImagePullBackOff":           cannotPull,
	"ErrImageNeverPull":          cannotPull,
	"InvalidImageName":           cannotPull,
	"CreateContainerConfigError": cannotStart,
	"CreateContainerError":       cannotStart,
	"RunContainerError":          cannotStart,
}

// CNI finds a CNI pod that crashes or cannot start. It skips Nodes whose health issues are tolerated.
func CNI(ctx context.Context, c *kube.Client, tolerated map[string]bool) (fleet.Diagnosis, bool, error) {
	var (
		pod       kube.Pod
		container kube.Container
		fault     string
	)
	err := c.EachCNIPod(ctx, func(p kube.Pod) {
		if node := p.Spec.NodeName; fault == "" && !tolerated[fleet.CNIKey(node)] && !tolerated[fleet.NodeKey(node)] {
			pod = p
			container, fault = failing(p)
		}
	})
	if fault == "" {
		return nothing(err)
	}
	return brokenCNI(ctx, c, pod, container, fault)
}

// failing returns the pod's first failing container and its fault. The fault is empty if none is failing.
func failing(p kube.Pod) (container kube.Container, fault string) {
	if p.Meta.Deleted != nil || p.Finished() {
		return kube.Container{}, ""
	}
	for _, each := range slices.Concat(p.Status.InitContainers, p.Status.Containers) {
		if fault := faults[each.State.Waiting.Reason]; fault != "" {
			return each, fault
		}
		// A crash loop also shows as the last exit. One restart is normal while the control plane rolls.
		if exit := each.State.Terminated; exit != nil && exit.ExitCode != 0 && each.Restarts > 1 {
			return each, crashes
		}
	}
	return kube.Container{}, ""
}

func brokenCNI(ctx context.Context, c *kube.Client, p kube.Pod, container kube.Container, fault string) (fleet.Diagnosis, bool, error) {
	state := fmt.Sprintf("Container %s (%s) has had %s", container.Name, container.Image, display.Count(container.Restarts, "restart"))
	d := fleet.Diagnosis{
		Cause:    fleet.CauseCNI,
		Summary:  fmt.Sprintf("CNI pod %s on Node %s %s", p, p.Spec.NodeName, fault),
		Evidence: []string{explained(state, container.State.Waiting.Reason, container.State.Waiting.Message)},
		Command:  fleet.Kubectl("-n", p.Meta.Namespace, "describe", "pod", p.Meta.Name),
		Alarm:    true,
	}
	if exit := cmp.Or(container.State.Terminated, container.LastState.Terminated); exit != nil {
		d.Evidence = append(d.Evidence, explained(fmt.Sprintf("It last exited with code %d", exit.ExitCode), exit.Reason, exit.Message))
	}
	if fault == crashes {
		d.Command = fleet.Kubectl("-n", p.Meta.Namespace, "logs", p.Meta.Name, "-c", container.Name, "--previous")
	}
	d.Evidence = append(d.Evidence, warnings(ctx, c, "Pod", p.Meta.Namespace, p.Meta.Name)...)
	return found(d)
}
