package kube

import (
	"fmt"
	"slices"
	"strings"

	"slipway/internal/display"
	"slipway/internal/fleet"
)

// Network is the CNI of a cluster, with the Nodes that it must serve.
type Network struct {
	nodes     []fleet.Node
	agents    []daemonSet
	operators []deployment
	pods      map[string][]agentPod // by Node; empty if they were not needed, or could not be listed
}

type agentPod struct {
	name, of string
	ready    bool
}

// coverageKey is a single key for all Nodes without an agent, since their replacements have other names.
const coverageKey = "CNI coverage"

// UnknownCNI is the message for a cluster that runs no known CNI agent.
const UnknownCNI = "The CNI was not checked: found no DaemonSet of Cilium, Calico, Flannel or another CNI that Slipway knows"

// Known reports whether the cluster has any CNI that can be checked.
func (n Network) Known() bool { return len(n.agents) > 0 }

// Issues lists the health issues of the Nodes and the CNI. It skips Nodes that join or leave independently of the step.
func (n Network) Issues(step fleet.Step) (issues []fleet.HealthIssue) {
	var serving []fleet.Node
	for _, node := range n.nodes {
		switch {
		case step.IgnoresNode(node):
		case node.Ready:
			serving = append(serving, node)
		default:
			issues = append(issues, fleet.NodeIssue(node.Name, "is not ready"))
		}
	}
	for _, ds := range n.agents {
		issues = append(issues, n.agentIssues(ds, serving)...)
	}
	for _, d := range n.operators {
		issues = append(issues, d.issues()...)
	}
	if step.HadCNI && !n.Known() {
		issues = append(issues, fleet.HealthIssue{Key: "CNI", Message: "the DaemonSet of the CNI has gone since the upgrade began"})
	}
	if gap := n.coverageGap(serving); gap != "" {
		key := coverageKey
		if !slices.ContainsFunc(n.agents, func(ds daemonSet) bool { return ds.Status.Desired > 0 }) {
			key += " lost" // a separate key, so that tolerating a few uncovered Nodes does not tolerate this
		}
		issues = append(issues, fleet.HealthIssue{Key: key, Message: gap})
	}
	return issues
}

// agentIssues reports each unready agent pod on a ready Node, and any further shortfall in the DaemonSet's counts.
func (n Network) agentIssues(ds daemonSet, serving []fleet.Node) (issues []fleet.HealthIssue) {
	name := ds.String()
	for _, node := range serving {
		for _, p := range n.pods[node.Name] {
			if p.of == name && !p.ready {
				issues = append(issues, fleet.HealthIssue{Key: fleet.CNIKey(node.Name), Message: fmt.Sprintf("CNI pod %s on Node %s is not ready", p.name, node.Name)})
			}
		}
	}
	// A pod on a Node that is down cannot become ready or be replaced. That is reported as the Node's issue.
	w, excused := ds.workload(), len(n.nodes)-len(serving)
	add := func(key, format string, args ...any) {
		issues = append(issues, fleet.HealthIssue{Key: name + key, Message: name + " " + fmt.Sprintf(format, args...)})
	}
	if w.Want-w.Available > excused+len(issues) {
		add("", "has %d of %d pods ready", w.Available, w.Want)
	}
	if w.Observed != w.Meta.Generation {
		add(" status", "has not observed generation %d", w.Meta.Generation)
	} else if w.Want-w.Updated > excused {
		add(" rollout", "has %d of %d pods up to date", w.Updated, w.Want)
	}
	return issues
}

