package config

import (
	"fmt"

	"go.yaml.in/yaml/v3"

	"slipway/internal/fleet"
)

type managedByConfig struct {
	Selector yaml.Node `yaml:"selector"`
	Tool     string    `yaml:"tool"`
}

func (c managedByConfig) read(e *entry) fleet.ToolRule {
	return fleet.ToolRule{Selector: value(e, "selector", c.Selector, parseSelector), Tool: value(e, "tool", c.Tool, fleet.ParseTool)}
}

// readManagedBy refuses an entry that an earlier one always overrules: Slipway might write where that says not to.
func readManagedBy(entries []managedByConfig) (fleet.ManagedBy, error) {
	rules, err := readList("managedBy", entries, maxRules, managedByConfig.read)
	for i, later := range rules {
		for j, earlier := range rules[:i] {
			if earlier.Tool != later.Tool && earlier.Selector.Covers(later.Selector) {
				return nil, fmt.Errorf("managedBy[%d]: it is never reached, since managedBy[%d] matches all the same clusters: put the narrower selector first", i, j)
			}
		}
	}
	return rules, err
}
