package preflight

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/fleet"
)

// OldVersion blocks where a command or a file has the version that its group is leaving.
// Some templates install the kubelet by it, whatever the Machine's version is.
func OldVersion(plan fleet.Plan, configs []Config, unread []fleet.Culprit) []fleet.Result {
	to, _, _ := fleet.ParseTarget(plan.To) // the driver wrote it
	var written, templated []fleet.Culprit
	unread = slices.Clone(unread)
	add := func(list *[]fleet.Culprit, c fleet.Culprit) {
		if !slices.Contains(*list, c) { // groups may share a config
			*list = append(*list, c)
		}
	}
	for _, c := range configs {
		for _, t := range c.Texts {
			place := c.Object.String() + ", " + t.Path
			switch old := versionIn(t.code(), c.From, to); {
			case t.Unread != "":
				add(&unread, fleet.Culprit{Name: place, Detail: t.Unread})
			case old != "" && c.Templated:
				add(&templated, fleet.Culprit{Name: place, Detail: "has " + old + c.hint()})
			case old != "":
				add(&written, fleet.Culprit{Name: place, Detail: "has " + old + c.hint()})
			}
		}
	}
	k := Check{Cause: fleet.CauseOldVersion}
	k.Found(fleet.Blocker, "The old version is written into a bootstrap config, in "+fleet.Count(len(written), "place"), written)
	k.Found(fleet.Unchecked, "A bootstrap config has the old version, so make sure that a patch of its ClusterClass puts in the new one", templated)
	k.Found(fleet.Unchecked, "Not every bootstrap config could be searched for the old version", unread)
	return k.OrPass("No group that is still to be upgraded has its old version in a command or a file")
}

var (
	// Many tools share Kubernetes' numbers, so any version but the group's own counts only after a word that says whose it is.
	namedVersion = regexp.MustCompile(`(?i)(?:stable|k8s|kube(?:rnetes|let|adm)?|(?:k8s\.io|kubernetes-release)(?:/release)?|snap install kube\w+[^\n;&|]*--channel)` +
		`(?:[-_]?(?:minor|version|ver|release))*[-_:/="']{0,3} ?v?1\.(\d\d)(?:\.(\d+))?(?:$|\D)`)
	// An old kubectl keeps no machine from joining.
	kubectlURL = regexp.MustCompile(`/v1[\d.]+/bin/\S+/kubectl\b`)
)

// versionIn returns the group's version, or another of Kubernetes that is older than the target, if the text has one.
func versionIn(text string, old, to fleet.Version) string {
	if old.Compare(to) == 0 {
		return ""
	}
	// It is no part of a longer number: v1.33.50 is another version, and 10.1.33.5 an address.
	exact := regexp.MustCompile(fmt.Sprintf(`(?:^|[^\d.]|\D\.)%d\.%d\.%d(?:$|[^\d.]|\.$|\.\D)`, old.Major, old.Minor, old.Patch))
	if exact.MatchString(text) {
		return fleet.Version{Major: old.Major, Minor: old.Minor, Patch: old.Patch}.String()
	}
	for _, match := range namedVersion.FindAllStringSubmatch(kubectlURL.ReplaceAllString(text, ""), -1) {
		named, minorOnly, err := fleet.ParseTarget(strings.TrimSuffix("1."+match[1]+"."+match[2], "."))
		switch {
		case err != nil, named.Minor < old.Minor-fleet.MaxSkew: // no kubelet of the group can be so old
		case minorOnly && named.Minor < to.Minor:
			return named.Series()
		case !minorOnly && named.Compare(to) < 0:
			return named.String()
		}
	}
	return ""
}
