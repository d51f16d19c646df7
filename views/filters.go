package views

import (
	"cmp"
	"context"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/a-h/templ"

	"slipway/internal/display"
	"slipway/internal/fleet"
)

var auditFilters = []string{"selector", "kind", "action", "actor", "cluster", "clusterName", "since", "until"}

// listFilters names what each list takes beside a search, by its path.
var listFilters = map[string][]string{
	"/clusters":     {"selector", "minor", "state", "kind", "cluster", "calendar", "extendedSupport", "acceptsInstallations"},
	EKSPath:         {"selector", "minor", "state"},
	"/vpcs":         {"selector", "state"},
	"/warnings":     {"selector", "minor", "state", "check", "cluster"},
	"/upgrades":     {"selector", "minor", "state", "cluster", "waitsForRollout"},
	"/rollouts":     {"selector", "minor", "state", "cluster"},
	"/audit":        auditFilters,
	"/audit/export": append(slices.Clip(auditFilters), "format"),

	"/notifications": {"state"},
}

// pageParameters are those of every list that narrow nothing.
var pageParameters = []string{"sort", "limit", "cursor"}

// linkedFilters have no field. Links set them, and the form hands them on.
var linkedFilters = []string{"cluster", "calendar", "extendedSupport", "acceptsInstallations", "waitsForRollout"}

// ListParameters returns all that the address of a list may hold.
func ListParameters(path string) []string {
	return slices.Concat([]string{"q"}, listFilters[path], pageParameters)
}

// HistoryPath returns the address of all that the audit trail says of a cluster.
func HistoryPath(clusterID string) string {
	return "/audit?" + url.Values{"cluster": {clusterID}}.Encode()
}

func (v Visit) takes(filter string) bool { return slices.Contains(listFilters[v.URL.Path], filter) }

// Filtered reports whether a filter is in force.
func (v Visit) Filtered() bool { return len(v.inForce()) > 0 }

// filtered reports whether an empty table may be empty only because of its address.
func (v Visit) filtered() bool { return v.Filtered() || v.param("cursor") != "" }

// chip is a filter in force, and the address without it.
type chip struct{ name, value, without string }

// inForce goes by the address and not by the form, so that no filter can narrow a list unseen.
func (v Visit) inForce() (chips []chip) {
	query := v.URL.Query()
	query.Del("cursor")
	if query.Has("action") {
		query["action"] = v.pickedActions()
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		for i, value := range query[name] {
			if strings.TrimSpace(value) == "" || slices.Contains(pageParameters, name) {
				continue
			}
			rest := maps.Clone(query)
			rest[name] = slices.Delete(slices.Clone(query[name]), i, i+1)
			chips = append(chips, chip{v.filterName(name), v.filterValue(name, value), "?" + rest.Encode()})
			if len(chips) == maxChips {
				return chips
			}
		}
	}
	return chips
}

// maxChips is more than any list takes. Each chip holds the whole address, which anyone can make long.
const maxChips = fleet.MaxActions + 16

func (v Visit) pickedActions() []string {
	return fleet.AuditFilter{Action: strings.Join(v.URL.Query()["action"], ",")}.Actions()
}

var filterNames = map[string]string{
	"q": "Search", "actor": "Person", "clusterName": "Cluster name", "since": "From", "until": "To", "calendar": "Support calendar",
	"extendedSupport": "Pays for extended support", "acceptsInstallations": "Accepts installations", "waitsForRollout": "Waits for its rollout",
}

func (v Visit) filterName(name string) string {
	switch {
	case name == "cluster" && v.URL.Path == "/clusters":
		return "Managed by"
	case name == "minor" && (v.URL.Path == "/upgrades" || v.URL.Path == "/rollouts"):
		return "To minor"
	}
	return cmp.Or(filterNames[name], display.Capitalize(name))
}

func (v Visit) filterValue(name, value string) string {
	switch name {
	case "cluster":
		return cmp.Or(v.FilteredCluster.Name, value)
	case "calendar":
		for _, calendar := range v.Drivers.Calendars() {
			if calendar.ID == value && calendar.Name != "" {
				return calendar.Name
			}
		}
		return label(value)
	case "state", "kind", "check":
		return v.label(value)
	case "acceptsInstallations", "waitsForRollout":
		return cmp.Or(map[string]string{"true": "yes", "false": "no"}[value], value)
	}
	return value
}

type unlistedKey struct{}

// Unlisted marks the page of a list whose filters were refused, so that it does not claim that nothing matches.
func Unlisted(page Page) Page {
	content := page.Content
	page.Live, page.Content = "", templ.ComponentFunc(func(ctx context.Context, w io.Writer) error {
		return content.Render(context.WithValue(ctx, unlistedKey{}, true), w)
	})
	return page
}

func isUnlisted(ctx context.Context) bool { return ctx.Value(unlistedKey{}) != nil }
