package eks

import (
	"context"
	"fmt"
	"strings"

	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// part is a DaemonSet or a Deployment of an add-on.
type part struct {
	kind, name string
	versioned  bool // the tag of its first image has the add-on's version
}

// parts has the add-ons whose workloads are known. For any other, EKS's word is all that there is.
var parts = map[string][]part{
	vpcCNI:                   {{kube.DaemonSet, "aws-node", true}},
	"kube-proxy":             {{kube.DaemonSet, "kube-proxy", true}},
	"coredns":                {{kube.Deployment, "coredns", true}},
	"aws-ebs-csi-driver":     {{kube.DaemonSet, "ebs-csi-node", false}, {kube.Deployment, "ebs-csi-controller", false}},
	"aws-efs-csi-driver":     {{kube.DaemonSet, "efs-csi-node", false}, {kube.Deployment, "efs-csi-controller", false}},
	"eks-pod-identity-agent": {{kube.DaemonSet, "eks-pod-identity-agent", false}},
	"metrics-server":         {{kube.Deployment, "metrics-server", false}},
}

// confirm checks that an add-on's pods have followed its update.
func (x addon) confirm(ctx context.Context, client *kube.Client) (fleet.Observation, error) {
	var rolled []string
	headway := 0
	wait := func(why string) (fleet.Observation, error) {
		seen := fleet.Waiting.Because("Waiting for %s %s: %s", x.name, x.version, why)
		if seen.Headway = headway; x.name == vpcCNI {
			seen.Diagnoses = examineCNI(ctx, client, nil)
		}
		return seen, nil
	}
	for _, p := range parts[x.name] {
		workloads, err := client.Workloads(ctx, p.kind, p.name)
		if err != nil {
			return fleet.Observation{}, err
		}
		if len(workloads) == 0 && p.versioned { // the others can be turned off
			return wait(fmt.Sprintf("the cluster has no %s %s", p.kind, p.name))
		}
		for _, w := range workloads {
			if headway += w.Updated + w.Available; p.versioned && contradicts(w.Image, x.version) {
				return wait(fmt.Sprintf("%s still has the image %s", w, w.Image))
			} else if why := w.Unfinished(); why != "" {
				return wait(why)
			}
			rolled = append(rolled, w.String())
		}
	}
	switch {
	case x.status != "ACTIVE":
		return wait(strings.Join(append([]string{"its status is " + x.status}, x.issues...), "; "))
	case len(rolled) == 0:
		return fleet.Done.Because("EKS has %s at %s and active; Slipway knows no workload of it to check", x.name, x.version), nil
	}
	return fleet.Done.Because("%s is at %s, with %s rolled out", x.name, x.version, fleet.Enumerate(rolled)), nil
}

// contradicts holds only for a tag that is a version, and another. A digest says nothing.
func contradicts(image, version string) bool {
	named, _, _ := strings.Cut(image, "@")
	tag := named[strings.LastIndex(named, ":")+1:]
	_, err := fleet.ParseVersion(tag)
	return err == nil && !fleet.SameRelease(tag, version)
}
