package config

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"slipway/internal/addons"
	"slipway/internal/auth"
	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/notify"
)

// Summary describes the config as pairs of a heading and a text. It omits tokens and keys, and each receiver's URL and secret.
func (c Config) Summary() [][2]string {
	receivers := display.Strings(c.Endpoints, func(to notify.Endpoint) string { return fmt.Sprintf("%s (%s)", to.Receiver.Name, to.Receiver.Kind) })
	utilities := "the default"
	if c.Utilities != nil {
		utilities = cmp.Or(strings.Join(c.Utilities, ", "), "none")
	}
	r := c.Rules
	var proxies []string
	for account, proxy := range c.EKSProxies {
		proxies = append(proxies, fmt.Sprintf("%s (%s)", account, proxy))
	}
	slices.Sort(proxies)
	kinds := display.Strings(slices.Collect(maps.Keys(c.ImageFields)), schema.GroupKind.String)
	slices.Sort(kinds)
	tools := display.Strings(r.ManagedBy, func(rule fleet.ToolRule) string {
		return fmt.Sprintf("%s (%s)", rule.Tool, cmp.Or(string(rule.Selector), "all clusters"))
	})
	return [][2]string{
		{"External URL", cmp.Or(c.ExternalURL, "none")},
		{"Sign-in", signInSummary(c.SignIn)},
		{"AWS", c.AWS.summary()},
		{"EKS proxies", cmp.Or(strings.Join(proxies, ", "), "none")},
		{"Utilities", utilities},
		{"Lifecycle", fmt.Sprintf("releases %d, removed APIs %d, with those built in", len(c.Lifecycle.Releases), len(c.Lifecycle.Removals))},
		{"Add-ons", addonSummary(r.Addons)},
		{"Upgrades", fmt.Sprintf("at most %d at once; catalog entries %d, approval policies %d", r.MaxRunning, len(r.Catalog), len(r.Policies))},
		{"Catalog", catalogSummary(r.Catalog)},
		{"Checks", cmp.Or(strings.Join(display.Strings(r.Checks, checkSummary), ", "), "none")},
		{"Templates", cmp.Or(strings.Join(kinds, ", "), "only the kinds that are built in")},
		{"Managed by", cmp.Or(strings.Join(tools, ", "), "what is detected")},
		{"Repositories", cmp.Or(strings.Join(display.Strings(r.Repositories, repositorySummary), "; "), "none")},
		{"Calendar", display.Count(len(r.Calendar.Windows), "window") + ", " + display.Count(len(r.Calendar.Freezes), "freeze")},
		{"Notifications", cmp.Or(strings.Join(receivers, ", "), "none")},
	}
}

// addonSummary counts the add-ons, and names those that differ from what is built in.
func addonSummary(all fleet.AddonCatalog) string {
	builtIn, _ := addons.Load(nil) // it has loaded before, as a part of all
	parts := []string{fmt.Sprint(len(all), " known")}
	for _, a := range all {
		if old := builtIn.Find(a.Name); len(old.Images) == 0 {
			parts = append(parts, fmt.Sprintf("%s added (%s)", a.Name, strings.Join(a.Images, ", ")))
		} else if !reflect.DeepEqual(old, a) {
			parts = append(parts, a.Name+" changed")
		}
	}
	for _, old := range builtIn {
		if !slices.ContainsFunc(all, func(a fleet.Addon) bool { return a.Name == old.Name }) {
			parts = append(parts, old.Name+" disabled")
		}
	}
	return strings.Join(parts, "; ")
}

func catalogSummary(catalog fleet.Catalog) string {
	if len(catalog) == 0 {
		return "empty"
	}
	sorted := slices.SortedFunc(slices.Values(catalog), func(a, b fleet.CatalogEntry) int { return a.Version.Compare(b.Version) })
	summary := strings.Join(slices.Compact(display.Strings(sorted, func(e fleet.CatalogEntry) string { return e.Version.Series() })), ", ")
	if missing := missingMinors(catalog); len(missing) > 0 {
		summary += "; no entry for " + strings.Join(missing, ", ") + ", which a rollout may have to pass"
	}
	return summary
}

func checkSummary(c fleet.TeamCheck) string {
	return fmt.Sprintf("%s (%s, %s, every %s)", c.Name, c.Type, cmp.Or(string(c.Selector), "all clusters"), c.Interval)
}

func repositorySummary(r fleet.Repository) string {
	parts := []string{string(r.Forge), r.URL, "branch " + r.Branch}
	if r.Path != "" {
		parts = append(parts, "folder "+r.Path)
	}
	credential, merger := "with a token", "a person merges"
	if r.App.ID != "" {
		credential = "as the app " + r.App.ID
	}
	if r.Merge {
		merger = "Slipway merges"
	}
	return fmt.Sprintf("%s (%s)", r.Name, strings.Join(append(parts, cmp.Or(string(r.Selector), "all clusters"), credential, merger), ", "))
}

func (a *AWS) summary() string {
	if a == nil {
		return "not called until someone needs it"
	}
	accounts := []string{fleet.DefaultAccount}
	for _, account := range a.Accounts {
		accounts = append(accounts, account.Name)
	}
	filled := a.OrDefault()
	return fmt.Sprintf("accounts %s; regions %s; owner tag %s; read every %s",
		strings.Join(accounts, ", "), cmp.Or(strings.Join(a.Regions, ", "), "not listed"), filled.Owner, filled.Interval)
}

func signInSummary(s auth.SignInMethods) string {
	if s.SSO == nil {
		return "passwords"
	}
	sso := fmt.Sprintf("%s as the client %s, with %s", s.SSO.Issuer, s.SSO.ClientID, display.Count(len(s.SSO.Roles), "role"))
	if s.NoPasswords {
		return "only " + sso
	}
	return "passwords, or " + sso
}
