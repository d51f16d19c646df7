package preflight

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"slipway/internal/fleet"
)

// Kubelets are the Nodes of one group, or one Node, with the oldest version among them.
type Kubelets struct{ Name, Version string }

// Skew checks that every kubelet may talk to a control plane at the target. Even those that the plan
// upgrades must, since the control plane goes first. Unread is why the Nodes could not be listed, if so.
func Skew(target string, kubelets []Kubelets, unread error) fleet.Result {
	to, _, _ := fleet.ParseTarget(target) // the driver wrote it
	var outside, unknown []fleet.Culprit
	for _, k := range kubelets {
		switch v, err := fleet.ParseVersion(k.Version); {
		case err != nil:
			unknown = append(unknown, fleet.Culprit{Name: k.Name})
		case v.Minor > to.Minor, to.Minor-v.Minor > fleet.MaxSkew:
			outside = append(outside, fleet.Culprit{Name: k.Name, Detail: "at " + k.Version})
		}
	}
	rule := fmt.Sprintf("at %s or up to %d minors behind it", to.Series(), fleet.MaxSkew)
	switch {
	case len(outside) > 0:
		return fleet.NewResult(fleet.CauseSkew, fleet.Blocker, "Every kubelet must be "+rule, outside...)
	case unread != nil:
		return fleet.NewResult(fleet.CauseSkew, fleet.Unchecked, "Nodes outside the groups were not checked: "+fleet.MessageOf(unread))
	case len(unknown) > 0:
		return fleet.NewResult(fleet.CauseSkew, fleet.Unchecked, "Some kubelets have no version that can be read", unknown...)
	}
	return fleet.NewResult(fleet.CauseSkew, fleet.Pass, "Every kubelet is "+rule)
}

// versionInName finds a version of Kubernetes as image builders spell it. A patch counts only after a dot, since "1-34-9" may be a build.
var versionInName = regexp.MustCompile(`(?:^|[^\d.])1(?:\.([2-5]\d)(?:\.(\d{1,2}))?|[-_]([2-5]\d))(?:\D|$)`)

// otherVersion finds Bottlerocket's own version, which looks like one of Kubernetes.
var otherVersion = regexp.MustCompile(`(?i)(bottlerocket|x86_64|aarch64)-v?1\.\d+\.\d+`)

// Images checks the names of the plan's images against its target. An ID says nothing, so it cannot be checked.
func Images(plan fleet.Plan) fleet.Result {
	to, anyPatch, _ := fleet.ParseTarget(plan.To) // the driver wrote it
	agrees := func(match []string) bool {
		return match[1]+match[3] == strconv.Itoa(to.Minor) && (anyPatch || match[2] == "" || match[2] == strconv.Itoa(to.Patch))
	}
	var wrong, silent []fleet.Culprit
	for _, image := range plan.Images {
		culprit := fleet.Culprit{Name: "The image of " + image.Of, Detail: image.Name}
		switch named := versionInName.FindAllStringSubmatch(otherVersion.ReplaceAllString(image.Name, ""), -1); {
		case len(named) == 0:
			silent = append(silent, culprit)
		case !slices.ContainsFunc(named, agrees):
			wrong = append(wrong, culprit)
		}
	}
	switch {
	case len(wrong) > 0:
		return fleet.NewResult(fleet.CauseImage, fleet.Blocker, "An image's name has another version than "+plan.To, wrong...)
	case len(silent) > 0:
		return fleet.NewResult(fleet.CauseImage, fleet.Unchecked, "An image's name has no version, so make sure that it was built for "+plan.To, silent...)
	case len(plan.Images) == 0:
		return fleet.NewResult(fleet.CauseImage, fleet.Pass, "The request names no image")
	}
	return fleet.NewResult(fleet.CauseImage, fleet.Pass, "Every image's name agrees with "+plan.To)
}
