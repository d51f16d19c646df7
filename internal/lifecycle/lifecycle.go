// Package lifecycle knows when each Kubernetes minor's support ends, which APIs, flags and feature gates it
// removes, and which Cluster API supports it. The facts are in lifecycle.yaml and flags.yaml,
// and the config file can add to them.
package lifecycle

import (
	"cmp"
	_ "embed" // for the data files
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

var (
	//go:embed lifecycle.yaml
	builtIn []byte
	//go:embed flags.yaml
	builtInFlags []byte
)

// File is the format of the data files, and of additions to them in the config.
// Versions are strings, so that an unquoted 1.30 is not read as 1.3.
type File struct {
	Releases     []Release           `yaml:"releases"`
	RemovedAPIs  []RemovedAPI        `yaml:"removedApis"`
	RemovedFlags []RemovedFlags      `yaml:"removedFlags"`
	ClusterAPI   []ClusterAPIRelease `yaml:"clusterApiReleases"`
	Anywhere     []AnywhereRelease   `yaml:"eksAnywhereReleases"`
}

// Release is a minor version's end of support.
type Release struct {
	Version      string `yaml:"version"`      // as in 1.34 or v1.34
	EndOfSupport string `yaml:"endOfSupport"` // as in 2026-10-27
}

// RemovedAPI lists the resources of one API version that a minor no longer serves.
type RemovedAPI struct {
	RemovedIn  string   `yaml:"removedIn"`
	APIVersion string   `yaml:"apiVersion"`
	Resources  []string `yaml:"resources"` // plural and in lower case, as in RBAC
	Successor  string   `yaml:"successor"` // empty if there is none
}

// Load returns the built-in facts with the extra ones. An extra entry replaces the built-in one
// for the same minor, resource of an API version, flag of a component, or version of Cluster API.
func Load(extra File) (fleet.Lifecycle, error) {
	var base File
	if err := errors.Join(yaml.Unmarshal(builtIn, &base), yaml.Unmarshal(builtInFlags, &base)); err != nil {
		return fleet.Lifecycle{}, err
	}
	var l fleet.Lifecycle
	for _, file := range []File{base, extra} {
		if err := cmp.Or(
			addAll(&l, "releases", file.Releases),
			addAll(&l, "removedApis", file.RemovedAPIs),
			addAll(&l, "removedFlags", file.RemovedFlags),
			addAll(&l, "clusterApiReleases", file.ClusterAPI),
			addAll(&l, "eksAnywhereReleases", file.Anywhere),
		); err != nil {
			return fleet.Lifecycle{}, err
		}
	}
	return l, nil
}

func addAll[E interface{ addTo(*fleet.Lifecycle) error }](l *fleet.Lifecycle, key string, entries []E) error {
	for i, e := range entries {
		if err := e.addTo(l); err != nil {
			return fault.Errorf(fault.Invalid, "entry %d of %s: %v", i+1, key, err)
		}
	}
	return nil
}

func (r Release) addTo(l *fleet.Lifecycle) error {
	v, badVersion := parseMinor("version", r.Version)
	end, badEnd := parseDay("endOfSupport", r.EndOfSupport)
	l.Releases = withRelease(l.Releases, fleet.Release{Series: v.Series(), End: end})
	return cmp.Or(badVersion, badEnd)
}

func withRelease(releases []fleet.Release, r fleet.Release) []fleet.Release {
	return append(slices.DeleteFunc(releases, func(old fleet.Release) bool { return old.Series == r.Series }), r)
}

var (
	apiVersionPattern = regexp.MustCompile(`^(?:([a-z0-9][a-z0-9.-]*)/)?(v\d[a-z0-9]*)$`)
	resourcePattern   = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)
)

func (r RemovedAPI) addTo(l *fleet.Lifecycle) error {
	in, err := parseMinor("removedIn", r.RemovedIn)
	api := apiVersionPattern.FindStringSubmatch(r.APIVersion)
	switch {
	case err != nil:
		return err
	case api == nil:
		return fmt.Errorf("apiVersion is %q, and must be a group and version such as batch/v1beta1", r.APIVersion)
	case r.Successor != "" && !apiVersionPattern.MatchString(r.Successor):
		return fmt.Errorf("successor is %q, and must be a group and version such as batch/v1, or be left out", r.Successor)
	case r.Successor == r.APIVersion:
		return fmt.Errorf("%s cannot be its own successor", r.APIVersion)
	case len(r.Resources) == 0:
		return fmt.Errorf("resources must name what %s loses, as in [cronjobs]", r.APIVersion)
	}
	group, version := api[1], api[2]
	for _, resource := range r.Resources {
		if !resourcePattern.MatchString(resource) {
			return fmt.Errorf("the resource %q must be plural and in lower case, as in cronjobs", resource)
		}
		l.Removals = slices.DeleteFunc(l.Removals, func(old fleet.Removal) bool {
			return old.Group == group && old.Version == version && old.Resource == resource
		})
		l.Removals = append(l.Removals, fleet.Removal{In: in, Group: group, Version: version, Resource: resource, Successor: r.Successor})
	}
	return nil
}

