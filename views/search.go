package views

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"slipway/internal/display"
	"slipway/internal/fleet"
	"slipway/internal/vpc"
)

// The addresses of the search page, and of the options for the masthead's field.
const (
	SearchPath  = "/search"
	SuggestPath = SearchPath + "/suggestions"
)

// Found holds the results of a search.
type Found struct {
	Text     string // empty before a search
	Clusters fleet.List[fleet.Cluster]
	VPCs     fleet.List[vpc.VPC]
	Upgrades fleet.List[fleet.Upgrade]
	Rollouts fleet.List[fleet.Rollout]
}

// Search is the page of results.
func (v View) Search(f Found) Page {
	return Page{Title: "Search", Live: v.URL.RequestURI(), Content: v.results(f)}
}

type hit struct{ path, name, detail, state string }

// hits is the results of one kind.
type hits struct {
	section
	noun  string
	total int
	shown []hit
}

func hitsOf[T any](s section, noun string, list fleet.List[T], describe func(T) hit) hits {
	h := hits{section: s, noun: noun, total: list.Total}
	for _, item := range list.Items {
		h.shown = append(h.shown, describe(item))
	}
	return h
}

// matches groups the results by kind, and leaves out empty groups.
func (v View) matches(f Found) []hits {
	return slices.DeleteFunc([]hits{
		hitsOf(section{"/clusters", "Clusters"}, "cluster", f.Clusters, func(c fleet.Cluster) hit {
			return hit{ClusterPath(c.ID), c.Name, details(c.Version, kindOf(c)), clusterState(c)}
		}),
		hitsOf(section{"/vpcs", "VPCs"}, "VPC", f.VPCs, func(vpc vpc.VPC) hit {
			return hit{VPCPath(vpc.ID), cmp.Or(vpc.Name, vpc.ID), details(vpc.ID, vpc.Scope.Region), string(vpc.State())}
		}),
		hitsOf(section{"/upgrades", "Upgrades"}, "upgrade", f.Upgrades, func(u fleet.Upgrade) hit {
			age := display.Duration(v.Now.Sub(u.CreatedAt)) + " ago"
			return hit{UpgradePath(u.ID), u.ClusterName, details(u.Plan.Title(), age), upgradeState(&u)}
		}),
		hitsOf(section{"/rollouts", "Rollouts"}, "rollout", f.Rollouts, func(r fleet.Rollout) hit {
			return hit{RolloutPath(r.ID), r.Title(), details(rolloutTarget(&r), display.Duration(v.Now.Sub(r.CreatedAt))+" ago"), rolloutState(&r)}
		}),
	}, func(h hits) bool { return h.total == 0 })
}

func details(parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), " · ")
}

// in returns the address of the same search in a full list.
func (f Found) in(h hits) string { return h.path + "?" + url.Values{"q": {f.Text}}.Encode() }

func (f Found) summary() string {
	if total := f.Clusters.Total + f.VPCs.Total + f.Upgrades.Total + f.Rollouts.Total; total > 0 {
		return display.Count(total, "result")
	}
	return "Nothing matches"
}