// issues uses the Deployment's Available condition, since a second replica may have no Node to run on.
func (d deployment) issues() (issues []fleet.HealthIssue) {
	s, name := d.Status, Deployment+" "+d.Meta.Namespace+"/"+d.Meta.Name
	available := s.Conditions.Get("Available").Status
	if available == False || available != True && s.Available < d.Spec.Replicas {
		issues = append(issues, fleet.HealthIssue{Key: name, Message: fmt.Sprintf("%s is not available, with %d of %d pods", name, s.Available, d.Spec.Replicas)})
	}
	if s.ObservedGeneration != d.Meta.Generation || s.Updated != d.Spec.Replicas || s.Replicas > s.Updated {
		issues = append(issues, fleet.HealthIssue{Key: name + " rollout", Message: name + " has not rolled out"})
	}
	return issues
}

// needsAgent is false where AWS provides the network itself. Like knownCNIs, this holds whichever driver has the cluster, or none.
func needsAgent(node fleet.Node) bool {
	compute := node.Labels["eks.amazonaws.com/compute-type"]
	return compute != "auto" && compute != "fargate"
}

func countNeeding(nodes []fleet.Node) int {
	return len(slices.DeleteFunc(slices.Clone(nodes), func(node fleet.Node) bool { return !needsAgent(node) }))
}

// onEveryNode reports whether a single DaemonSet wants a pod on every Node. The counts of two cannot be added, as they may overlap.
func (n Network) onEveryNode() bool {
	needed := max(1, countNeeding(n.nodes))
	return slices.ContainsFunc(n.agents, func(ds daemonSet) bool { return ds.Status.Desired >= needed })
}

// coverageGap says which ready Nodes have no agent, or returns "".
func (n Network) coverageGap(serving []fleet.Node) string {
	wanted := 0
	for _, ds := range n.agents {
		wanted += ds.Status.Desired
	}
	var bare []string
	for _, node := range serving {
		if needsAgent(node) && len(n.pods[node.Name]) == 0 {
			bare = append(bare, node.Name)
		}
	}
	switch {
	case !n.Known(), n.onEveryNode():
	case wanted == 0:
		return n.agents[0].String() + " runs on no Node"
	case len(n.pods) > 0 && len(bare) > 0:
		return "no CNI agent that Slipway knows runs on " + display.Count(len(bare), "ready Node") + " (" + display.ListNames(bare) + ")"
	case wanted < countNeeding(serving):
		return fmt.Sprintf("the CNI agents that Slipway knows run on only %d of %s", wanted, display.Count(countNeeding(serving), "ready Node"))
	}
	return ""
}

// Gate evaluates a step that checks the CNI. It says "healthy" only if there is no issue at all, tolerated or not.
func (n Network) Gate(step fleet.Step) (seen fleet.Observation) {
	var running []string
	progress := 0
	for _, ds := range n.agents {
		progress += ds.Status.Updated + ds.Status.Ready
		if ds.Status.Desired > 0 { // a CNI that was replaced is often left in place, selecting no Node
			running = append(running, fmt.Sprintf("%s (%s)", knownCNIs[ds.Meta.Name], display.Count(ds.Status.Desired, "pod")))
		}
	}
	issues := n.Issues(step)
	gap := slices.IndexFunc(issues, func(issue fleet.HealthIssue) bool { return strings.HasPrefix(issue.Key, coverageKey) })
	switch worse := step.Untolerated(issues); {
	case len(worse) > 0:
		seen = fleet.Unhealthy("the Nodes and the CNI", worse)
	case !n.Known():
		seen = fleet.Skipped.Because(UnknownCNI)
	case gap >= 0:
		seen = fleet.Skipped.Because("The CNI was not checked everywhere: %s", issues[gap].Message)
	case len(issues) > 0:
		seen = fleet.Done.Because("The CNI is no worse: %s%s", display.ListNames(running), fleet.DescribeTolerated(issues))
	default:
		ready := slices.DeleteFunc(slices.Clone(n.nodes), func(node fleet.Node) bool { return !node.Ready })
		seen = fleet.Done.Because("The CNI is healthy: %s, with %s ready", display.ListNames(running), display.Count(len(ready), "Node"))
	}
	seen.Score, seen.NewestNode = progress, fleet.LastCreated(n.nodes)
	return seen
}
