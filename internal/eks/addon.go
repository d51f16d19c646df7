package eks

import (
	"context"
	"fmt"
	"strings"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// addonWorkload is a DaemonSet or a Deployment of an add-on.
type addonWorkload struct {
	kind, name string
	versioned  bool // its first image's tag is the add-on's version
}

// addonWorkloads lists the workloads of the known add-ons. For any other add-on, only its status in EKS is checked.
var addonWorkloads = map[string][]addonWorkload{
	vpcCNI:                   {{kube.DaemonSet, "aws-node", true}},
	"kube-proxy":             {{kube.DaemonSet, "kube-proxy", true}},
	"coredns":                {{kube.Deployment, "coredns", true}},
	"aws-ebs-csi-driver":     {{kube.DaemonSet, "ebs-csi-node", false}, {kube.Deployment, "ebs-csi-controller", false}},
	"aws-efs-csi-driver":     {{kube.DaemonSet, "efs-csi-node", false}, {kube.Deployment, "efs-csi-controller", false}},
	"eks-pod-identity-agent": {{kube.DaemonSet, "eks-pod-identity-agent", false}},
	"metrics-server":         {{kube.Deployment, "metrics-server", false}},
}

// confirm checks that an add-on's pods have rolled out. Issues from before the upgrade are tolerated, and new ones can be waived.
func (x addon) confirm(ctx context.Context, client *kube.Client, step fleet.Step) (seen fleet.Observation, err error) {
	nodes, err := listNodes(ctx, client)
	if err != nil {
		return seen, err
	}
	var rolled, pending []string
	var issues []fleet.HealthIssue
	progress := 0
	for _, p := range addonWorkloads[x.name] {
		workloads, err := client.Workloads(ctx, p.kind, x.namespace, p.name)
		if err != nil {
			return seen, err
		}
		if len(workloads) == 0 && p.versioned { // the other workloads can be turned off
			issues = append(issues, x.issue(p.name, fmt.Sprintf("the cluster has no %s %s/%s", p.kind, x.namespace, p.name)))
		}
		for _, w := range workloads {
			excused := 0
			if w.Kind == kube.DaemonSet {
				down, n := x.excusedNodes(step, nodes)
				issues, excused = append(issues, down...), n
			}
			switch why := w.Unfinished(excused); {
			case p.versioned && hasOtherVersion(w.Image, x.version):
				pending = append(pending, fmt.Sprintf("%s still has the image %s", w, w.Image))
			case w.Observed != w.Meta.Generation:
				pending = append(pending, why)
			case why != "":
				issues = append(issues, x.issue(p.name, why))
			}
			rolled, progress = append(rolled, w.String()), progress+w.Updated+w.Available
		}
	}
	if isTransient(x.status) {
		pending = append(pending, "its status is "+x.status)
	} else if x.status != active {
		issues = append(issues, x.statusIssue(x.name))
	}

	switch worse := step.Untolerated(issues); {
	case len(pending) > 0:
		seen = fleet.Waiting.Because("Waiting for %s %s: %s", x.name, x.version, pending[0])
	case len(worse) > 0:
		seen = fleet.Unhealthy(x.name+" "+x.version, worse)
	case len(rolled) == 0:
		seen = fleet.Done.Because("EKS has %s at %s; Slipway knows no workload of it to check%s", x.name, x.version, fleet.DescribeTolerated(issues))
	default:
		seen = fleet.Done.Because("%s is at %s, with %s rolled out%s", x.name, x.version, display.ListNames(rolled), fleet.DescribeTolerated(issues))
	}
	if seen.Score = progress; seen.Verdict == fleet.Waiting && x.name == vpcCNI {
		seen.Diagnoses = diagnoseCNI(ctx, client, step.ToleratedKeys)
	}
	seen.NewestNode = fleet.LastCreated(nodes)
	return seen, nil
}

// excusedNodes counts the Nodes on which a DaemonSet's pod need not be ready, and reports each unready Node as a separate issue.
func (x addon) excusedNodes(step fleet.Step, nodes []fleet.Node) (down []fleet.HealthIssue, excused int) {
	for _, n := range nodes {
		if !n.Ready && !step.IgnoresNode(n) {
			down = append(down, fleet.NodeIssue(n.Name, "is not ready"))
		}
		if !n.Ready || x.name == vpcCNI && step.ToleratedKeys[fleet.CNIKey(n.Name)] {
			excused++
		}
	}
	return down, excused
}

// issue has the version in its key, so that a waiver does not carry over to the next version.
func (x addon) issue(workload, message string) fleet.HealthIssue {
	return fleet.HealthIssue{Key: x.name + " " + x.version + " " + workload, Message: message}
}

func (r resource) statusIssue(name string) fleet.HealthIssue {
	return fleet.HealthIssue{Key: name + " " + r.status, Message: strings.Join(append([]string{"the status of " + name + " is " + r.status}, r.issues...), "; ")}
}

// hasOtherVersion reports whether the image's tag is a different version. A digest, or a tag that is not a version, proves nothing.
func hasOtherVersion(image, version string) bool {
	named, _, _ := strings.Cut(image, "@")
	tag := named[strings.LastIndex(named, ":")+1:]
	_, err := fleet.ParseVersion(tag)
	return err == nil && !fleet.SameRelease(tag, version)
}
