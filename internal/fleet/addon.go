package fleet

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"
)

// AddonCatalog is what Slipway knows of add-ons: how to recognize each, and what its releases support.
type AddonCatalog []Addon

// Addon is one project's entry in the catalog.
type Addon struct {
	Name   string
	Images []string // repository paths, with no registry or tag
	Source string   // where the ranges were read
	AsOf   time.Time
	// NewestMinor is the last minor of Kubernetes that the source covers. Zero means that it covers all.
	NewestMinor int
	Retired     string         // what the project says of its end; empty while it is maintained
	Releases    []AddonRelease // oldest first, and no two overlap
}

// AnyPatch is the Patch of an AddonRelease's Last if that is a whole series.
const AnyPatch = 9999

// AddonRelease is a run of an add-on's releases that support the same minors.
type AddonRelease struct {
	First, Last Version
	// Tag is the series of the image's tag, as in "v1.4", if that is not the add-on's own version.
	Tag               string
	Supported, Tested MinorRange
}

// MinorRange is a range of Kubernetes minors. The zero value says that the source states none, and a zero Newest that it has no end.
type MinorRange struct{ Oldest, Newest int }

// Stated reports whether there is a range.
func (r MinorRange) Stated() bool { return r != MinorRange{} }

// Has reports whether the minor is in the range.
func (r MinorRange) Has(minor int) bool {
	return r.Stated() && r.Oldest <= minor && (r.Newest == 0 || minor <= r.Newest)
}

func (r MinorRange) String() string {
	switch {
	case !r.Stated():
		return ""
	case r.Newest == 0:
		return SeriesOf(r.Oldest) + " and later"
	case r.Newest == r.Oldest:
		return SeriesOf(r.Oldest)
	}
	return SeriesOf(r.Oldest) + " to " + SeriesOf(r.Newest)
}

// SeriesOf returns the name of a minor of Kubernetes, as in "v1.34".
func SeriesOf(minor int) string { return Version{Major: 1, Minor: minor}.Series() }

// Name returns the first release of the run, as in "1.19" or "1.11.3".
func (r AddonRelease) Name() string {
	if r.First.Patch == 0 && r.Last.Patch == AnyPatch {
		return r.First.Series()[1:]
	}
	return r.First.String()[1:]
}

// stated returns the range that the project stands by: what it supports, or else what it tests.
func (r AddonRelease) stated() MinorRange {
	if r.Supported.Stated() {
		return r.Supported
	}
	return r.Tested
}

// Find returns the entry of that name. If there is none, only its Name is set.
func (all AddonCatalog) Find(name string) Addon {
	if i := slices.IndexFunc(all, func(a Addon) bool { return a.Name == name }); i >= 0 {
		return all[i]
	}
	return Addon{Name: name}
}

// Digest changes when the catalog does.
func (all AddonCatalog) Digest() string {
	sum := sha256.Sum256(fmt.Append(nil, all))
	return fmt.Sprintf("%x", sum[:8])
}

// Release returns the run that holds a version. A version with no patch is a tag that follows its series, so it counts as the newest patch.
func (a Addon) Release(version string) (AddonRelease, bool) {
	v, anyPatch, err := ParseTarget(version)
	if anyPatch {
		v.Patch = AnyPatch
	}
	for _, r := range a.Releases {
		if err == nil && r.First.Compare(v) <= 0 && v.Compare(r.Last) <= 0 {
			return r, true
		}
	}
	return AddonRelease{}, false
}

// Compatibility is what an add-on's source says of one release on one minor.
type Compatibility string

// The compatibilities.
const (
	AddonSupported   Compatibility = "supported"
	AddonTested      Compatibility = "tested" // the source says only what it tests, and it tests this
	AddonUntested    Compatibility = "untested"
	AddonUnsupported Compatibility = "unsupported"
	AddonUnknown     Compatibility = "unknown"
)

// On says how a version of the add-on stands on a minor of Kubernetes.
func (a Addon) On(version string, minor int) Compatibility {
	r, found := a.Release(version)
	switch {
	case !found, !r.stated().Stated(), minor == 0:
		return AddonUnknown
	// The source says nothing of later minors, unless the release's support ended before the source did.
	case !a.covers(r, minor) && (r.Supported.Newest == 0 || r.Supported.Newest >= a.NewestMinor):
		return AddonUnknown
	case r.Supported.Stated() && !r.Supported.Has(minor):
		return AddonUnsupported
	case r.Tested.Stated() && !r.Tested.Has(minor):
		return AddonUntested
	case r.Supported.Stated():
		return AddonSupported
	}
	return AddonTested
}

// covers reports whether the source speaks of a minor. A run that the config adds may reach further than the source did.
func (a Addon) covers(r AddonRelease, minor int) bool {
	return a.NewestMinor == 0 || minor <= max(a.NewestMinor, r.Supported.Newest, r.Tested.Newest)
}
