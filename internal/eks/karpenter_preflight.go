package eks

import (
	"context"
	"errors"
	"slices"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/preflight"
)

// checkKarpenter reports what will happen to the Nodes of each EC2NodeClass in use. Without Karpenter there is no result.
func (s survey) checkKarpenter(ctx context.Context, target string) ([]fleet.Result, error) {
	k, err := readKarpenter(ctx, s.client)
	if err != nil && ctx.Err() != nil {
		return nil, err
	} else if err != nil { // a conversion webhook that outlived Karpenter fails every list
		return []fleet.Result{s.unchecked(CauseKarpenterAMI, "Karpenter's EC2NodeClasses were not checked: ", err)}, nil
	}
	old := oldKarpenterNodes(k, s.nodes, target)
	return slices.Concat(s.checkClasses(ctx, k, old, target), s.checkDisruption(ctx, k, old)), nil
}

func (s survey) checkClasses(ctx context.Context, k karpenter, old []karpenterNode, target string) []fleet.Result {
	ctx, cancel := context.WithTimeout(ctx, optionalTimeout)
	defer cancel()
	var follow, fixed, changed, lacking, unready, foreign, unread []fleet.Offender
	moved := s.cluster.Version == target
	finder := amiFinder{api: s.api, version: target, exists: map[string]bool{}}
	for _, class := range k.Classes {
		if !slices.ContainsFunc(k.Pools, func(p nodePool) bool { return p.Class().Name == class.Meta.Name }) {
			continue
		}
		as := func(detail string) fleet.Offender { return fleet.Offender{Name: class.String(), Detail: detail} }
		if ready := class.Status.Conditions.Get("Ready"); ready.Status == kube.False {
			unready = append(unready, as(ready.Message))
		}
		if class.Alias() == "" {
			// Once the control plane is upgraded, the class may already have been updated. Only a Node can show that.
			inUse := slices.ContainsFunc(k.Claims, func(c nodeClaim) bool { return c.Spec.Class.Name == class.Meta.Name })
			if !moved || !inUse || slices.ContainsFunc(old, func(n karpenterNode) bool {
				return n.missingObject() == "" && n.class.Meta.Name == class.Meta.Name && class.Selects(*n.claim)
			}) {
				fixed = append(fixed, as("it "+selection(class)))
			} else {
				changed = append(changed, as("it "+selection(class)))
			}
			continue
		}
		switch why, err := finder.whyNoAMI(ctx, alias(class.Alias())); {
		case errors.Is(err, errUnknownFamily):
			foreign = append(foreign, as(class.Alias()))
		case err != nil:
			unread = append(unread, as(class.Alias()))
		case why != "":
			lacking = append(lacking, as(class.Alias()+": "+why))
		default:
			follow = append(follow, as(class.Alias()))
		}
	}

	missing := fleet.Blocker
	if moved { // blocking the add-ons and the node groups would then fix nothing
		missing = fleet.Warn
	}
	amis := preflight.Check{Cause: CauseKarpenterAMI}
	amis.Found(missing, "An alias has no AMI for "+target+", so Karpenter cannot bring its Nodes to it", lacking)
	unknown := "Slipway cannot tell whether these aliases have an AMI for " + target + ": "
	amis.Found(fleet.Unchecked, unknown+errUnknownFamily.Error(), foreign)
	if finder.failure != nil {
		amis.Add(s.unchecked(amis.Cause, unknown, finder.failure, unread...))
	}
	amis.Found(fleet.Warn, "The AMIs of these classes are fixed. They start old Nodes until you give them AMIs for "+target+
		", after the control plane, and the upgrade ends only once no Node is old", fixed)
	amis.Found(fleet.Pass, "The Nodes of these classes will replace themselves, as far as Karpenter may disrupt them: each alias has an AMI for "+target, follow)
	amis.Found(fleet.Pass, "The AMIs of these classes are fixed, and no old Node runs one of them", changed)
	launch := preflight.Check{Cause: CauseKarpenterLaunch}
	launch.Found(fleet.Warn, "Karpenter starts no Node from a class that is not ready", unready)
	return slices.Concat(amis.Results(), launch.Results())
}

// checkDisruption warns of anything that would keep an old Node even though its class has a new AMI.
func (s survey) checkDisruption(ctx context.Context, k karpenter, old []karpenterNode) []fleet.Result {
	if len(old) == 0 {
		return nil
	}
	now := time.Now()
	pods, err := protectedPods(ctx, s.client, "", now)
	blocked := preflight.Check{Cause: CauseKarpenterBlocked, OnlyWarns: true}
	if err != nil {
		blocked.Add(s.unchecked(CauseKarpenterBlocked, "Pods with "+doNotDisrupt+" could not be listed: ", err))
	}
	var orphans, kept []fleet.Offender
	for _, pool := range k.Pools {
		if slices.ContainsFunc(old, func(n karpenterNode) bool { return n.Pool == pool.Meta.Name }) && pool.NextDrift(1, 0, now).IsZero() {
			kept = append(kept, fleet.Offender{Name: pool.String(), Detail: "its disruption budgets allow no drifted Node to be replaced"})
		}
	}
	for _, n := range old {
		if n.missingObject() != "" {
			orphans = append(orphans, fleet.Offender{Name: "Node " + n.Name, Detail: "it has no " + n.missingObject()})
			continue
		}
		if slices.Contains(k.Protected, n.Name) {
			kept = append(kept, fleet.Offender{Name: "Node " + n.Name, Detail: "it has " + doNotDisrupt})
		}
		for _, pod := range pods {
			if pod.Node == n.Name && pod.Until.IsZero() && n.claim.Spec.TerminationGracePeriod == "" {
				kept = append(kept, fleet.Offender{Name: "Pod " + pod.Name, Detail: "it has " + doNotDisrupt})
			}
		}
	}
	blocked.Found(fleet.Warn, "These keep Karpenter from replacing old Nodes, and the upgrade ends only once all are new", kept)
	owned := preflight.Check{Cause: fleet.CauseUnowned}
	owned.Found(fleet.Warn, "Karpenter will not replace these Nodes, though they have its label", orphans)
	return slices.Concat(blocked.Results(), owned.Results())
}
