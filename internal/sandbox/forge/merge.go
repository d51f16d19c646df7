package forgesim

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"

	"slipway/internal/sandbox/sim"
)

// mergeTrees makes Git's three-way merge of two commits, without following renames.
func (o objects) mergeTrees(ours, theirs *commit) (tree string, clean bool) {
	base := o.mergeBase(ours, theirs)
	if base == nil {
		return "", false
	}
	before, merged, after := o.files(base.tree), o.files(ours.tree), o.files(theirs.tree)
	for _, path := range changedPaths(before, after) {
		switch was, our, their := before[path], merged[path], after[path]; {
		case our == was || our == their:
			merged[path] = their
		case was == entry{} || our == entry{} || their == entry{}:
			return "", false
		default:
			text, clean := mergeLines(o.lines(was), o.lines(our), o.lines(their))
			if !clean {
				return "", false
			}
			merged[path] = entry{our.mode, o.putBlob([]byte(text))}
		}
	}
	maps.DeleteFunc(merged, func(_ string, e entry) bool { return e == entry{} })
	return o.putTree(merged), true
}

func changedPaths(before, after listing) []string {
	all := maps.Clone(before)
	maps.Copy(all, after)
	return sim.Filter(all.paths(), func(path string) bool { return before[path] != after[path] })
}

func (o objects) lines(e entry) []string { return slices.Collect(strings.Lines(string(o.blobs[e.id]))) }

// hunk replaces the base's lines from start up to end.
type hunk struct {
	start, end int
	text       string
}

func hunks(base, changed []string) (all []hunk) {
	for _, op := range difflib.NewMatcherWithJunk(base, changed, false, nil).GetOpCodes() {
		if op.Tag != 'e' {
			all = append(all, hunk{op.I1, op.I2, strings.Join(changed[op.J1:op.J2], "")})
		}
	}
	return all
}

// mergeLines finds a conflict where two different changes overlap or touch, as Git does.
func mergeLines(base, ours, theirs []string) (text string, clean bool) {
	all := append(hunks(base, ours), hunks(base, theirs)...)
	slices.SortFunc(all, func(a, b hunk) int { return cmp.Compare(a.start, b.start) })
	var merged []string
	next := 0
	for i, h := range slices.Compact(all) {
		if i > 0 && h.start <= next {
			return "", false
		}
		merged, next = append(append(merged, base[next:h.start]...), h.text), h.end
	}
	return strings.Join(append(merged, base[next:]...), ""), true
}

// diff returns the unified diff between two commits.
func (o objects) diff(from, to *commit) string {
	before, after := o.files(from.tree), o.files(to.tree)
	return strings.Join(sim.Map(changedPaths(before, after), func(path string) string {
		return sim.Must(difflib.GetUnifiedDiffString(difflib.UnifiedDiff{
			A: o.lines(before[path]), B: o.lines(after[path]), FromFile: "a/" + path, ToFile: "b/" + path, Context: 3,
		}))
	}), "\n")
}
