package addons

import (
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/input"
)

// reference is an image without its registry and digest.
type reference struct{ repository, tag string }

// parseReference accepts any text. A strict parser would hide an add-on over a flaw in a part that is not needed.
func parseReference(image string) reference {
	name, _, _ := strings.Cut(strings.TrimSpace(image), "@")
	if first, rest, ok := strings.Cut(name, "/"); ok && (strings.ContainsAny(first, ".:") || first == "localhost") {
		name = rest
	}
	repository, tag, _ := strings.Cut(name, ":")
	return reference{repository, tag}
}

var repositoryPattern = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]*(/[a-z0-9][a-z0-9._-]*)*$`)

// parseRepository reads one of an entry's images. It drops the registry, so that the entry matches in a mirror too.
func parseRepository(typed string) (string, error) {
	image := parseReference(input.Keyword(typed))
	if image.tag != "" || strings.Contains(typed, "@") || len(image.repository) > 255 || !repositoryPattern.MatchString(image.repository) {
		return "", fmt.Errorf("it must be an image with no tag or digest, such as platform/billing-operator, not %q", display.Sanitize(typed))
	}
	return image.repository, nil
}

// mirrorPrefix is what a mirror with no folders puts before an image's path: a word of its own, or the source registry.
// Any other prefix makes it another image, as with hardened-cluster-autoscaler, which scales DNS.
var mirrorPrefix = regexp.MustCompile(`(^|(^|[-.])(mirror|mirrored|dockerhub|quay|gcr|ghcr|io|com|ecr[-.]aws)-)$`)

// is reports whether the image is the given repository, in its own registry or in a mirror.
func (r reference) is(repository string) bool {
	if r.repository == repository || strings.HasSuffix(r.repository, "/"+repository) {
		return true
	}
	prefix, flattened := strings.CutSuffix(path.Base(r.repository), strings.ReplaceAll(repository, "/", "-"))
	return flattened && mirrorPrefix.MatchString(prefix)
}

// identify returns the add-on that has the longest repository that matches.
// Some mirrors keep only a last element such as "pilot", which says too little unless the workload is named after the add-on.
func identify(catalog fleet.AddonCatalog, image reference, workload string) (addon fleet.Addon, found bool) {
	longest := 0
	image.repository = strings.TrimSuffix(image.repository, "-fips")
	for _, a := range catalog {
		for _, repository := range a.Images {
			if len(repository) > longest && image.is(repository) {
				addon, longest = a, len(repository)
			} else if longest == 0 && path.Base(image.repository) == path.Base(repository) && strings.Contains(workload, a.Name) {
				addon = a
			}
		}
	}
	return addon, addon.Name != ""
}

// tagPattern drops what builders put around a version. Old builds of RKE2's ingress-nginx start with "nginx-".
var tagPattern = regexp.MustCompile(`^(?:nginx-)?[vV]?(\d+\.\d+(?:\.\d+)?)(?:[-_].*)?$`)

// versionOf returns the add-on's version as in "1.12.3" or "1.12", or "" if the tag names none.
func versionOf(a fleet.Addon, tag string) string {
	match := tagPattern.FindStringSubmatch(tag)
	if match == nil {
		return ""
	}
	v, isSeries, ok := parseNumbers(match[1])
	if !ok {
		return ""
	}
	if slices.ContainsFunc(a.Releases, func(r fleet.AddonRelease) bool { return r.Tag != "" }) {
		if i := slices.IndexFunc(a.Releases, func(r fleet.AddonRelease) bool { return r.Tag == v.Series() }); i >= 0 {
			return a.Releases[i].Name()
		}
		return ""
	}
	version := v.String()[1:]
	if isSeries {
		version = v.Series()[1:]
	}
	if _, listed := a.Release(version); v.Major >= 2000 && !listed { // a date, unless the add-on is versioned by dates
		return ""
	}
	return version
}
