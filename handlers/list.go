package handlers

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/input"
)

// CheckParameters refuses a query of which a list would ignore a part, since the answer would pass for a filtered one.
func CheckParameters(query string, known []string) error {
	values, err := url.ParseQuery(query)
	if err != nil {
		return fault.Errorf(fault.Invalid, "the address cannot be read after its ?: write %% as %%25, and ; as %%3B")
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		switch {
		case !slices.Contains(known, name):
			return fault.Errorf(fault.Invalid, "this list has no filter %q: it takes %s", display.Sanitize(name), strings.Join(known, ", "))
		case len(values[name]) > 1 && name != "action":
			return fault.Errorf(fault.Invalid, "%s is given more than once: give it one value", name)
		}
	}
	return nil
}

// ListClusters lists clusters. Who pays for extended support depends on the time, so that filter is worked out here.
func (s Services) ListClusters(ctx context.Context, q fleet.Query) (none fleet.List[fleet.Cluster], err error) {
	when, err := input.ParseChoice("value of extendedSupport", q.ExtendedSupport, []string{fleet.PayingNow, fleet.PayingSoon})
	if err != nil {
		return none, err
	}
	if when == "" {
		return s.Read(ctx).Clusters(ctx, q)
	}
	due, err := s.Surcharges(ctx)
	if err != nil {
		return none, err
	}
	var ids []string
	for _, c := range map[string][]fleet.Cluster{fleet.PayingNow: due.Paying, fleet.PayingSoon: due.Soon}[when] {
		ids = append(ids, c.ID)
	}
	return s.Read(ctx).ClustersAmong(ctx, q, ids)
}
