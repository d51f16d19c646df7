package eks

import (
	"context"
	"maps"
	"slices"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/preflight"
)

// checkKarpenter says of each EC2NodeClass in use what becomes of its Nodes. A cluster that has none gets no result.
func (s survey) checkKarpenter(ctx context.Context, target string) ([]fleet.Result, error) {
	k, err := s.client.Karpenter(ctx)
	if err != nil {
		return uncheckedIfRefused(fleet.CauseKarpenterAMI, "Karpenter's EC2NodeClasses were not checked", err)
	}
	old := oldKarpenterNodes(k, s.nodes, target)
	classes, err := s.checkClasses(ctx, k, old, target)
	if err != nil {
		return nil, err
	}
	disruption, err := s.checkDisruption(ctx, k, old)
	return append(classes, disruption...), err
}

func uncheckedIfRefused(cause fleet.Cause, gap string, err error) ([]fleet.Result, error) {
	if code := fleet.CodeOf(err); code != fleet.Refused && code != fleet.NotFound {
		return nil, err
	}
	return []fleet.Result{fleet.NewResult(cause, fleet.Unchecked, gap+": "+fleet.MessageOf(err))}, nil
}

func (s survey) checkClasses(ctx context.Context, k kube.Karpenter, old []karpenterNode, target string) ([]fleet.Result, error) {
	var follow, fixed, changed, lacking, unready []fleet.Culprit
	unknown := map[string][]fleet.Culprit{} // by the reason
	moved := s.cluster.Version == target
	finder := amiFinder{api: s.api, version: target, exists: map[string]bool{}}
	for _, class := range k.Classes {
		if !slices.ContainsFunc(k.Pools, func(p kube.NodePool) bool { return p.Class().Name == class.Meta.Name }) {
			continue
		}
		as := func(detail string) fleet.Culprit { return fleet.Culprit{Name: class.String(), Detail: detail} }
		if ready := class.Status.Conditions.Get("Ready"); ready.Status == kube.False {
			unready = append(unready, as(ready.Message))
		}
		if class.Alias() == "" {
			// Once the control plane has moved, its owner may have changed it already.
			if !moved || slices.ContainsFunc(old, func(n karpenterNode) bool {
				return n.lacks() == "" && n.class.Meta.Name == class.Meta.Name && class.Selects(*n.claim)
			}) {
				fixed = append(fixed, as("it "+selection(class)))
			} else {
				changed = append(changed, as("it "+selection(class)))
			}
			continue
		}
		switch why, err := finder.lacks(ctx, alias(class.Alias())); {
		case fleet.CodeOf(err) == fleet.Refused:
			unknown[fleet.MessageOf(err)] = append(unknown[fleet.MessageOf(err)], as(class.Alias()))
		case err != nil:
			return nil, err
		case why != "":
			lacking = append(lacking, as(class.Alias()+": "+why))
		default:
			follow = append(follow, as(class.Alias()))
		}
	}

	missing := fleet.Blocker
	if moved { // holding back the add-ons and the node groups would then mend nothing
		missing = fleet.Caution
	}
	amis := preflight.Check{Cause: fleet.CauseKarpenterAMI}
	amis.Found(missing, "An alias has no AMI for "+target+", so Karpenter cannot bring its Nodes to it", lacking)
	for _, why := range slices.Sorted(maps.Keys(unknown)) {
		amis.Found(fleet.Unchecked, "Slipway cannot tell whether these aliases have an AMI for "+target+": "+why, unknown[why])
	}
	amis.Found(fleet.Caution, "The AMIs of these classes are fixed. The upgrade ends only once you have given them AMIs for "+target+", after the control plane", fixed)
	amis.Found(fleet.Pass, "The Nodes of these classes will replace themselves, as far as Karpenter may disrupt them: each alias has an AMI for "+target, follow)
	amis.Found(fleet.Pass, "The AMIs of these classes are fixed, and no old Node runs one of them", changed)
	launch := preflight.Check{Cause: fleet.CauseKarpenterLaunch}
	launch.Found(fleet.Caution, "Karpenter starts no Node from a class that is not ready", unready)
	return slices.Concat(amis.Results(), launch.Results()), nil
}

// checkDisruption warns of what would keep an old Node although its class has a new AMI.
func (s survey) checkDisruption(ctx context.Context, k kube.Karpenter, old []karpenterNode) ([]fleet.Result, error) {
	if len(old) == 0 {
		return nil, nil
	}
	now := time.Now()
	pods, err := s.client.ProtectedPods(ctx, "", now)
	var gap []fleet.Result
	if err != nil {
		if gap, err = uncheckedIfRefused(fleet.CauseKarpenterBlocked, "Pods with "+kube.DoNotDisrupt+" were not looked for", err); err != nil {
			return nil, err
		}
	}
	var orphans, kept []fleet.Culprit
	for _, pool := range k.Pools {
		if slices.ContainsFunc(old, func(n karpenterNode) bool { return n.Pool == pool.Meta.Name }) && pool.NextDrift(1, 0, now).IsZero() {
			kept = append(kept, fleet.Culprit{Name: pool.String(), Detail: "its disruption budgets allow no drifted Node to be replaced"})
		}
	}
	for _, n := range old {
		if n.lacks() != "" {
			orphans = append(orphans, fleet.Culprit{Name: "Node " + n.Name, Detail: "it has no " + n.lacks()})
			continue
		}
		if slices.Contains(k.Protected, n.Name) {
			kept = append(kept, fleet.Culprit{Name: "Node " + n.Name, Detail: "it has " + kube.DoNotDisrupt})
		}
		for _, pod := range pods {
			if pod.Node == n.Name && pod.Until.IsZero() && n.claim.Spec.TerminationGracePeriod == "" {
				kept = append(kept, fleet.Culprit{Name: "Pod " + pod.Name, Detail: "it has " + kube.DoNotDisrupt})
			}
		}
	}
	blocked := preflight.Check{Cause: fleet.CauseKarpenterBlocked}
	blocked.Found(fleet.Caution, "These keep Karpenter from replacing old Nodes, and the upgrade ends only once all are new", kept)
	owned := preflight.Check{Cause: fleet.CauseUnowned}
	owned.Found(fleet.Caution, "Karpenter will not replace these Nodes, though they have its label", orphans)
	return slices.Concat(gap, blocked.Results(), owned.Results()), nil
}
