package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"slipway/internal/display"
	"slipway/internal/fleet"
)

const (
	maxRules     = 200 // in each of windows, freezes, approvalPolicies, managedBy and repositories
	maxRunning   = 10_000
	maxApprovals = 10
)

type policyConfig struct {
	Selector     yaml.Node `yaml:"selector"`
	Approvals    string    `yaml:"approvals"`
	SelfApproval *bool     `yaml:"selfApproval"` // nil means that an admin may approve their own request, with a reason
	ExpiresAfter string    `yaml:"expiresAfter"`
}

type managedByConfig struct {
	Selector yaml.Node `yaml:"selector"`
	Tool     string    `yaml:"tool"`
}

func (c File) rules(e *entry, getenv func(string) string) fleet.Rules {
	return fleet.Rules{
		MaxRunning: value(e, "maxRunningUpgrades", c.MaxRunning, func(typed string) (int, error) { return parseCount(typed, fleet.DefaultMaxRunning, maxRunning) }),
		Calendar: fleet.Calendar{
			Windows: readList(e, "windows", c.Windows, maxRules, windowConfig.read),
			Freezes: readList(e, "freezes", c.Freezes, maxRules, freezeConfig.read),
		},
		Policies:  readList(e, "approvalPolicies", c.Policies, maxRules, policyConfig.read),
		ManagedBy: c.managedBy(e),
		Catalog:   c.catalog(e),
		Checks:    readList(e, "checks", c.Checks, maxChecks, func(item checkConfig, e *entry) fleet.TeamCheck { return item.read(e, getenv) }),

		Repositories: c.repositories(e, getenv),
	}
}

// managedBy refuses an entry that an earlier one always overrules, because Slipway might then write to a cluster that the entry protects.
func (c File) managedBy(e *entry) fleet.ManagedBy {
	rules := readList(e, "managedBy", c.ManagedBy, maxRules, func(item managedByConfig, e *entry) fleet.ToolRule {
		return fleet.ToolRule{Selector: value(e, "selector", item.Selector, parseSelector), Tool: value(e, "tool", item.Tool, fleet.ParseTool)}
	})
	if i, j, found := findShadowed(rules, func(earlier, later fleet.ToolRule) bool {
		return earlier.Tool != later.Tool && earlier.Selector.Covers(later.Selector)
	}); found {
		e.refuse(fmt.Sprintf("managedBy[%d]", i), "it is never reached, since managedBy[%d] matches all the same clusters: put the narrower selector first", j)
	}
	return rules
}

// findShadowed returns the index of the first item that an earlier item shadows, and the index of that earlier item.
func findShadowed[T any](list []T, shadows func(earlier, later T) bool) (shadowed, by int, found bool) {
	for i, later := range list {
		if j := slices.IndexFunc(list[:i], func(earlier T) bool { return shadows(earlier, later) }); j >= 0 {
			return i, j, true
		}
	}
	return 0, 0, false
}

func (c policyConfig) read(e *entry) fleet.PolicyRule {
	return fleet.PolicyRule{Selector: value(e, "selector", c.Selector, parseSelector), Policy: fleet.Policy{
		Approvals: value(e, "approvals", c.Approvals, func(typed string) (int, error) { return parseCount(typed, 0, maxApprovals) }),
		NoSelf:    c.SelfApproval != nil && !*c.SelfApproval,
		Lifetime:  value(e, "expiresAfter", c.ExpiresAfter, parseLifetime),
	}}
}

// parseLifetime accepts a Go duration, or whole days such as 7d.
func parseLifetime(typed string) (time.Duration, error) {
	text := strings.ToLower(strings.Join(strings.Fields(typed), ""))
	if text == "" {
		return 0, nil
	}
	if number, ok := strings.CutSuffix(text, "d"); ok {
		days, _ := strconv.ParseUint(number, 10, 16) // a parse error gives zero or a huge value, and both are refused below
		text = fmt.Sprint(days*24, "h")
	}
	lifetime, err := time.ParseDuration(text)
	if err != nil || lifetime < time.Second || lifetime > fleet.MaxDelay {
		return 0, fmt.Errorf("it must be a duration such as 12h or 7d, from 1s to %s, not %q", display.Duration(fleet.MaxDelay), display.Sanitize(typed))
	}
	return lifetime, nil
}
