package clusters

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/fleet"
)

// Configuration is what an admin can change about a cluster.
type Configuration struct {
	fleet.Settings
	Labels map[string]string
}

// Configure changes a cluster's settings and labels atomically, and queues a probe.
func (s *Service) Configure(ctx context.Context, by account.User, id string, change func(*Configuration) error) (c fleet.Cluster, err error) {
	err = s.DB.Update(ctx, func(tx db.Tx) error {
		if c, err = tx.Cluster(ctx, id); err != nil {
			return err
		}
		wanted := Configuration{c.Settings, c.EditableLabels()}
		if err := change(&wanted); err != nil {
			return err
		}
		if wanted.Utilities, err = fleet.CleanUtilities(wanted.Utilities); err != nil {
			return err
		}
		events, err := c.Relabel(wanted.Labels, by, s.Now())
		if err == nil && len(events) > 0 {
			err = s.options.Requests.RecordPolicies(ctx, tx, c)
		}
		if described := describeSettings(wanted.Settings); described != describeSettings(c.Settings) {
			c.Settings, events = wanted.Settings, append(events, c.Event(s.Now(), by.Name, "cluster.configure", described))
		}
		if err != nil || len(events) == 0 {
			return err
		}
		return tx.SaveCluster(ctx, c, events...)
	})
	if err == nil {
		s.queue.Add(id)
	}
	return c, err
}

func describeSettings(s fleet.Settings) string {
	installations, utilities := "not allowed", "the default"
	if s.AllowInstallations {
		installations = "allowed"
	}
	if s.Utilities != nil {
		utilities = cmp.Or(strings.Join(s.Utilities, ", "), "(none)")
	}
	described := fmt.Sprintf("Installations are %s; utilities: %s", installations, utilities)
	if s.VersionTool != "" {
		described += "; its version is managed by: " + string(s.VersionTool)
	}
	return described
}
