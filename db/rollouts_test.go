package db

import (
	"strings"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// addRolloutOfProd bypasses the request's own check, so that only the schema can refuse.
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

func TestTheSchemaKeepsAClusterInOneActiveRollout(t *testing.T) {
	s := newStore(t)
	first, err := s.addRolloutOfProd()
	check(t, err)
	_, err = s.addRolloutOfProd()
	expectError(t, err, fault.Conflict, "prod is in another active rollout")
	expect(t, "rollouts", s.count("rollouts"), 1)

	check(t, s.editRollout(first, func(r *fleet.Rollout) { r.State, r.EndedAt = fleet.Cancelled, epoch }))
	_, err = s.addRolloutOfProd()
	check(t, err)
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
