package upgrades

import (
	"context"
	"encoding/json"
	"maps"
	"sync"
	"time"

	"slipway/db"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/safely"
)

// Checker evaluates a team's own checks.
type Checker interface {
	// Evaluate makes one call, within the check's timeout. The values fill in the check's placeholders.
	Evaluate(ctx context.Context, check fleet.TeamCheck, values map[string]string) fleet.CheckResult
}

// evaluations shares each evaluation, finished or not, among all who would make the same call.
type evaluations struct {
	mu     sync.Mutex
	latest map[string]evaluation
}

type evaluation struct {
	at, expires time.Time
	result      func() fleet.CheckResult // waits for it
}

// share returns the result of an evaluation under key that began since the call allows, and starts one if there is none.
func (all *evaluations) share(key string, call fleet.CheckCall, clock func() time.Time, evaluate func() fleet.CheckResult) fleet.CheckResult {
	all.mu.Lock()
	now := clock() // under the lock, so that an evaluation from the future means a clock that was set back
	e, found := all.latest[key]
	if !found || e.at.Before(call.NotBefore) || e.at.After(now) {
		if all.latest == nil {
			all.latest = map[string]evaluation{}
		}
		maps.DeleteFunc(all.latest, func(_ string, old evaluation) bool { return old.expires.Before(now) })
		e = evaluation{now, now.Add(call.Interval), sync.OnceValue(evaluate)}
		all.latest[key] = e
	}
	all.mu.Unlock()
	result := e.result()
	result.Check, result.At = call.Name, e.at
	return result
}

// evaluate makes the calls side by side, so that a slow check delays no other.
func (s *Service) evaluate(ctx context.Context, calls []fleet.CheckCall) []fleet.CheckResult {
	results := make([]fleet.CheckResult, len(calls))
	for i, err := range safely.Each(calls, max(len(calls), 1), func(i int, call fleet.CheckCall) error {
		values, err := call.Values(call.Cluster, call.Labels)
		if err != nil {
			return fault.Errorf(fault.Invalid, "%s", err)
		}
		key, err := json.Marshal(struct {
			Check  fleet.TeamCheck
			Values map[string]string
		}{call.TeamCheck, values})
		if err == nil {
			results[i] = s.evaluations.share(string(key), call, s.Now, func() fleet.CheckResult { return s.options.Checker.Evaluate(ctx, call.TeamCheck, values) })
		}
		return err
	}) {
		if err != nil {
			results[i] = fleet.CheckResult{Check: calls[i].Name, At: s.Now(), Outcome: fleet.CheckUnknown, Message: fault.MessageOf(err)}
		}
	}
	return results
}

// runChecks runs the checks before a write. They can be slow, so the step is observed again before the write.
func (s *Service) runChecks(ctx context.Context, id string, due []fleet.CheckCall) error {
	results := s.evaluate(ctx, due)
	err := s.DB.Update(ctx, func(tx db.Tx) error {
		if _, err := s.changeUpgrade(ctx, tx, id, false, func(u *fleet.Upgrade) error { u.RecordChecks(results); return nil }); err != nil {
			return err
		}
		return tx.AddCheckResults(ctx, id, results, false)
	})
	if err == nil {
		s.queue.Add(id)
	}
	return err
}
