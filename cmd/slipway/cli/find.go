package cli

import (
	"context"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"slipway/db"
	"slipway/handlers/api"
)

var idPattern = regexp.MustCompile(`^[a-z2-7]{26}$`)

func pathOf(collection, id string) string {
	return collection + "/" + url.PathEscape(strings.TrimSpace(id))
}

// cluster finds a cluster by its ID or its whole name.
func (c *client) cluster(ctx context.Context, name string) (none result[api.Cluster], err error) {
	if name = strings.TrimSpace(name); idPattern.MatchString(name) {
		if found, err := get[api.Cluster](ctx, c, pathOf("/clusters", name)); !failedWith(err, exitNotFound) {
			return found, err
		}
	}
	similar, err := list[api.Cluster](ctx, c, "/clusters", url.Values{"q": {name}}, 0)
	if err != nil {
		return none, err
	}
	if i := slices.IndexFunc(similar.Items, func(c result[api.Cluster]) bool { return db.Fold(c.value.Name) == db.Fold(name) }); i >= 0 {
		return similar.Items[i], nil
	}
	return none, fail(exitNotFound, "no cluster has the name or ID %q: see slipway cluster list", name)
}

// wholeCluster is like cluster, with the fields that a list leaves out. Only a cluster on EKS has any.
func (c *client) wholeCluster(ctx context.Context, name string) (result[api.Cluster], error) {
	found, err := c.cluster(ctx, name)
	if err != nil || found.value.EKS == nil {
		return found, err
	}
	return get[api.Cluster](ctx, c, pathOf("/clusters", found.value.ID))
}

// upgrade finds an upgrade by its ID, or else a cluster's: the active one, one that is queued in a rollout, or the latest.
func (c *client) upgrade(ctx context.Context, name string) (none result[api.Upgrade], err error) {
	if name = strings.TrimSpace(name); idPattern.MatchString(name) {
		if found, err := get[api.Upgrade](ctx, c, pathOf("/upgrades", name)); !failedWith(err, exitNotFound) {
			return found, err
		}
	}
	cluster, err := c.cluster(ctx, name)
	if failedWith(err, exitNotFound) {
		return none, fail(exitNotFound, "%q is neither a cluster nor the ID of an upgrade: see slipway upgrade list", name)
	} else if err != nil {
		return none, err
	}
	id := cluster.value.UpgradeID
	if id == "" {
		latest, err := list[api.Upgrade](ctx, c, "/upgrades", url.Values{"clusterId": {cluster.value.ID}, "sort": {"-requested"}}, 1)
		if err != nil {
			return none, err
		}
		if len(latest.Items) == 0 {
			return none, fail(exitNotFound, "%s has had no upgrade: see slipway upgrade request", cluster.value.Name)
		}
		id = latest.Items[0].value.ID
	}
	return get[api.Upgrade](ctx, c, pathOf("/upgrades", id))
}

// rollout finds a rollout by its ID or its whole name. Names are not unique, so an ambiguous one is an error.
func (c *client) rollout(ctx context.Context, name string) (none result[api.Rollout], err error) {
	found, notFound := get[api.Rollout](ctx, c, pathOf("/rollouts", name))
	if !failedWith(notFound, exitNotFound) {
		return found, notFound
	}
	similar, err := list[api.Rollout](ctx, c, "/rollouts", url.Values{"q": {name}}, 0)
	if err != nil {
		return none, err
	}
	var ids []string
	for _, each := range similar.Items {
		if db.Fold(each.value.Name) == db.Fold(name) {
			ids = append(ids, each.value.ID)
		}
	}
	switch len(ids) {
	case 0:
		return none, fail(exitNotFound, "no rollout has the name or ID %q: see slipway rollout list", name)
	case 1:
		return get[api.Rollout](ctx, c, pathOf("/rollouts", ids[0]))
	}
	return none, fail(exitOther, "%d rollouts have the name %q: give the ID of one, such as the newest, %s", len(ids), name, ids[0])
}

func (c *client) vpc(ctx context.Context, id string) (result[api.VPC], error) {
	return get[api.VPC](ctx, c, pathOf("/vpcs", id))
}

// warning searches the list, since no route returns a single warning.
func (c *client) warning(ctx context.Context, id string) (none result[api.Warning], err error) {
	all, err := list[api.Warning](ctx, c, "/warnings", url.Values{}, 0)
	if err != nil {
		return none, err
	}
	if i := slices.IndexFunc(all.Items, func(w result[api.Warning]) bool { return w.value.ID == strings.TrimSpace(id) }); i >= 0 {
		return all.Items[i], nil
	}
	return none, fail(exitNotFound, "no warning has the ID %q, so it may have cleared: see slipway warning list", id)
}
