package fleet

import (
	"fmt"
	"slices"
	"strings"

	"slipway/internal/display"
)

// Check holds the add-ons of a scan to what their projects state, for an upgrade between two minors. It gives at least one result.
// Within one minor nothing blocks, since the add-on is there already and a patch must not wait for it.
func (all AddonCatalog) Check(scan AddonScan, from, to int) (results []Result) {
	var fine []Offender
	for _, same := range byVersion(scan.Addons) {
		a := all.Find(same[0].Name)
		found := a.check(same, from, to)
		if results = append(results, found...); len(found) == 0 {
			fine = append(fine, Offender{Name: a.Name + " " + same[0].Version, Detail: a.describe(same[0].Version)})
		}
	}
	if len(scan.Gaps) > 0 {
		gaps := make([]Offender, len(scan.Gaps))
		for i, gap := range scan.Gaps {
			gaps[i] = Offender{Name: gap.Kind + "s", Detail: gap.Why}
		}
		results = append(results, NewResult(CauseAddon, Unchecked, "Not every workload could be searched for add-ons", gaps...))
	}
	switch {
	case len(fine) > 0:
		return append(results, NewResult(CauseAddon, Pass, SeriesOf(to)+" is within the stated range of "+display.Count(len(fine), "add-on"), fine...))
	case len(results) == 0:
		return []Result{NewResult(CauseAddon, Pass, "Found none of the "+display.Count(len(all), "add-on")+" that Slipway knows")}
	}
	return results
}

// byVersion splits a sorted list into runs of one add-on at one version, which the same party upgrades.
func byVersion(installed []InstalledAddon) (runs [][]InstalledAddon) {
	for i, a := range installed {
		if i == 0 || a.Name != installed[i-1].Name || a.Version != installed[i-1].Version || a.MovedBy != installed[i-1].MovedBy {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], a)
	}
	return runs
}

// check returns what is wrong with one version of the add-on, if anything.
func (a Addon) check(installed []InstalledAddon, from, to int) (results []Result) {
	version, target := installed[0].Version, SeriesOf(to)
	subject := strings.TrimSpace(a.Name + " " + installed[0].Series())
	add := func(cause Cause, outcome Outcome, subject, message, fix string) {
		offenders := make([]Offender, len(installed))
		for i, each := range installed { // the name has the version, so that an override covers no other
			offenders[i] = Offender{Name: each.Kind + " " + each.Workload + ", with " + subject, Detail: each.Image}
			if !each.KeptFrom.IsZero() {
				offenders[i].Detail += each.KeptFrom.UTC().Format(", as last seen on 2006-01-02")
			}
		}
		r := NewResult(cause, outcome, message, offenders...)
		r.Subject, r.Fix = subject, fix
		results = append(results, r)
	}

	r, listed := a.Release(version)
	release := subject
	if r.First.Patch != 0 || r.Last.Patch != AnyPatch { // other patches of the series may differ
		release = a.Name + " " + version
	}
	switch fit := a.On(version, to); {
	case version == "":
		add(CauseAddon, Unchecked, subject, "The version of "+a.Name+" is unknown, since its image's tag names no release that Slipway knows", "pin its image to a release's tag, or add the release to the config's addons")
	case !listed:
		add(CauseAddon, Unchecked, subject, "Slipway does not know which minors "+a.Name+" "+version+" supports", "look it up, and add it to the config's addons")
	case fit == AddonUnknown:
		add(CauseAddon, Unchecked, subject, "Slipway's source for "+subject+" does not cover "+target, "look it up, and add it to the config's addons")
	case installed[0].MovedBy != "" && (fit == AddonUnsupported || fit == AddonUntested):
		by := installed[0].MovedBy
		add(CauseAddon, Warn, subject, fmt.Sprintf("%s is %s on %s, but %s upgrades it with the cluster", release, fit, target, by), "check the release that "+by+" has for "+target)
	case fit == AddonUnsupported:
		outcome := Blocker
		if from == to {
			outcome = Warn
		}
		add(CauseAddon, outcome, subject, fmt.Sprintf("%s does not support %s: it supports %s", release, target, r.Supported), a.fix(r, AddonRelease.stated, from, to))
	case fit == AddonUntested:
		tested := func(r AddonRelease) MinorRange { return r.Tested }
		add(CauseAddon, Warn, subject, fmt.Sprintf("%s is not tested on %s, only on %s", release, target, r.Tested), a.fix(r, tested, from, to))
	}
	if a.Retired != "" {
		add(CauseRetiredAddon, Warn, a.Name, a.Name+" is retired. "+a.Retired, "replace it")
	}
	return results
}

// describe says what the source states for a version, keeping supported apart from tested.
func (a Addon) describe(version string) string {
	r, _ := a.Release(version)
	if r.Supported.Stated() {
		return "supports " + r.Supported.String()
	}
	return "tested on " + r.Tested.String()
}

// fix names the lowest release whose range has both minors, so that the add-on can move before the cluster does.
// If the installed release is too new, it names the nearest one.
func (a Addon) fix(installed AddonRelease, rangeOf func(AddonRelease) MinorRange, from, to int) string {
	candidates := slices.DeleteFunc(slices.Clone(a.Releases), func(r AddonRelease) bool { return r.First.Compare(installed.First) < 0 })
	if to < rangeOf(installed).Oldest {
		candidates = slices.Clone(a.Releases)
		slices.Reverse(candidates)
	}
	lowest := func(oldest, newest int) string {
		i := slices.IndexFunc(candidates, func(r AddonRelease) bool {
			return rangeOf(r).Has(oldest) && rangeOf(r).Has(newest) && r.stated().Has(oldest) && r.stated().Has(newest) && a.covers(r, newest)
		})
		if i < 0 {
			return ""
		}
		return candidates[i].Name()
	}
	switch both, last := lowest(from, to), lowest(to, to); {
	case both != "":
		return "move to " + both
	case last == "" && a.Retired != "":
		return "replace it"
	case last == "":
		return "look for a release for " + SeriesOf(to) + ", since Slipway knows of none"
	case to > from+1 && lowest(to-1, to) != "":
		return "move it in steps with the cluster, and reach " + lowest(to-1, to) + " before " + SeriesOf(to)
	default:
		return "move to " + last + " together with the control plane, since no release covers both minors"
	}
}
