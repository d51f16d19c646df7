package awssim

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/version"

	"slipway/internal/sandbox/sim"
)

// EKSVersion is a Kubernetes version that EKS knows. Its dates decide its status.
type EKSVersion struct {
	Version                      string
	EndOfStandard, EndOfExtended time.Time
}

// AddonVersion is one version of an add-on.
type AddonVersion struct {
	Version    string
	Kubernetes []string // the versions that it supports
	DefaultFor []string // the Kubernetes versions for which it is the default

	Settings []string // the keys that its configuration may have; nil means any

	RequiresConfiguration, RequiresIAM bool
}

var eksPatches = map[string]int{"1.30": 14, "1.31": 13, "1.32": 9, "1.33": 5, "1.34": 1}

// EKSBuild returns what the API server and the kubelets of a version such as "1.33" report.
func EKSBuild(minor string) string {
	return fmt.Sprintf("v%s.%d-eks-113cf36", minor, eksPatches[minor])
}

func minorOf(v string) int { return int(version.MustParseGeneric(v).Minor()) }

func newEKSVersions() (all []EKSVersion) {
	for i, days := range []int{-200, -80, 45, 300, 420, 540} {
		end := time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, days)
		all = append(all, EKSVersion{fmt.Sprint("1.", 30+i), end, end.AddDate(1, 0, 0)})
	}
	return all
}

// newAddonVersions returns the default catalogue, unsorted on purpose. Each default version also supports the next Kubernetes minor.
func newAddonVersions() map[string][]AddonVersion {
	v := func(name string, from, to int, defaultFor ...string) AddonVersion {
		av := AddonVersion{Version: name, DefaultFor: defaultFor}
		for minor := from; minor <= to; minor++ {
			av.Kubernetes = append(av.Kubernetes, fmt.Sprint("1.", minor))
		}
		return av
	}
	return map[string][]AddonVersion{
		addonCNI: {
			v("v1.19.2-eksbuild.1", 31, 34, "1.33"), v("v1.21.1-eksbuild.1", 33, 35, "1.34"), v("v1.16.4-eksbuild.2", 30, 31, "1.30"),
			v("v1.20.4-eksbuild.9", 32, 35), v("v1.20.4-eksbuild.10", 32, 35), v("v1.22.0-eksbuild.1", 34, 35, "1.35"),
			v("v1.17.1-eksbuild.1", 30, 32, "1.31"), v("v1.20.1-eksbuild.3", 32, 35), v("v1.18.6-eksbuild.1", 30, 33, "1.32"),
		},
		addonDNS: {
			v("v1.11.4-eksbuild.2", 31, 33, "1.32"), v("v1.12.3-eksbuild.9", 33, 35), v("v1.12.3-eksbuild.10", 33, 35, "1.34"),
			v("v1.11.1-eksbuild.9", 30, 31, "1.30"), v("v1.13.1-eksbuild.1", 35, 35, "1.35"), v("v1.12.1-eksbuild.2", 32, 34, "1.33"),
			v("v1.11.3-eksbuild.1", 30, 32, "1.31"),
		},
		addonProxy: {
			v("v1.32.6-eksbuild.12", 32, 34, "1.32"), v("v1.34.0-eksbuild.2", 34, 35, "1.34"), v("v1.30.14-eksbuild.8", 30, 32, "1.30"),
			v("v1.35.0-eksbuild.2", 35, 35, "1.35"), v("v1.33.3-eksbuild.4", 33, 35, "1.33"), v("v1.34.1-eksbuild.2", 34, 35),
			v("v1.31.10-eksbuild.12", 31, 33, "1.31"),
		},
		addonEBS: {
			v("v1.48.0-eksbuild.2", 30, 34, "1.32", "1.33"), v("v1.52.1-eksbuild.1", 32, 35, "1.34", "1.35"), v("v1.44.0-eksbuild.1", 30, 32, "1.30", "1.31"),
		},
	}
}

// SetEKSVersions replaces the Kubernetes versions that EKS knows.
func (a *AWS) SetEKSVersions(versions ...EKSVersion) {
	a.locked(func() { a.eksVersions = slices.Clone(versions) })
}

// SetAddonVersions replaces the catalogue of one add-on.
func (a *AWS) SetAddonVersions(addon string, versions ...AddonVersion) {
	a.locked(func() { a.addonVersions[addon] = slices.Clone(versions) })
}

const unsupported = "UNSUPPORTED"

func (v EKSVersion) status() string {
	switch {
	case time.Until(v.EndOfStandard) > 0:
		return "STANDARD_SUPPORT"
	case time.Until(v.EndOfExtended) > 0:
		return "EXTENDED_SUPPORT"
	default:
		return unsupported
	}
}

