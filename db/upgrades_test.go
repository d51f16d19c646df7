package db

import (
	"errors"
	"testing"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

func TestOneOfManyRacingUpgradesOfAClusterIsStored(t *testing.T) {
	s, prod := newStore(t), imported("prod")
	handles := []store{s, openStore(t, s.path)}
	codes := race(12, func(i int) error { return handles[i%2].addUpgrade(requested(prod)) })

	expect(t, "outcomes", codes, map[fault.Code]int{"": 1, fault.Conflict: 11})
	expect(t, "audit rows", s.count("events"), 1)
	check(t, s.addUpgrade(requested(imported("another"))))
}

func TestAnEndedUpgradeMakesRoomForTheNext(t *testing.T) {
	s, prod := newStore(t), imported("prod")
	first, second := requested(prod), requested(prod)
	check(t, s.addUpgrade(first))
	expectError(t, s.addUpgrade(second), fault.Conflict, "prod already has an active upgrade")
	check(t, s.decide(first, fleet.Cancel))
	check(t, s.addUpgrade(second))

	active, err := s.ActiveUpgrades(t.Context())
	check(t, err)
	expect(t, "active upgrades", active, []fleet.Upgrade{s.upgrade(second.ID)})
}

func TestTheSchemaAgreesWithFleetOnWhichStatesAreFinal(t *testing.T) {
	s := newStore(t)
	for _, state := range fleet.UpgradeStates {
		for _, ended := range []time.Time{{}, epoch} {
			u := requested(imported("prod"))
			u.State, u.EndedAt = state, ended
			expect(t, "stored as "+string(state)+" with the end "+ended.String(), s.addUpgrade(u) == nil, state.Final() != ended.IsZero())
		}
	}
}

func TestAPlanIsFrozen(t *testing.T) {
	s, u := newStore(t), requested(imported("prod"))
	check(t, s.addUpgrade(u))

	expectError(t, s.sql(`UPDATE upgrades SET plan = '{}'`), fault.Internal, "a plan is frozen")
	expectError(t, s.sql(`UPDATE upgrades SET cluster_id = 'another'`), fault.Internal, "a plan is frozen")
	s.update(func(tx Tx) error {
		_, err := tx.ChangeUpgrade(t.Context(), u.ID, func(u *fleet.Upgrade) error { u.Plan.To = "v2.0.0"; return nil })
		return err
	})
	expect(t, "the plan", s.upgrade(u.ID).Plan, u.Plan)
}

func TestAChangeThatFailsStoresNothing(t *testing.T) {
	s, u := newStore(t), requested(imported("prod"))
	check(t, s.addUpgrade(u))
	s.update(func(tx Tx) error {
		_, err := tx.ChangeUpgrade(t.Context(), u.ID, func(u *fleet.Upgrade) error { u.Fail("half done", epoch); return errors.New("no") })
		expectError(t, err, fault.Internal, "no")
		return nil
	})
	expect(t, "the state", s.upgrade(u.ID).State, fleet.AwaitingApproval)
	expectError(t, s.decide(requested(imported("unknown")), fleet.Cancel), fault.NotFound, "no such upgrade")
}

func TestEveryFieldOfAnUpgradeComesBack(t *testing.T) {
	at := func(minutes time.Duration) time.Time { return epoch.Add(minutes * time.Minute) }
	ref := fleet.Ref{APIVersion: "a/v1", Kind: "K", Namespace: "ns", Name: "<n>", UID: "uid"}
	want := fleet.Upgrade{
		ID: "id", ClusterID: "cluster", ClusterName: "prød", Requester: olga, State: fleet.Failed, Status: "Failed: “why”",
		Kind: fleet.CAPI,
		Plan: fleet.Plan{ClusterID: "cluster", From: "v1.33.5", To: "v1.34.1", HoldWorkers: true, Warnings: []string{"a & b"}, Steps: []fleet.Step{{
			Phase: fleet.PhaseWorkers, Title: "Roll", Version: "v1.34.1", Object: ref, CopyOf: ref, Changes: []fleet.Change{{Field: "f", Old: "o", New: "n"}},
		}}},
		Approvals: []fleet.Approval{{By: "abe", Stage: fleet.StageWorkers, PlanHash: "hash", Reason: "r", Self: true, At: at(1), ExpiresAt: at(2)}},
		Progress: []fleet.Progress{{
			State: fleet.StepFailed, Write: fleet.WriteAccepted, Summary: "s", Want: 3, StartedAt: at(3), EndedAt: at(4),
			Machines: []fleet.Machine{{Name: "m", State: fleet.MachineDraining, Version: "v1.33.5", Detail: "d"}},
		}},
		CreatedAt: at(5), StartedAt: at(6), EndedAt: at(7), ObservedAt: at(8), UnobservedSince: at(9),
	}

	added := newStore(t)
	check(t, added.addUpgrade(want))
	expect(t, "as added", added.upgrade("id"), want)

	changed := newStore(t)
	check(t, changed.addUpgrade(fleet.Upgrade{
		ID: "id", ClusterID: "cluster", ClusterName: "prød", Requester: olga, State: fleet.Running, Kind: want.Kind, Plan: want.Plan, CreatedAt: want.CreatedAt,
	}))
	changed.update(func(tx Tx) error {
		_, err := tx.ChangeUpgrade(t.Context(), "id", func(u *fleet.Upgrade) error { *u = want; return nil })
		return err
	})
	expect(t, "as changed", changed.upgrade("id"), want)
}
