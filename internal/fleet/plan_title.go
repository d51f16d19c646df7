package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"slipway/internal/display"
)

// Title names a plan by what it changes.
func (p Plan) Title() string {
	if p.movesVersion() && p.Reverts == "" {
		return p.change()
	}
	return display.Capitalize(strings.TrimPrefix(p.change(), "a "))
}

func (p Plan) movesVersion() bool { return !MatchesTarget(p.From, p.To) }

// change is the title for the middle of a sentence.
func (p Plan) change() string {
	switch images := p.newImages(); {
	case p.Reverts != "":
		return "a revert to " + p.result()
	case p.movesVersion():
		return p.From + " → " + p.To
	case len(images) == 0:
		return "a roll at " + p.To
	case len(images) == 1:
		return "a patch to " + images[0]
	}
	return fmt.Sprintf("new images for %d groups", len(p.ImageChanges))
}

// result says what the cluster runs after the plan.
func (p Plan) result() string {
	if p.movesVersion() {
		return p.To
	}
	return cmp.Or(display.ListNames(p.newImages()), p.To)
}

func (p Plan) newImages() []string {
	images := display.Strings(p.ImageChanges, func(c ImageChange) string { return display.Sanitize(c.To.String()) })
	slices.Sort(images)
	return slices.Compact(images)
}
