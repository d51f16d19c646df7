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

// listFilters holds each list's filters other than the search, by the list's route.
var listFilters = map[string][]string{
	"/clusters":     {"selector", "minor", "state", "kind", "cluster", "calendar", "extendedSupport", "acceptsInstallations"},
	EKSPath:         {"selector", "minor", "state"},
	"/vpcs":         {"selector", "state"},
	"/warnings":     {"selector", "minor", "state", "check", "cluster"},
	"/upgrades":     {"selector", "minor", "state", "cluster", "waitsForRollout"},
	"/rollouts":     {"selector", "minor", "state", "cluster"},
	"/audit":        auditFilters,
	"/audit/export": append(slices.Clip(auditFilters), "format"),

	ImagesPath:             {"selector", "minor", "state", "kind", "cluster"},
	ReadinessPath:          {"selector", "verdict", "finding", "old"},
	AddonsPath:             {"selector", "addon", "release", "scan"},
	"/notifications":       {"state"},
	"/clusters/:id/nodes":  {"state"},
	"/upgrades/:id/checks": {"check", "outcome"},
}

// pageParameters apply to every list, and filter nothing.
var pageParameters = []string{"sort", "limit", "cursor"}

// viewParameters choose how a page shows its list, by the list's route. They filter nothing either.
var viewParameters = map[string][]string{ReadinessPath: {"version", "by", "order", "all"}}

// linkedFilters have no field in the form. Links set them, and the form keeps them as hidden fields.
var linkedFilters = []string{"cluster", "calendar", "extendedSupport", "acceptsInstallations", "waitsForRollout", "verdict", "finding", "old", "addon", "release", "scan"}

// ListParameters returns the query parameters that a list accepts.
func ListParameters(path string) []string {
	return slices.Concat([]string{"q"}, listFilters[path], viewParameters[path], pageParameters)
}

// HistoryPath returns the address of a cluster's audit trail.
func HistoryPath(clusterID string) string {
	return "/audit?" + url.Values{"cluster": {clusterID}}.Encode()
}

func (v View) takes(filter string) bool { return slices.Contains(listFilters[v.URL.Path], filter) }

// Filtered reports whether any filter is active.
func (v View) Filtered() bool { return len(v.activeFilters()) > 0 }

// filtered reports whether a filter or a cursor could be the reason that a table is empty.
func (v View) filtered() bool { return v.Filtered() || v.param("cursor") != "" }

// chip is an active filter, with the URL that removes it.
type chip struct{ parameter, name, value, without string }

// activeFilters reads the URL rather than the form, so that every filter that narrows a list is shown.
func (v View) activeFilters() (chips []chip) {
	query := v.URL.Query()
	query.Del("cursor")
	if query.Has("action") {
		query["action"] = v.pickedActions()
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		for i, value := range query[name] {
			if strings.TrimSpace(value) == "" || slices.Contains(pageParameters, name) || slices.Contains(viewParameters[v.URL.Path], name) {
				continue
			}
			rest := maps.Clone(query)
			rest[name] = slices.Delete(slices.Clone(query[name]), i, i+1)
			chips = append(chips, chip{name, v.filterName(name), v.filterValue(name, value), "?" + rest.Encode()})
			if len(chips) == maxChips {
				return chips
			}
		}
	}
	return chips
}

// cleared returns the query without the filters.
func (v View) cleared() string {
	query := v.URL.Query()
	maps.DeleteFunc(query, func(name string, _ []string) bool { return !slices.Contains(viewParameters[v.URL.Path], name) })
	return "?" + query.Encode()
}

// maxChips limits the page's size, since each chip repeats the whole URL. No valid URL reaches it.
const maxChips = fleet.MaxActions + 16

func (v View) pickedActions() []string {
	return fleet.AuditFilter{Action: strings.Join(v.URL.Query()["action"], ",")}.Actions()
}

var filterNames = map[string]string{
	"q": "Search", "addon": "Add-on", "actor": "Person", "clusterName": "Cluster name", "since": "From", "until": "To", "calendar": "Support calendar",
	"extendedSupport": "Pays for extended support", "acceptsInstallations": "Accepts installations", "waitsForRollout": "Waits for its rollout",
}

func (v View) filterName(name string) string {
	switch {
	case name == "cluster" && v.URL.Path == "/clusters":
		return "Managed by"
	case name == "minor" && (v.URL.Path == "/upgrades" || v.URL.Path == "/rollouts"):
		return "To minor"
	}
	return cmp.Or(filterNames[name], display.Capitalize(name))
}

func (v View) filterValue(name, value string) string {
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
	case "check":
		if v.URL.Path == "/warnings" { // elsewhere it is the name of a team's check
			return v.label(value)
		}
	case "finding":
		if key, err := fleet.ParseFindingKey(value); err == nil {
			return key.Title() + " (" + strings.ToLower(label(key.Outcome)) + ")"
		}
	case "state", "kind", "outcome", "verdict":
		return v.label(value)
	case "acceptsInstallations", "waitsForRollout", "old":
		return cmp.Or(map[string]string{"true": "yes", "false": "no"}[value], value)
	}
	return value
}

type invalidFiltersKey struct{}

// WithInvalidFilters marks a list page whose filters were rejected, so that it does not claim that nothing matches.
func WithInvalidFilters(page Page) Page {
	content := page.Content
	page.Live, page.Content = "", templ.ComponentFunc(func(ctx context.Context, w io.Writer) error {
		return content.Render(context.WithValue(ctx, invalidFiltersKey{}, true), w)
	})
	return page
}

func hasInvalidFilters(ctx context.Context) bool { return ctx.Value(invalidFiltersKey{}) != nil }
