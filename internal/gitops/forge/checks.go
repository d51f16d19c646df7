package forge

import (
	"errors"
	"slices"

	"slipway/internal/fleet"
)

const maxPages = 20 // of a list of checks or reviews

var errTooManyPages = errors.New("too many pages")

// eachPage reads pages, counted from one, while there are more.
func eachPage(read func(page int) (more bool, err error)) error {
	for page := 1; page <= maxPages; page++ {
		if more, err := read(page); err != nil || !more {
			return err
		}
	}
	return errTooManyPages
}

// commitStatus reads the state of a commit status on GitHub or Gitea.
func commitStatus(state string) fleet.ChecksState {
	switch state {
	case "success", "skipped":
		return fleet.ChecksPassed
	case "pending":
		return fleet.ChecksPending
	default:
		return fleet.ChecksFailing
	}
}

// addCheck counts one check in. A failure outweighs one that is pending, which outweighs a pass.
func (p *pull) addCheck(name string, state fleet.ChecksState) {
	if state == fleet.ChecksFailing {
		p.Failing = append(p.Failing, name)
	}
	rank := []fleet.ChecksState{fleet.ChecksPassed, fleet.ChecksPending, fleet.ChecksFailing}
	if slices.Index(rank, state) > slices.Index(rank, p.Checks) {
		p.Checks = state
	}
}

// missChecks records that some checks could not be read, so the rest prove no pass.
func (p *pull) missChecks(why string) {
	p.Blocked = why
	if p.Checks == fleet.ChecksPassed {
		p.Checks = ""
	}
}
