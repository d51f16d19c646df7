package preflight

import (
	"fmt"
	"regexp"
	"slices"

	"slipway/internal/display"
	"slipway/internal/fleet"
)

// OldVersion blocks if a bootstrap command or file contains the version that its group is upgrading from.
// Some templates install that version of the kubelet, regardless of the Machine's version.
func OldVersion(plan fleet.Plan, configs []Config, unread []fleet.Offender) []fleet.Result {
	to, _, _ := fleet.ParseTarget(plan.To) // the driver wrote it
	var written, templated []fleet.Offender
	unread = slices.Clone(unread)
	for _, c := range configs {
		for _, t := range c.Texts {
			place := c.Object.String() + ", " + t.Path
			switch old := versionIn(t.code(), c.From, to); {
			case t.Unread != "":
				unread = appendNew(unread, fleet.Offender{Name: place, Detail: t.Unread})
			case old != "" && c.Templated:
				templated = appendNew(templated, fleet.Offender{Name: place, Detail: "has " + old + c.hint()})
			case old != "":
				written = appendNew(written, fleet.Offender{Name: place, Detail: "has " + old + c.hint()})
			}
		}
	}
	k := Check{Cause: fleet.CauseOldVersion}
	k.Found(fleet.Blocker, "The old version is written into a bootstrap config, in "+display.Count(len(written), "place"), written)
	k.Found(fleet.Unchecked, "A bootstrap config has the old version, so make sure that a patch of its ClusterClass puts in the new one", templated)
	k.Found(fleet.Unchecked, "Not every bootstrap config could be searched for the old version", unread)
	return k.OrPass("No group that is still to be upgraded has its old version in a command or a file")
}

const anyVersion = `v?(1\.\d\d(?:\.\d+)?)`

// installers match the usual ways to name the kubelet version to install. They are narrow, since prose and other tools mention versions too.
var installers = []*regexp.Regexp{
	regexp.MustCompile(`(?i)\b(?:k8s|kube|kubernetes|kubelet|kubeadm)(?:_minor|_version|_ver|_release)+=["']?` + anyVersion + `\b`),
	regexp.MustCompile(`\b(?:kube(?:let|adm)[=-]|kubernetes-?|snap install kube(?:let|adm)\b[^\n;&|]*--channel[= ])` + anyVersion + `\b`),
	regexp.MustCompile(`/` + anyVersion + `/bin/linux/[^\n;&|]*kube(?:let|adm)`),
}

// versionIn returns the outdated version that the text names: the group's version, its minor, or an installed kubelet older than the target.
func versionIn(text string, old, to fleet.Version) string {
	// The version must not be part of a longer number: v1.33.50 is another version, and 10.1.33.5 is an address.
	exact := regexp.MustCompile(fmt.Sprintf(`(?:^|[^\d.]|\D\.)%d\.%d\.%d(?:$|[^\d.]|\.$|\.\D)`, old.Major, old.Minor, old.Patch))
	// Many tools share Kubernetes' minors, so a minor counts only after a word such as "kubelet" or "stable", as in a package repository's URL.
	minor := regexp.MustCompile(fmt.Sprintf(`(?i)(?:stable|kubernetes|kubelet|kubeadm|k8s)(?:[-_]?(?:minor[-_]?)?version)?[-_:/="']{1,3} ?v?%d\.%d(?:$|\D)`, old.Major, old.Minor))
	switch installed := installedBefore(text, to); {
	case old.Compare(to) == 0:
	case exact.MatchString(text):
		return fleet.Version{Major: old.Major, Minor: old.Minor, Patch: old.Patch}.String()
	case installed != "":
		return installed
	case old.Minor != to.Minor && minor.MatchString(text):
		return old.Series()
	}
	return ""
}

// installedBefore returns a kubelet version in the text that is older than the target, such as one left by an earlier upgrade.
func installedBefore(text string, to fleet.Version) string {
	for _, installer := range installers {
		for _, match := range installer.FindAllStringSubmatch(text, -1) {
			v, minorOnly, err := fleet.ParseTarget(match[1])
			if err == nil && (v.Minor < to.Minor || !minorOnly && v.Compare(to) < 0) {
				return "v" + match[1]
			}
		}
	}
	return ""
}
