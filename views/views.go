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

// Visit is who looks at a page, where and when.
type Visit struct {
	User      account.User // zero before sign-in
	FormToken string
	URL       *url.URL
	Nonce     string     // tells this load of the page from any other; empty in a live update
	Action    string     // the path that the form was sent to, if the page answers one
	Typed     url.Values // that form's fields, so that an error keeps them
	Now       time.Time
	Simulated bool
	Lifecycle fleet.Lifecycle
	Drivers   fleet.Drivers
	Stop      fleet.FleetPause          // read only for the pages that show it
	Matches   map[selector.Selector]int // likewise: the clusters that each role's selector matches

	// HasRole reports whether the visitor has a role over one thing of a collection, such as "clusters", so that no link or button is offered in vain.
	HasRole func(role account.Role, collection, id string) bool

	FilteredCluster fleet.ClusterRef // the one that the address narrows a list to
}

// Page is content, and what the layout needs to know of it.
type Page struct {
	Title   string
	Section string // the path of its entry in the navigation
	Live    string // the address that the socket follows; empty for a page that stays as it is
	Problem string // why the form that was just sent did not work
	Content templ.Component
	Outcome templ.Component // more on the problem, where no live update takes it away; nil if there is no more
}

// The hidden fields that hold the nonce of a form's page, and the values that the form was first filled in with.
const (
	NonceField = "nonce"
	SeenField  = "seen"
)

// EKSPath is the address of the EKS clusters that the inventory found.
const EKSPath = "/eks-clusters"

// The addresses of the visitor's own account, and of the list of all.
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

func (v Visit) may(role account.Role) bool { return v.User.Role.Includes(role) }

// mayAcrossFleet is for what reaches beyond any one team's clusters.
func (v Visit) mayAcrossFleet(role account.Role) bool { return v.User.Clusters(role).MatchesAll() }

func (v Visit) param(name string) string { return v.URL.Query().Get(name) }

// sent reports whether the page answers the form with this action, on a page that has several.
func (v Visit) sent(action string) bool { return v.Action == action }

// editing returns the visit for a form that edits something stored. Unless it was just sent, it is filled in with the present values.
func (v Visit) editing(action string, present url.Values) Visit {
	if !v.sent(action) {
		v.Typed = maps.Clone(present)
		v.Typed.Set(SeenField, present.Encode())
	}
	return v
}

// with returns the query of the present address with one parameter changed. Any other change goes back to the first page.
func (v Visit) with(name, value string) string {
	query := maps.Clone(v.URL.Query())
	query.Del("cursor")
	if query.Set(name, value); value == "" {
		query.Del(name)
	}
	return "?" + query.Encode()
}

var labels = map[string]string{
	"addons": "Add-ons", "early-addons": "Early add-ons", "capa": "Cluster API", "cni": "CNI", "eks": "EKS",
	"etcd": "etcd", "kops": "kops", "vpc": "VPC", "vpc-drift": "VPC drift", "troubled": "In trouble",
}

// label writes the name of a state, a kind or a phase for people.
func label[T ~string](name T) string {
	if special, ok := labels[string(name)]; ok {
		return special
	}
	return display.Capitalize(strings.ReplaceAll(string(name), "-", " "))
}

// label is the function of that name for a value of a filter, which may be a kind of cluster.
func (v Visit) label(value string) string {
	if kind := fleet.Kind(value); slices.Contains(v.Drivers.Kinds(), kind) {
		return v.Drivers.Info(kind).Name
	}
	return label(value)
}

func day(t time.Time) string { return t.Format(time.DateOnly) }

func stamp(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

// timeOfDay has the date too, unless that is today's.
func (v Visit) timeOfDay(t time.Time) string {
	if day(t.UTC()) == day(v.Now.UTC()) {
		return t.UTC().Format(time.TimeOnly)
	}
	return t.UTC().Format("Jan 02 15:04:05")
}
