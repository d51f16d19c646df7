package forgesim

import (
	"slices"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/sandbox/sim"
)

type check struct {
	name     string
	state    fleet.ChecksState
	from     time.Time // it is pending until then
	external bool      // a commit status, and not a check run or a job
}

func (c check) now() fleet.ChecksState {
	if time.Now().Before(c.from) {
		return fleet.ChecksPending
	}
	return c.state
}

// SetCheck reports on a pull request's last commit: as a check run on GitHub, and as a job of its pipeline on GitLab.
func (f *Forge) SetCheck(number int64, name string, state fleet.ChecksState) {
	f.withPull(number, func(p *pull) { f.report(p.head, check{name: name, state: state}) })
}

// SetStatus is SetCheck for a commit status, which is how an outside CI service reports.
func (f *Forge) SetStatus(number int64, name string, state fleet.ChecksState) {
	f.withPull(number, func(p *pull) { f.report(p.head, check{name: name, state: state, external: true}) })
}

func (f *Forge) report(c *commit, latest check) {
	f.checks[c] = append(sim.Filter(f.checks[c], func(old check) bool { return old.name != latest.name }), latest)
}

func (f *Forge) checksOf(c *commit, external bool) []check {
	return sim.Filter(f.checks[c], func(each check) bool { return each.external == external })
}

// summary returns the worst state, or the zero value if there is no check.
func summary(checks []check) fleet.ChecksState {
	for _, state := range []fleet.ChecksState{fleet.ChecksFailing, fleet.ChecksPending, fleet.ChecksPassed} {
		if slices.Contains(sim.Map(checks, check.now), state) {
			return state
		}
	}
	return ""
}

func (f *Forge) passes(c *commit, required []string) bool {
	if f.kind == fleet.GitLab && len(required) > 0 {
		return summary(f.checks[c]) == fleet.ChecksPassed
	}
	passed := sim.Filter(f.checks[c], func(each check) bool { return slices.Contains(required, each.name) && each.now() == fleet.ChecksPassed })
	return len(passed) == len(required)
}
