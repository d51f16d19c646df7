package lifecycle

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"slipway/internal/fleet"
)

// RemovedFlags is flags and feature gates that a component no longer starts with.
type RemovedFlags struct {
	RemovedIn    string   `yaml:"removedIn"`
	Component    string   `yaml:"component"` // empty for the feature gates of Kubernetes
	Flags        []string `yaml:"flags"`
	FeatureGates []string `yaml:"featureGates"`
	Only         string   `yaml:"only"`   // the one value that is refused; empty if all are
	DropIf       string   `yaml:"dropIf"` // the value with which a plan may drop it, or "*"
}

var (
	flagPattern = regexp.MustCompile(`^[a-z][a-z0-9-]*$`)
	gatePattern = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]*$`)
)

func (r RemovedFlags) addTo(l *fleet.Lifecycle) error {
	in, err := parseMinor("removedIn", r.RemovedIn)
	component := fleet.Component(strings.ToLower(strings.TrimSpace(r.Component)))
	switch {
	case err != nil:
		return err
	case len(r.Flags)+len(r.FeatureGates) == 0:
		return errors.New("flags or featureGates must name what is removed, as in flags: [cloud-provider]")
	case (component != "" || len(r.Flags) > 0) && !slices.Contains(fleet.Components, component):
		return fmt.Errorf("component is %q, and must be one of %v", r.Component, fleet.Components)
	}
	add := func(name string, gate bool) {
		f := fleet.RemovedFlag{In: in, Component: component, Name: name, Gate: gate, Only: strings.TrimSpace(r.Only), DropIf: strings.TrimSpace(r.DropIf)}
		l.Flags = append(slices.DeleteFunc(l.Flags, func(old fleet.RemovedFlag) bool {
			return old.Component == f.Component && old.Name == f.Name && old.Only == f.Only
		}), f)
	}
	for _, typed := range r.Flags {
		name := strings.TrimLeft(strings.TrimSpace(typed), "-")
		if !flagPattern.MatchString(name) {
			return fmt.Errorf("the flag %q must be a name without a value, as in cloud-provider", typed)
		}
		add(name, false)
	}
	for _, typed := range r.FeatureGates {
		name := strings.TrimSpace(typed)
		if !gatePattern.MatchString(name) {
			return fmt.Errorf("the feature gate %q must be a name without a value, as in KMSv2", typed)
		}
		add(name, true)
	}
	return nil
}
