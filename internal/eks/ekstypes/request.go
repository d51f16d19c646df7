package ekstypes

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/input"
)

// The request fields. Each takes the name of a node group or an add-on after a dot.
const (
	LaunchTemplateField = "launchTemplate"
	ReleaseVersionField = "releaseVersion"
	ForceField          = "force"
	AddonVersionField   = "addonVersion"
)

// KeepAddon leaves an add-on at the version that it has.
const KeepAddon = "keep"

// Options are the request fields that apply only to EKS clusters.
type Options struct {
	LaunchTemplates map[string]string // the new version of the launch template of each group that has a custom AMI
	ReleaseVersions map[string]string // the new AMI release of each group that has one of Amazon's AMIs
	Force           []string          // the groups whose pods are terminated even if a PodDisruptionBudget blocks the eviction
	AddonVersions   map[string]string // a version or KeepAddon by the add-on's name, both in lower case
}

// Fields returns the options as the fields of a request.
func (o Options) Fields() map[string]string {
	fields := map[string]string{}
	for group, version := range o.LaunchTemplates {
		fields[LaunchTemplateField+"."+group] = version
	}
	for group, release := range o.ReleaseVersions {
		fields[ReleaseVersionField+"."+group] = release
	}
	for _, group := range o.Force {
		if strings.TrimSpace(group) != "" {
			fields[ForceField+"."+group] = "on"
		}
	}
	for addon, version := range o.AddonVersions {
		fields[AddonVersionField+"."+addon] = version
	}
	return fields
}

var releaseVersion = regexp.MustCompile(`^\d[\d.]{1,20}-[0-9a-f.]{1,20}$`)

// ParseOptions reads the fields of a request. The plan checks that the groups, the add-ons and their versions exist.
func ParseOptions(fields map[string]string) (Options, error) {
	o := Options{LaunchTemplates: map[string]string{}, ReleaseVersions: map[string]string{}, AddonVersions: map[string]string{}}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		field, name, _ := strings.Cut(key, ".")
		name, value := strings.TrimSpace(name), input.Keyword(fields[key])
		switch field {
		case ForceField:
			if value != "on" && value != "true" {
				return o, fault.Errorf(fault.Invalid, "%s is %q: give true to force that group, or leave it out", display.Sanitize(key), display.Sanitize(value))
			}
			o.Force = append(o.Force, name)
		case LaunchTemplateField: // numbers only, since $Latest can change after the approval
			n, err := strconv.ParseUint(strings.TrimPrefix(value, "v"), 10, 31)
			if err != nil || n == 0 {
				return o, fault.Errorf(fault.Invalid, "the launch template version %q of %s is not a number such as 7", display.Sanitize(fields[key]), display.Sanitize(name))
			}
			o.LaunchTemplates[name] = strconv.FormatUint(n, 10)
		case ReleaseVersionField: // never "latest", which can change after the approval
			if value = strings.TrimPrefix(value, "v"); !releaseVersion.MatchString(value) {
				return o, fault.Errorf(fault.Invalid, "the release %q of %s is not one such as 1.34.1-20251103", display.Sanitize(fields[key]), display.Sanitize(name))
			}
			o.ReleaseVersions[name] = value
		case AddonVersionField:
			name = input.Keyword(name)
			if earlier, twice := o.AddonVersions[name]; twice && earlier != value {
				return o, fault.Errorf(fault.Invalid, "the request names two versions of the add-on %q", display.Sanitize(name))
			}
			o.AddonVersions[name] = value
		}
	}
	return o, nil
}