func parseMinor(field, text string) (fleet.Version, error) {
	v, minorOnly, err := fleet.ParseTarget(text)
	if err != nil || !minorOnly {
		return v, fmt.Errorf("%s is %q, and must be a minor version such as 1.34", field, text)
	}
	return v, nil
}

func parseDay(field, text string) (time.Time, error) {
	day, err := time.Parse(time.DateOnly, strings.TrimSpace(text))
	if err != nil {
		return day, fmt.Errorf("%s is %q, and must be a date such as 2026-10-27", field, text)
	}
	return day, nil
}

// ClusterAPIRelease is the range of workload cluster minors that Cluster API supports, starting with Version.
type ClusterAPIRelease struct {
	Version string `yaml:"version"` // as in v1.12.1
	Oldest  string `yaml:"oldest"`
	Newest  string `yaml:"newest"`
}

func (r ClusterAPIRelease) addTo(l *fleet.Lifecycle) error {
	since, _, err := fleet.ParseTarget(r.Version)
	if err != nil {
		return fmt.Errorf("version is %q, and must be a version of Cluster API such as v1.12.1", r.Version)
	}
	oldest, badOldest := parseMinor("oldest", r.Oldest)
	newest, badNewest := parseMinor("newest", r.Newest)
	if err := cmp.Or(badOldest, badNewest); err != nil {
		return err
	}
	if oldest.Compare(newest) > 0 {
		return fmt.Errorf("oldest is %s, which is after newest", r.Oldest)
	}
	l.ClusterAPI = slices.DeleteFunc(l.ClusterAPI, func(old fleet.ClusterAPIRelease) bool { return old.Since == since })
	l.ClusterAPI = append(l.ClusterAPI, fleet.ClusterAPIRelease{Since: since, Oldest: oldest, Newest: newest})
	slices.SortFunc(l.ClusterAPI, func(a, b fleet.ClusterAPIRelease) int { return a.Since.Compare(b.Since) })
	return nil
}

// anywhere is the kind of cluster that eksAnywhereReleases applies to.
const anywhere fleet.Kind = "eks-anywhere"

// AnywhereRelease is how long EKS Anywhere supports a minor.
type AnywhereRelease struct {
	Version  string `yaml:"version"`
	Standard string `yaml:"endOfStandardSupport"`
	Extended string `yaml:"endOfExtendedSupport"` // empty if there is none
}

func (r AnywhereRelease) addTo(l *fleet.Lifecycle) error {
	v, badVersion := parseMinor("version", r.Version)
	end, badEnd := parseDay("endOfStandardSupport", r.Standard)
	release, err := fleet.Release{Series: v.Series(), End: end}, cmp.Or(badVersion, badEnd)
	if err == nil && r.Extended != "" {
		release.ExtendedEnd, err = parseDay("endOfExtendedSupport", r.Extended)
	}
	l.ByKind = map[fleet.Kind]fleet.Releases{anywhere: withRelease(l.ByKind[anywhere], release)}
	return err
}

// RemovedFlags lists flags and feature gates that a component no longer accepts.
type RemovedFlags struct {
	RemovedIn    string   `yaml:"removedIn"`
	Component    string   `yaml:"component"` // empty for the feature gates of Kubernetes
	Flags        []string `yaml:"flags"`
	FeatureGates []string `yaml:"featureGates"`
	Only         string   `yaml:"only"`   // if set, only this value is refused
	DropIf       string   `yaml:"dropIf"` // the value with which a plan may drop it, or "*"
}

var (
	flagPattern = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)
	gatePattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*$`)
)

func (r RemovedFlags) addTo(l *fleet.Lifecycle) error {
	in, err := parseMinor("removedIn", r.RemovedIn)
	component := fleet.Component(strings.ToLower(strings.TrimSpace(r.Component)))
	switch {
	case err != nil:
		return err
	case len(r.Flags)+len(r.FeatureGates) == 0:
		return errors.New("flags or featureGates must name what is removed, as in flags: [cloud-provider]")
	case (component != "" || len(r.Flags) > 0) && !slices.Contains(fleet.Components, component):
		return fmt.Errorf("component is %q, and must be one of %v", r.Component, fleet.Components)
	}
	add := func(name string, gate bool) {
		f := fleet.RemovedFlag{In: in, Component: component, Name: name, Gate: gate, Only: strings.TrimSpace(r.Only), DropIf: strings.TrimSpace(r.DropIf)}
		l.Flags = append(slices.DeleteFunc(l.Flags, func(old fleet.RemovedFlag) bool {
			return old.Component == f.Component && old.Name == f.Name && old.Only == f.Only
		}), f)
	}
	for _, typed := range r.Flags {
		name := strings.TrimLeft(strings.TrimSpace(typed), "-")
		if !flagPattern.MatchString(name) {
			return fmt.Errorf("the flag %q must be a name without a value, as in cloud-provider", typed)
		}
		add(name, false)
	}
	for _, typed := range r.FeatureGates {
		name := strings.TrimSpace(typed)
		if !gatePattern.MatchString(name) {
			return fmt.Errorf("the feature gate %q must be a name without a value, as in KMSv2", typed)
		}
		add(name, true)
	}
	return nil
}
