// Package lifecycle knows when each Kubernetes minor's support ends, and which APIs it removes.
// The facts are in lifecycle.yaml, and the config file can add to them.
package lifecycle

import (
	_ "embed" // for the data file
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"slipway/internal/fleet"
)

//go:embed lifecycle.yaml
var builtIn []byte

// File is the shape of the data file, and of its extension in the config.
// Versions are text, so that an unquoted 1.30 is not read as 1.3.
type File struct {
	Releases    []Release    `yaml:"releases"`
	RemovedAPIs []RemovedAPI `yaml:"removedApis"`
}

// Release is a minor version's end of support.
type Release struct {
	Version      string `yaml:"version"`      // as in 1.34 or v1.34
	EndOfSupport string `yaml:"endOfSupport"` // as in 2026-10-27
}

// RemovedAPI is resources of one API version that a minor no longer serves.
type RemovedAPI struct {
	RemovedIn  string   `yaml:"removedIn"`
	APIVersion string   `yaml:"apiVersion"`
	Resources  []string `yaml:"resources"` // plural and in lower case, as in RBAC
	Successor  string   `yaml:"successor"` // empty if there is none
}

// Load returns the built-in facts with the extra ones. An extra entry replaces
// the built-in one for the same minor, or for the same resource of an API version.
func Load(extra File) (fleet.Lifecycle, error) {
	var base File
	if err := yaml.Unmarshal(builtIn, &base); err != nil {
		return fleet.Lifecycle{}, err
	}
	var l fleet.Lifecycle
	for _, file := range []File{base, extra} {
		for i, entry := range file.Releases {
			if err := entry.addTo(&l); err != nil {
				return fleet.Lifecycle{}, fleet.Errorf(fleet.Invalid, "entry %d of releases: %v", i+1, err)
			}
		}
		for i, entry := range file.RemovedAPIs {
			if err := entry.addTo(&l); err != nil {
				return fleet.Lifecycle{}, fleet.Errorf(fleet.Invalid, "entry %d of removedApis: %v", i+1, err)
			}
		}
	}
	return l, nil
}

func (r Release) addTo(l *fleet.Lifecycle) error {
	v, err := parseMinor("version", r.Version)
	if err != nil {
		return err
	}
	end, err := time.Parse(time.DateOnly, strings.TrimSpace(r.EndOfSupport))
	if err != nil {
		return fmt.Errorf("endOfSupport is %q, and must be a date such as 2026-10-27", r.EndOfSupport)
	}
	l.Releases = slices.DeleteFunc(l.Releases, func(old fleet.Release) bool { return old.Series == v.Series() })
	l.Releases = append(l.Releases, fleet.Release{Series: v.Series(), End: end})
	return nil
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
