package jobs

// Load is how a job's queue stands.
type Load struct {
	Running bool
	Depth   int64 // what is due or in hand
	Retries int64 // since the start
}

// Loads returns the load of each job's queue, by the job's name.
func Loads(clusters *Clusters, upgrades *Upgrades) map[string]Load {
	return map[string]Load{
		"check": clusters.queue.load(), "vpc": clusters.VPCs.queue.load(), "upgrade": upgrades.queue.load(), "rollout": upgrades.rollouts.load(),
	}
}

// load counts what is in hand too. The queue's own length says little, since each ID is taken at once and waits in its goroutine.
func (q queue) load() Load {
	return Load{Running: q.started.Load() && !q.ShuttingDown(), Depth: int64(q.Len()) + q.inHand.Load(), Retries: q.retries.Load()}
}
