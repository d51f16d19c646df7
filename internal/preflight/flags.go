package preflight

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"slipway/internal/display"
	"slipway/internal/fleet"
)

// Config is the bootstrap configuration of a group whose machines are not yet at the target version.
type Config struct {
	Object fleet.Ref
	From   fleet.Version // the version of the group's oldest machine
	Fields []FlagField
	Texts  []Text
	// Origin names what writes the object, if a change must be made there.
	Origin string
	// Templated is set if Origin may substitute the group's version into the Texts.
	Templated bool
	// Worker is set if its machines run only the kubelet, whatever patches they are given.
	Worker bool
}

// FlagField is a field that holds a component's flags, or its feature gates.
type FlagField struct {
	Path      string
	Component fleet.Component
	Gates     bool
	Args      Args
}

// Text is a command or a file. No result quotes it, since it may hold a secret.
type Text struct {
	Path    string
	Content string
	Unread  string // why the content could not be read; empty if it was
}

// stale is a flag or a feature gate in a config that the target version rejects.
type stale struct {
	fleet.RemovedFlag
	field string
	drop  fleet.Change // the change that drops it; zero if dropping it is not enough
}

func (s stale) name() string {
	if s.Gate {
		return "Feature gate " + s.Name
	}
	return "Flag --" + s.Name
}

// Drops returns the changes that drop the flags and gates which the target removes, where dropping them does not change behaviour.
func (c Config) Drops(l fleet.Lifecycle, to fleet.Version) (drops []fleet.Change) {
	removed, _ := l.RemovedFlags(c.From, to)
	for _, s := range c.stale(removed) {
		if s.drop.Field != "" {
			drops = appendNew(drops, s.drop)
		}
	}
	return drops
}

// Flags blocks on each flag and feature gate that the target removes, unless the plan drops it.
// unread lists the groups whose configs could not be read.
func Flags(l fleet.Lifecycle, plan fleet.Plan, configs []Config, unread []fleet.Offender) []fleet.Result {
	to, _, _ := fleet.ParseTarget(plan.To) // the driver wrote it
	k := Check{Cause: fleet.CauseRemovedFlag}
	var left, dropped, hidden []fleet.Offender
	var names []string // of those that are left
	for _, c := range configs {
		removed, unknown := l.RemovedFlags(c.From, to)
		if len(unknown) > 0 {
			k.unchecked("Slipway does not know which flags and feature gates " + display.ListNames(unknown) + " removes: read its changelog, or add them to the config's removedFlags")
		}
		for _, s := range c.stale(removed) {
			if slices.ContainsFunc(plan.Steps, func(step fleet.Step) bool { return c.is(step.Object) && slices.Contains(step.Changes, s.drop) }) {
				dropped = appendNew(dropped, c.offender(s))
			} else {
				left, names = appendNew(left, c.offender(s)), appendNew(names, s.name())
			}
		}
		for _, offender := range c.unreadFiles(removed) {
			hidden = appendNew(hidden, offender)
		}
	}
	slices.Sort(names)
	k.Subject, k.Fix = display.ListNames(names), "remove it from the configuration"
	if len(names) > 1 {
		k.Fix = "remove them from the configuration"
	}
	k.Found(fleet.Blocker, "New machines would not start with "+display.Count(len(left), "setting")+" that "+to.Series()+" refuses", left)
	k.Found(fleet.Unchecked, "The flags of "+display.Count(len(unread), "group")+" could not be read", unread)
	k.Found(fleet.Unchecked, "The flags in "+display.Count(len(hidden), "file")+" could not be read", hidden)
	k.Found(fleet.Pass, "The plan drops "+display.Count(len(dropped), "setting")+" that "+to.Series()+" refuses, in the patch that raises the version", dropped)
	return k.OrPass("No group that is still to be upgraded has a flag or feature gate that the upgrade removes")
}

// is ignores the API version, since a plan for an owner's objects may use a different one.
func (c Config) is(r fleet.Ref) bool { return r.UID == c.Object.UID && r.String() == c.Object.String() }

func (c Config) offender(s stale) fleet.Offender {
	what := "the flag --" + s.Name
	if s.Gate {
		what = "the feature gate " + s.Name
	}
	why := s.In.Series() + " removes it"
	if s.Only != "" {
		why = s.In.Series() + " refuses the value " + s.Only
	}
	return fleet.Offender{Name: fmt.Sprintf("%s has %s in %s", c.Object, what, s.field), Detail: why + c.hint()}
}

func (c Config) hint() string {
	if c.Origin == "" {
		return ""
	}
	return "; it comes from " + c.Origin
}

func (c Config) stale(removed []fleet.RemovedFlag) (found []stale) {
	for _, f := range c.Fields {
		own := slices.DeleteFunc(slices.Clone(removed), func(r fleet.RemovedFlag) bool { return !r.Of(f.Component) })
		for _, a := range f.Args {
			switch {
			case f.Gates:
				found = append(found, f.staleArg(own, a, a.Name)...)
			case a.flag() == "feature-gates":
				found = append(found, f.staleGates(own, a)...)
			default:
				found = append(found, f.staleArg(own, a, a.flag())...)
			}
		}
	}
	for _, t := range c.Texts {
		found = append(found, c.staleIn(t, removed)...)
	}
	return found
}

// findRemoved finds the entry that rejects a flag or a gate with this value.
func findRemoved(removed []fleet.RemovedFlag, gate bool, name, value string) (r fleet.RemovedFlag, droppable, found bool) {
	value = strings.TrimSpace(value)
	if on, err := strconv.ParseBool(value); gate && err == nil {
		value = strconv.FormatBool(on)
	}
	i := slices.IndexFunc(removed, func(r fleet.RemovedFlag) bool {
		return r.Gate == gate && r.Name == name && (r.Only == "" || r.Only == value)
	})
	if i < 0 {
		return r, false, false
	}
	r = removed[i]
	return r, r.DropIf == fleet.AnyValue || r.DropIf != "" && r.DropIf == value, true
}

func (f FlagField) staleArg(removed []fleet.RemovedFlag, a arg, name string) []stale {
	r, droppable, found := findRemoved(removed, f.Gates, name, a.Value)
	if !found {
		return nil
	}
	s := stale{RemovedFlag: r, field: f.Path}
	if droppable && f.addressable(a) {
		s.drop = a.change(f.Path, "")
	}
	return []stale{s}
}

// staleGates checks a value such as "A=true,B=false". It drops all the removed gates or none.
// Otherwise a user who edits out the rest would change a value that the plan also changes.
func (f FlagField) staleGates(removed []fleet.RemovedFlag, a arg) (found []stale) {
	var kept []string
	all := f.addressable(a)
	for setting := range strings.SplitSeq(a.Value, ",") {
		name, value, _ := strings.Cut(setting, "=")
		if r, droppable, refused := findRemoved(removed, true, strings.TrimPrefix(strings.TrimSpace(name), "kube:"), value); refused {
			found, all = append(found, stale{RemovedFlag: r, field: f.Path}), all && droppable
		} else if strings.TrimSpace(setting) != "" {
			kept = append(kept, strings.TrimSpace(setting))
		}
	}
	for i := 0; i < len(found) && all; i++ {
		found[i].drop = a.change(f.Path, strings.Join(kept, ","))
	}
	return found
}

// addressable reports whether a plan can change the entry: its name must be unique, and its value must hold no credential.
func (f FlagField) addressable(a arg) bool {
	namesakes := slices.DeleteFunc(slices.Clone(f.Args), func(other arg) bool { return other.Name != a.Name })
	return len(namesakes) == 1 && !display.HasCredential(a.Value)
}
