package fleet

import "time"

// System is the actor of what Slipway does by itself. No account can have this name.
const System = "(slipway)"

// Event is a line of the audit trail or of an upgrade's timeline.
type Event struct {
	At    time.Time
	Actor string
	// Action names the change for the audit trail, as in "upgrade.approve".
	// An event without one is mere progress, and goes to the timeline only.
	Action  string
	Message string

	ClusterID   string
	ClusterName string // kept, because the trail outlives the cluster
	UpgradeID   string
	RolloutID   string // set only on what happens to a rollout itself
}
