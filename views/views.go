// Package views holds the templ components: values in, HTML out.
//
// A page's content is sent again after each change, and the script matches it
// to the document by tag and id. So whatever holds a form, or comes and goes, has an id.
package views

import (
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/a-h/templ"

	"slipway/internal/account"
	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/selector"
)

// View is the context in which a page is rendered: the user, the request and the time. Its methods are the pages.
type View struct {
	User       account.User // zero before sign-in
	FormToken  string
	URL        *url.URL
	Nonce      string     // unique to this page load; empty in a live update
	Action     string     // the action of the submitted form that this page responds to; empty without one
	Typed      url.Values // that form's fields, so that an error keeps them
	Now        time.Time
	Simulated  bool
	Lifecycle  fleet.Lifecycle
	Drivers    fleet.Drivers
	FleetPause fleet.GlobalPause         // read only for the pages that show it
	Matches    map[selector.Selector]int // the number of clusters that each role's selector matches; read only for the pages that show it

	// HasRole reports whether the user has a role over one object of a collection, such as "clusters". Pages use it to hide links and buttons that would fail.
	HasRole func(role account.Role, collection, id string) bool

	FilteredCluster fleet.ClusterRef // the cluster that the URL filters a list by
}

// Page is a page's content, with the details that the layout needs.
type Page struct {
	Title   string
	Section string // the path of its entry in the navigation
	Live    string // the address that the socket follows; empty for a page that stays as it is
	Ticks   bool   // it counts down, so it is rendered again every few seconds
	Problem string // why the form that was just sent did not work
	Content templ.Component
	Outcome templ.Component // details of the problem, placed where live updates leave them alone; may be nil
}

// The hidden fields that hold the page's nonce, and the values that the form was rendered from.
const (
	NonceField    = "nonce"
	OriginalField = "seen"
)

// EKSPath is the address of the EKS clusters that the inventory found.
const EKSPath = "/eks-clusters"

// The addresses of the user's own account, and of the list of accounts.
const (
	AccountPath = "/account"
	UsersPath   = "/users"
)

// UserPath returns the address at which an admin manages an account.
func UserPath(id string) string { return UsersPath + "/" + id }

// ClusterPath returns the address of a cluster's page.
func ClusterPath(id string) string { return "/clusters/" + id }

// VPCPath returns the address of a VPC's page.
func VPCPath(id string) string { return "/vpcs/" + id }

// UpgradePath returns the address of an upgrade's page.
func UpgradePath(id string) string { return "/upgrades/" + id }

// RolloutPath returns the address of a rollout's page.
func RolloutPath(id string) string { return "/rollouts/" + id }

// CausePath returns the address where a cause is explained.
func CausePath(c fleet.Cause) string { return "/causes#" + string(c) }

func (v View) may(role account.Role) bool { return v.User.Role.Includes(role) }

// mayAcrossFleet reports whether the user has a role over every cluster.
func (v View) mayAcrossFleet(role account.Role) bool { return v.User.Clusters(role).MatchesAll() }

func (v View) param(name string) string { return v.URL.Query().Get(name) }

// submitted reports whether the page responds to the form with this action.
func (v View) submitted(action string) bool { return v.Action == action }

// editing returns the view for a form that edits stored values. It fills the form with those, unless the form was just submitted.
func (v View) editing(action string, present url.Values) View {
	if !v.submitted(action) {
		v.Typed = maps.Clone(present)
		v.Typed.Set(OriginalField, present.Encode())
	}
	return v
}

// with returns the current query with one parameter changed. It drops the cursor, so the link leads to the first page.
func (v View) with(name, value string) string { return "?" + v.changedQuery(name, value).Encode() }

// changedQuery returns the query of a list's first page with some parameters changed, given as names and values. An empty value removes one.
func (v View) changedQuery(pairs ...string) url.Values {
	query := v.URL.Query()
	query.Del("cursor")
	for pair := range slices.Chunk(pairs, 2) {
		if query.Set(pair[0], pair[1]); pair[1] == "" {
			query.Del(pair[0])
		}
	}
	return query
}

var labels = map[string]string{
	"addons": "Add-ons", "early-addons": "Early add-ons", "capa": "Cluster API", "cni": "CNI", "eks": "EKS",
	"etcd": "etcd", "github": "GitHub", "gitlab": "GitLab", "kops": "kops", "vpc": "VPC", "vpc-drift": "VPC drift", "troubled": "In trouble",
}

// label writes the name of a state, a kind or a phase for people.
func label[T ~string](name T) string {
	if special, ok := labels[string(name)]; ok {
		return special
	}
	return display.Capitalize(strings.ReplaceAll(string(name), "-", " "))
}

// label is like the label function, but also knows the names of the kinds of cluster.
func (v View) label(value string) string {
	if kind := fleet.Kind(value); slices.Contains(v.Drivers.Kinds(), kind) {
		return v.Drivers.Info(kind).Name
	}
	return label(value)
}

func day(t time.Time) string { return t.Format(time.DateOnly) }

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

// timeOfDay formats a time, and adds the date unless it is today.
func (v View) timeOfDay(t time.Time) string {
	if day(t.UTC()) == day(v.Now.UTC()) {
		return t.UTC().Format(time.TimeOnly)
	}
	return t.UTC().Format("Jan 02 15:04:05")
}

// partition separates the items that match from the rest. Both keep their order.
func partition[T any](items []T, match func(T) bool) (matching, rest []T) {
	for _, item := range items {
		if match(item) {
			matching = append(matching, item)
		} else {
			rest = append(rest, item)
		}
	}
	return matching, rest
}
