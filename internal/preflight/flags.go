package preflight

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"slipway/internal/display"
	"slipway/internal/fleet"
)

// Config is what sets up the machines of one group, which have yet to reach the target.
type Config struct {
	Object fleet.Ref
	From   fleet.Version // of the group's oldest machine
	Fields []FlagField
	Texts  []Text
	// Origin names what writes the object, if a change must be made there.
	Origin string
	// Templated is set if its origin may put the group's version into its texts.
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
	Unread  string // why its content is not known, if so
}

// stale is a flag or a feature gate that a config has, and the target refuses.
type stale struct {
	fleet.RemovedFlag
	field string
	drop  fleet.Change // zero unless dropping it is all that it takes
}

// Drops returns the changes that take out what the target removes, where that alters nothing else.
func (c Config) Drops(l fleet.Lifecycle, to fleet.Version) (drops []fleet.Change) {
	removed, _ := l.RemovedFlags(c.From, to)
	for _, s := range c.stale(removed) {
		if s.drop.Field != "" && !slices.Contains(drops, s.drop) {
			drops = append(drops, s.drop)
		}
	}
	return drops
}

// Flags blocks on each flag and feature gate that the target removes, unless the plan drops it.
// Unread names the groups whose configs are not known.
func Flags(l fleet.Lifecycle, plan fleet.Plan, configs []Config, unread []fleet.Offender) []fleet.Result {
	to, _, _ := fleet.ParseTarget(plan.To) // the driver wrote it
	k := Check{Cause: fleet.CauseRemovedFlag}
	var left, dropped, hidden []fleet.Offender
	for _, c := range configs {
		removed, unknown := l.RemovedFlags(c.From, to)
		if len(unknown) > 0 {
			k.unchecked("Slipway does not know which flags and feature gates " + display.ListNames(unknown) + " removes: read its changelog, or add them to the config's removedFlags")
		}
		for _, s := range c.stale(removed) {
			list := &left
			if slices.ContainsFunc(plan.Steps, func(step fleet.Step) bool { return c.is(step.Object) && slices.Contains(step.Changes, s.drop) }) {
				list = &dropped
			}
			if culprit := c.culprit(s); !slices.Contains(*list, culprit) { // groups may share a config
				*list = append(*list, culprit)
			}
		}
		for _, culprit := range c.hidden(removed) {
			if !slices.Contains(hidden, culprit) {
				hidden = append(hidden, culprit)
			}
		}
	}
	k.Found(fleet.Blocker, "New machines would not start with "+display.Count(len(left), "setting")+" that "+to.Series()+" refuses", left)
	k.Found(fleet.Unchecked, "The flags of "+display.Count(len(unread), "group")+" could not be read", unread)
	k.Found(fleet.Unchecked, "The flags in "+display.Count(len(hidden), "file")+" could not be read", hidden)
	k.Found(fleet.Pass, "The plan drops "+display.Count(len(dropped), "setting")+" that "+to.Series()+" refuses, in the patch that raises the version", dropped)
	return k.OrPass("No group that is still to be upgraded has a flag or feature gate that the upgrade removes")
}

// is leaves out the API version, which a plan under an owner may have another of.
func (c Config) is(r fleet.Ref) bool { return r.UID == c.Object.UID && r.String() == c.Object.String() }

func (c Config) culprit(s stale) fleet.Offender {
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

// refusal finds the entry that refuses a flag or a gate with that value.
func refusal(removed []fleet.RemovedFlag, gate bool, name, value string) (r fleet.RemovedFlag, droppable, found bool) {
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
	r, droppable, found := refusal(removed, f.Gates, name, a.Value)
	if !found {
		return nil
	}
	s := stale{RemovedFlag: r, field: f.Path}
	if droppable && f.addressable(a) {
		s.drop = a.change(f.Path, "")
	}
	return []stale{s}
}

// staleGates looks into a value such as "A=true,B=false". It drops all or none, so that a person who
// edits the value for the rest does not change it under the plan.
func (f FlagField) staleGates(removed []fleet.RemovedFlag, a arg) (found []stale) {
	var kept []string
	all := f.addressable(a)
	for setting := range strings.SplitSeq(a.Value, ",") {
		name, value, _ := strings.Cut(setting, "=")
		if r, droppable, refused := refusal(removed, true, strings.TrimPrefix(strings.TrimSpace(name), "kube:"), value); refused {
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

// addressable reports whether a plan can name the entry and show its value. A list may have a name twice.
func (f FlagField) addressable(a arg) bool {
	namesakes := slices.DeleteFunc(slices.Clone(f.Args), func(other arg) bool { return other.Name != a.Name })
	return len(namesakes) == 1 && !display.HasCredential(a.Value)
}
