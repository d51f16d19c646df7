package addons

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"slipway/internal/display"
	"slipway/internal/fleet"
)

// Release is one row of an add-on's table.
type Release struct {
	Version   string `yaml:"version"`   // a series, one release, or a range of either
	Tag       string `yaml:"tag"`       // the series of the image's tag, if that is not the add-on's own version
	Supported string `yaml:"supported"` // as in 1.30-1.34, 1.30+ or 1.30
	Tested    string `yaml:"tested"`
}

func (r Release) read() (run fleet.AddonRelease, err error) {
	if run.First, run.Last, err = parseVersions(r.Version); err != nil {
		return run, fmt.Errorf("version: %w", err)
	}
	err = cmp.Or(
		set(&run.Tag, "tag", r.Tag, parseSeries),
		set(&run.Supported, "supported", r.Supported, parseMinors),
		set(&run.Tested, "tested", r.Tested, parseMinors),
	)
	if err == nil && !run.Supported.Stated() && !run.Tested.Stated() {
		err = errors.New("supported: give it or tested, such as 1.30-1.34")
	}
	return run, err
}

// addReleases returns runs that do not overlap, oldest first. A row wins over the known runs, and over a row that contains it.
func addReleases(known []fleet.AddonRelease, rows []Release) ([]fleet.AddonRelease, error) {
	var added []fleet.AddonRelease
	for i, row := range rows {
		run, err := row.read()
		if err != nil {
			return nil, fmt.Errorf("releases[%d].%w", i, err)
		}
		if j := slices.IndexFunc(added, func(other fleet.AddonRelease) bool {
			return overlap(run, other) && contains(run, other) == contains(other, run)
		}); j >= 0 {
			return nil, fmt.Errorf("releases[%d].version: it overlaps releases[%d], and neither is the narrower", i, j)
		}
		if others := slices.Concat(known, added); len(others) > 0 && (others[0].Tag == "") != (run.Tag == "") {
			return nil, fmt.Errorf("releases[%d].tag: either every release of an add-on has one, or none does", i)
		}
		added = append(added, run)
	}
	slices.SortFunc(added, func(a, b fleet.AddonRelease) int { return cmp.Or(a.First.Compare(b.First), b.Last.Compare(a.Last)) })
	for _, run := range added {
		known = append(without(known, run), run)
	}
	return slices.SortedFunc(slices.Values(known), func(a, b fleet.AddonRelease) int { return a.First.Compare(b.First) }), nil
}

func overlap(a, b fleet.AddonRelease) bool {
	return a.First.Compare(b.Last) <= 0 && b.First.Compare(a.Last) <= 0
}

func contains(outer, inner fleet.AddonRelease) bool {
	return outer.First.Compare(inner.First) <= 0 && inner.Last.Compare(outer.Last) <= 0
}

// without returns what is left of the runs when the versions of another are cut out.
func without(runs []fleet.AddonRelease, cut fleet.AddonRelease) (left []fleet.AddonRelease) {
	for _, run := range runs {
		if !overlap(run, cut) {
			left = append(left, run)
			continue
		}
		if before := run; run.First.Compare(cut.First) < 0 {
			before.Last = step(cut.First, -1)
			left = append(left, before)
		}
		if after := run; cut.Last.Compare(run.Last) < 0 {
			after.First = step(cut.Last, +1)
			left = append(left, after)
		}
	}
	return left
}

// step counts versions as numbers of three digits, each of which goes up to AnyPatch.
func step(v fleet.Version, by int64) fleet.Version {
	const base = fleet.AnyPatch + 1
	n := (int64(v.Major)*base+int64(v.Minor))*base + int64(v.Patch) + by
	return fleet.Version{Major: int(n / base / base), Minor: int(n / base % base), Patch: int(n % base)}
}

var dashes = strings.NewReplacer("–", "-", "—", "-", "→", "-", " to ", "-")

// ends splits a range as projects' tables write it. A single value is both ends.
func ends(typed string) (first, last string) {
	first, last, isRange := strings.Cut(dashes.Replace(typed), "-")
	if !isRange {
		return first, first
	}
	return first, last
}

// parseNumbers reads a release or a series, which may be written as 1.12.x.
func parseNumbers(typed string) (v fleet.Version, isSeries, ok bool) {
	v, isSeries, err := fleet.ParseTarget(strings.TrimSuffix(strings.ToLower(strings.TrimSpace(typed)), ".x"))
	return v, isSeries, err == nil && v.Suffix == ""
}

func parseVersions(typed string) (first, last fleet.Version, err error) {
	from, to := ends(typed)
	first, _, firstOK := parseNumbers(from)
	last, isSeries, lastOK := parseNumbers(to)
	if isSeries {
		last.Patch = fleet.AnyPatch
	}
	if !firstOK || !lastOK || first.Compare(last) > 0 {
		err = fmt.Errorf("it must be a series such as 1.12, a release such as 1.12.3, or a rising range such as 1.12-1.14, not %q", display.Sanitize(typed))
	}
	return first, last, err
}

func parseSeries(typed string) (string, error) {
	if v, isSeries, ok := parseNumbers(typed); ok && isSeries {
		return v.Series(), nil
	}
	return "", fmt.Errorf("it must be a series such as 1.4, not %q", display.Sanitize(typed))
}

func parseMinor(typed string) (int, error) {
	if v, isSeries, ok := parseNumbers(typed); ok && isSeries && v.Major == 1 && v.Minor > 0 {
		return v.Minor, nil
	}
	return 0, fmt.Errorf("it must be a minor of Kubernetes such as 1.34, not %q", display.Sanitize(typed))
}

func parseMinors(typed string) (fleet.MinorRange, error) {
	closed, isOpen := strings.CutSuffix(typed, "+")
	from, to := ends(closed)
	oldest, badOldest := parseMinor(from)
	newest, badNewest := parseMinor(to)
	switch {
	case badOldest != nil, badNewest != nil, oldest > newest:
		return fleet.MinorRange{}, fmt.Errorf("it must be minors of Kubernetes such as 1.30-1.34, 1.30+ or 1.30, not %q", display.Sanitize(typed))
	case isOpen:
		newest = 0
	}
	return fleet.MinorRange{Oldest: oldest, Newest: newest}, nil
}
