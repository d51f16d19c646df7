package db

import (
	"strings"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

func (s store) addRolloutOfProd() (id string, err error) {
	r := fleet.Rollout{ID: fleet.NewID(), State: fleet.Previewing, Members: []*fleet.Member{{ClusterID: "c1", ClusterName: "prod"}}}
	return r.ID, s.Update(s.t.Context(), func(tx Tx) error { return tx.AddRollout(s.t.Context(), &r) })
}

func (s store) editRollout(id string, edit func(*fleet.Rollout)) error {
	return s.Update(s.t.Context(), func(tx Tx) error {
		_, err := tx.ChangeRollout(s.t.Context(), id, func(r *fleet.Rollout) error { edit(r); return nil })
		return err
	})
}

func TestTheSchemaLetsManyRolloutsQueueAnUpgradeAndOnlyOneStartIt(t *testing.T) {
	s := newStore(t)
	add := func(id, rolloutID string) error {
		u := fleet.Upgrade{ID: id, ClusterID: "c1", ClusterName: "prod", RolloutID: rolloutID, State: fleet.Scheduled}
		return s.Update(t.Context(), func(tx Tx) error { return tx.AddUpgrade(t.Context(), &u) })
	}
	start := func(id string) error {
		return s.Update(t.Context(), func(tx Tx) error {
			_, err := tx.ChangeUpgrade(t.Context(), id, func(u *fleet.Upgrade) error { u.StartedAt = epoch; return nil })
			return err
		})
	}
	check(t, add("minor", "r1"))
	check(t, add("patch", "r2"))
	check(t, start("patch"))
	if err := start("minor"); err == nil || !strings.Contains(err.Error(), "UNIQUE") {
		t.Errorf("a second start gives %v", err)
	}
	expectError(t, add("single", ""), fault.Conflict, "prod already has an active upgrade")
}

func TestTheSchemaFreezesTheHashOfAPreview(t *testing.T) {
	s := newStore(t)
	id, err := s.addRolloutOfProd()
	check(t, err)
	check(t, s.editRollout(id, func(r *fleet.Rollout) { r.PlanHash = "shown" }))
	for _, hash := range []string{"another", ""} {
		if err := s.editRollout(id, func(r *fleet.Rollout) { r.PlanHash = hash }); err == nil || !strings.Contains(err.Error(), "a preview is frozen") {
			t.Errorf("changing the hash to %q gives %v", hash, err)
		}
	}
}
