package preflight

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// Args are a component's flags or feature gates. Cluster API has flags in a map in v1beta1, and in a list in v1beta2.
type Args []arg

type arg struct {
	Name   string `json:"name"`
	Value  string `json:"value"`
	listed bool
}

// UnmarshalJSON accepts a map or a list. It ignores any other shape, since some configs have no schema.
func (a *Args) UnmarshalJSON(text []byte) error {
	var list []arg
	var named map[string]json.RawMessage
	switch *a = nil; {
	case json.Unmarshal(text, &list) == nil:
		for _, each := range list {
			*a = append(*a, arg{each.Name, each.Value, true})
		}
	case json.Unmarshal(text, &named) == nil:
		for _, name := range slices.Sorted(maps.Keys(named)) {
			var value string
			if json.Unmarshal(named[name], &value) != nil {
				value = string(named[name]) // a gate's true or false
			}
			*a = append(*a, arg{Name: name, Value: value})
		}
	}
	return nil
}

// flag normalizes the name. Components accept underscores as well as hyphens.
func (a arg) flag() string {
	return strings.ReplaceAll(strings.TrimLeft(strings.TrimSpace(a.Name), "-"), "_", "-")
}

// change returns the change that sets this entry of the field to value, or removes the entry if value is "".
func (a arg) change(field, value string) fleet.Change {
	c := fleet.Change{Field: field + kube.Key(a.Name), Old: a.Value, New: value}
	if a.listed {
		c.Field = field + kube.Named(a.Name)
	}
	if a.listed && value != "" {
		c.Field += ".value"
	}
	if c.Old == "" {
		c.Old = kube.Empty
	}
	return c
}
