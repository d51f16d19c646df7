package fleet

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"slipway/internal/display"
	"slipway/internal/fault"
)

// Version is a Kubernetes version.
type Version struct {
	Major, Minor, Patch int
	// Suffix is a distribution's suffix, such as "-eks-1-28-40" or "+k3s1". It is
	// written back unchanged. Suffixes have no common order, so Compare ignores them.
	Suffix string
}

var versionPattern = regexp.MustCompile(`^[vV]?(\d{1,4})\.(\d{1,4})\.(\d{1,4})([-+][0-9A-Za-z.+-]{1,64})?$`)

// ParseVersion reads a full version, with or without its "v".
func ParseVersion(text string) (Version, error) {
	match := versionPattern.FindStringSubmatch(strings.TrimSpace(text))
	if match == nil {
		return Version{}, fault.Errorf(fault.Invalid, "%q is not a full Kubernetes version: give major, minor and patch, as in v1.34.1", display.Sanitize(text))
	}
	number := func(part string) int {
		n, _ := strconv.Atoi(part) // the pattern admits only short runs of digits
		return n
	}
	return Version{number(match[1]), number(match[2]), number(match[3]), match[4]}, nil
}

// MaxSkew is how many minors a kubelet may be behind its API server.
const MaxSkew = 3

// ParseTarget reads a version to upgrade to: a full one, or a minor alone, such as "1.34".
func ParseTarget(text string) (v Version, anyPatch bool, err error) {
	if v, err = ParseVersion(text); err == nil {
		return v, false, nil
	}
	if v, err := ParseVersion(strings.TrimSpace(text) + ".0"); err == nil && v.Suffix == "" {
		return v, true, nil
	}
	return v, false, err
}

// MatchesTarget reports whether the version in a spec is the target, or is of the minor that the target names.
func MatchesTarget(spec, target string) bool {
	v, err := ParseVersion(spec)
	return spec == target || err == nil && v.Series() == target
}

func (v Version) String() string {
	return fmt.Sprintf("v%d.%d.%d%s", v.Major, v.Minor, v.Patch, v.Suffix)
}

// Series returns the minor release that v belongs to, such as "v1.34".
func (v Version) Series() string {
	return fmt.Sprintf("v%d.%d", v.Major, v.Minor)
}

// Compare orders versions by their numbers alone.
func (v Version) Compare(w Version) int {
	return cmp.Or(cmp.Compare(v.Major, w.Major), cmp.Compare(v.Minor, w.Minor), cmp.Compare(v.Patch, w.Patch))
}

// SameRelease reports whether two spellings, such as a spec's and a kubelet's, name the same release.
func SameRelease(a, b string) bool {
	v, errA := ParseVersion(a)
	w, errB := ParseVersion(b)
	return errA == nil && errB == nil && v.Compare(w) == 0
}

// SameMinor reports whether two versions are of one minor release.
func SameMinor(a, b string) bool {
	v, errA := ParseVersion(a)
	w, errB := ParseVersion(b)
	return errA == nil && errB == nil && v.Series() == w.Series()
}

// CheckHop refuses to move the named object to an older version, or past a minor.
// Cluster API's webhooks accept downgrades, and any jump for workers.
func CheckHop(object string, from, to Version) error {
	switch {
	case cmp.Or(to.Compare(from), CompareBuilds(to.Suffix, from.Suffix)) < 0:
		return fault.Errorf(fault.Invalid, "%s is at %s, so %s would be a downgrade", object, from, to)
	case to.Major != from.Major || to.Minor > from.Minor+1:
		next := Version{Major: from.Major, Minor: from.Minor + 1}
		return fault.Errorf(fault.Invalid, "%s is at %s, so %s would skip a minor version: upgrade to %s first", object, from, to, next.Series())
	}
	return nil
}

var digits = regexp.MustCompile(`\d+`)

// CompareBuilds orders two suffixes of one release, where possible.
// Prereleases come first, and suffixes that differ only in their numbers are compared numerically.
func CompareBuilds(a, b string) int {
	if digits.ReplaceAllString(a, "0") != digits.ReplaceAllString(b, "0") {
		return cmp.Compare(prereleaseRank(a), prereleaseRank(b))
	}
	return slices.CompareFunc(digits.FindAllString(a, -1), digits.FindAllString(b, -1), func(x, y string) int {
		return cmp.Or(cmp.Compare(len(x), len(y)), strings.Compare(x, y))
	})
}

func prereleaseRank(suffix string) int {
	stages := []string{"-alpha", "-beta", "-rc", ""}
	return slices.IndexFunc(stages, func(stage string) bool { return strings.HasPrefix(strings.ToLower(suffix), stage) })
}

// Oldest returns the earliest of the versions, ignoring any that cannot be parsed.
func Oldest(versions ...string) (oldest string) {
	var earliest Version
	for _, text := range versions {
		if v, err := ParseVersion(text); err == nil && (oldest == "" || v.Compare(earliest) < 0) {
			oldest, earliest = text, v
		}
	}
	return oldest
}
