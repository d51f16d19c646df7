package readiness

import (
	"context"
	"sync"
	"time"

	"slipway/db"
	"slipway/internal/fleet"
	"slipway/internal/safely"
)

// scanRetry is the time after a failed scan before the next one.
const scanRetry = time.Minute

// scanTimes holds what the database does not say about when to scan a cluster. Only a cluster that waits for a scan has an entry.
type scanTimes struct {
	mu   sync.Mutex
	byID map[string]scanTime
}

type scanTime struct {
	wanted   bool // someone has asked for a scan
	failedAt time.Time
}

func (times *scanTimes) get(id string) scanTime {
	times.mu.Lock()
	defer times.mu.Unlock()
	return times.byID[id]
}

func (times *scanTimes) set(id string, t scanTime) {
	times.mu.Lock()
	defer times.mu.Unlock()
	switch {
	case t == scanTime{}:
		delete(times.byID, id)
	case times.byID == nil:
		times.byID = map[string]scanTime{id: t}
	default:
		times.byID[id] = t
	}
}

func (s *Service) scanIsCurrent(scan fleet.AddonScan, catalog string, now time.Time) bool {
	return scan.Catalog == catalog && now.Sub(scan.At).Abs() < s.options.ScanEvery
}

func (s *Service) scanDue(c *fleet.ClusterReadiness, catalog string, now time.Time) bool {
	t := s.scans.get(c.ID)
	due := t.wanted || !s.scanIsCurrent(c.Addons, catalog, now) && now.Sub(t.failedAt).Abs() >= min(scanRetry, s.options.ScanEvery)
	return due && c.Minor > 0 && c.Problem == "" && !c.Upgrading
}

// scan finds a cluster's add-ons and stores them. If it fails, it returns the previous scan.
func (s *Service) scan(ctx context.Context, c fleet.Cluster, previous fleet.AddonScan) (scan fleet.AddonScan, err error) {
	s.scans.set(c.ID, scanTime{})
	reading, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	if err = safely.Run(func() (err error) { scan, err = s.options.Clusters.Addons(reading, c); return err }); err == nil {
		err = s.DB.Update(ctx, func(tx db.Tx) error { return tx.SetAddons(ctx, c.ID, previous, scan) })
	}
	if err != nil {
		s.scans.set(c.ID, scanTime{failedAt: s.Now()})
		return previous, err
	}
	return scan, nil
}
