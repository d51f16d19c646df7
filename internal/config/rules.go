package config

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"slipway/internal/display"
	"slipway/internal/fleet"
)

const (
	maxRules     = 200 // in each of windows, freezes, approvalPolicies and managedBy
	maxCatalog   = 1000
	maxRunning   = 10_000
	maxApprovals = 10
)

type catalogConfig struct {
	Version  string            `yaml:"version"`
	Selector yaml.Node         `yaml:"selector"`
	Images   map[string]string `yaml:"images"`
}

type policyConfig struct {
	Selector     yaml.Node `yaml:"selector"`
	Approvals    string    `yaml:"approvals"`
	SelfApproval *bool     `yaml:"selfApproval"` // nil means that an admin may, with a reason
	ExpiresAfter string    `yaml:"expiresAfter"`
}

func (c File) rules() (r fleet.Rules, err error) {
	if r.MaxRunning, err = parseCount(c.MaxRunning, fleet.DefaultMaxRunning, maxRunning); err != nil {
		return r, fmt.Errorf("maxRunningUpgrades: %w", err)
	}
	if r.Calendar.Windows, err = readList("windows", c.Windows, maxRules, windowConfig.read); err != nil {
		return r, err
	}
	if r.Calendar.Freezes, err = readList("freezes", c.Freezes, maxRules, freezeConfig.read); err != nil {
		return r, err
	}
	if r.Policies, err = readList("approvalPolicies", c.Policies, maxRules, policyConfig.read); err != nil {
		return r, err
	}
	if r.ManagedBy, err = readManagedBy(c.ManagedBy); err != nil {
		return r, err
	}
	if r.Catalog, err = readList("catalog", c.Catalog, maxCatalog, c.readCatalogEntry); err != nil {
		return r, err
	}
	return r, checkShadowing(r.Catalog)
}

func (c File) readCatalogEntry(item catalogConfig, e *entry) fleet.CatalogEntry {
	read := fleet.CatalogEntry{Version: value(e, "version", item.Version, fleet.ParseVersion), Selector: value(e, "selector", item.Selector, parseSelector)}
	if len(item.Images) > 0 {
		read.Images = map[string]string{}
	}
	for _, typed := range slices.Sorted(maps.Keys(item.Images)) {
		provider := value(e, "images", typed, c.parseProvider)
		if read.Images[provider] != "" {
			e.refuse("images", "%s is listed twice", provider)
		}
		if read.Images[provider] = value(e, "images."+provider, item.Images[typed], fleet.CleanImage); read.Images[provider] == "" {
			e.refuse("images."+provider, "the image is empty")
		}
	}
	return read
}

// checkShadowing refuses an entry that an earlier one always beats. Another patch of the same minor is reached by a rollout that names it.
func checkShadowing(catalog fleet.Catalog) error {
	for i, later := range catalog {
		for j, earlier := range catalog[:i] {
			if earlier.Version == later.Version && earlier.Selector.Covers(later.Selector) {
				return fmt.Errorf("catalog[%d]: it is never reached, since catalog[%d] has %s for all the same clusters: put the narrower selector first, or join the two", i, j, later.Version)
			}
		}
	}
	return nil
}

func (c policyConfig) read(e *entry) fleet.PolicyRule {
	return fleet.PolicyRule{Selector: value(e, "selector", c.Selector, parseSelector), Policy: fleet.Policy{
		Approvals: value(e, "approvals", c.Approvals, func(typed string) (int, error) { return parseCount(typed, 0, maxApprovals) }),
		NoSelf:    c.SelfApproval != nil && !*c.SelfApproval,
		Lifetime:  value(e, "expiresAfter", c.ExpiresAfter, parseLifetime),
	}}
}

// parseLifetime takes a duration, or whole days.
func parseLifetime(typed string) (time.Duration, error) {
	text := strings.ToLower(strings.Join(strings.Fields(typed), ""))
	if text == "" {
		return 0, nil
	}
	if number, ok := strings.CutSuffix(text, "d"); ok {
		days, _ := strconv.ParseUint(number, 10, 16) // what fails is zero or too much
		text = fmt.Sprint(days*24, "h")
	}
	lifetime, err := time.ParseDuration(text)
	if err != nil || lifetime < time.Second || lifetime > fleet.MaxDelay {
		return 0, fmt.Errorf("it must be a duration such as 12h or 7d, from 1s to %s, not %q", display.Duration(fleet.MaxDelay), display.Sanitize(typed))
	}
	return lifetime, nil
}