func (a *AWS) supportsVersion(kubernetes string) bool {
	return slices.ContainsFunc(a.eksVersions, func(v EKSVersion) bool { return v.Version == kubernetes && v.status() != unsupported })
}

// defaultAddon makes up a version where the catalogue has no default.
func (a *AWS) defaultAddon(addon, kubernetes string) string {
	for _, v := range a.addonVersions[addon] {
		if slices.Contains(v.DefaultFor, kubernetes) {
			return v.Version
		}
	}
	return "v1.0.0-eksbuild.1"
}

func (a *AWS) addonVersion(addon, version string) (AddonVersion, bool) {
	i := slices.IndexFunc(a.addonVersions[addon], func(v AddonVersion) bool { return v.Version == version })
	if i < 0 {
		return AddonVersion{}, false
	}
	return a.addonVersions[addon][i], true
}

// matchesFilter reports whether filter is empty or contains value.
func matchesFilter(filter []string, value string) bool {
	return len(filter) == 0 || slices.Contains(filter, value)
}

func describeClusterVersions(r awsRequest) reply {
	type described struct {
		Version       string  `json:"clusterVersion"`
		Type          string  `json:"clusterType"`
		Status        string  `json:"versionStatus"`
		EndOfStandard float64 `json:"endOfStandardSupportDate"`
		EndOfExtended float64 `json:"endOfExtendedSupportDate"`
	}
	var all []described
	query := r.URL.Query()
	everything := query.Get("includeAll") == "true" || query.Has("clusterVersions") || query.Has("versionStatus")
	for _, v := range slices.Backward(r.region.aws.eksVersions) {
		if matchesFilter(query["clusterVersions"], v.Version) && matchesFilter(query["versionStatus"], v.status()) && (everything || v.status() != unsupported) {
			all = append(all, described{v.Version, "eks", v.status(), epochSeconds(v.EndOfStandard), epochSeconds(v.EndOfExtended)})
		}
	}
	return eksPage(r.region.aws, "clusterVersions", all, query.Get("nextToken"))
}

func describeAddonVersions(r awsRequest) reply {
	type compatibility struct {
		Kubernetes string `json:"clusterVersion"`
		Default    bool   `json:"defaultVersion"`
	}
	type release struct {
		Version         string          `json:"addonVersion"`
		Compatibilities []compatibility `json:"compatibilities"`
		Configuration   bool            `json:"requiresConfiguration"`
		IAM             bool            `json:"requiresIamPermissions"`
	}
	type addon struct {
		Name     string    `json:"addonName"`
		Versions []release `json:"addonVersions"`
	}
	var all []addon
	query, catalogue := r.URL.Query(), r.region.aws.addonVersions
	for _, name := range slices.Sorted(maps.Keys(catalogue)) {
		found := addon{Name: name}
		for _, v := range catalogue[name] {
			rel := release{Version: v.Version, Configuration: v.RequiresConfiguration, IAM: v.RequiresIAM}
			for _, kubernetes := range v.Kubernetes {
				if matchesFilter(query["kubernetesVersion"], kubernetes) {
					rel.Compatibilities = append(rel.Compatibilities, compatibility{kubernetes, slices.Contains(v.DefaultFor, kubernetes)})
				}
			}
			if rel.Compatibilities != nil {
				found.Versions = append(found.Versions, rel)
			}
		}
		if found.Versions != nil && matchesFilter(query["addonName"], name) {
			all = append(all, found)
		}
	}
	return eksPage(r.region.aws, "addons", all, query.Get("nextToken"))
}

// describeAddonConfiguration gives a schema of the shape that vpc-cni's has: draft 6, with its root among the definitions.
func describeAddonConfiguration(r awsRequest) reply {
	v, known := r.region.aws.addonVersion(r.query("addonName"), r.query("addonVersion"))
	if !known {
		return eksErrorReply(eksInvalid("Addon version specified is not supported"))
	}
	properties := map[string]struct{}{}
	for _, setting := range v.Settings {
		properties[setting] = struct{}{}
	}
	schema := fmt.Sprintf(`{"$ref": "#/definitions/Root", "$schema": "http://json-schema.org/draft-06/schema#",
		"definitions": {"Root": {"type": "object", "additionalProperties": %t, "properties": %s}}}`, v.Settings == nil, sim.Encode(properties))
	return jsonReply(map[string]string{"addonName": r.query("addonName"), "addonVersion": v.Version, "configurationSchema": schema})
}
