package db

import (
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

var (
	epoch = time.Date(2030, 1, 2, 3, 4, 5, 6e6, time.UTC)
	olga  = account.User{ID: "olga-id", Name: "olga"}
)

// store is a database whose methods end the test on an error.
type store struct {
	*DB
	t    *testing.T
	path string
}

func newStore(t *testing.T) store {
	t.Helper()
	return openStore(t, filepath.Join(t.TempDir(), "slipway.db"))
}

func openStore(t *testing.T, path string) store {
	t.Helper()
	d, err := Open(t.Context(), path)
	check(t, err)
	t.Cleanup(func() { check(t, d.Close()) })
	return store{d, t, path}
}

func (s store) update(change func(Tx) error) {
	s.t.Helper()
	check(s.t, s.Update(s.t.Context(), change))
}

// sql runs a statement that no query of the package would.
func (s store) sql(statement string) error {
	return s.Update(s.t.Context(), func(tx Tx) error { return tx.exec(s.t.Context(), statement) })
}

func (s store) count(from string) int {
	s.t.Helper()
	n, err := one(s.t.Context(), s.Reader, "row", itself[int], "SELECT count(*) FROM "+from)
	check(s.t, err)
	return n
}

func (s store) addClusters(added ...fleet.Cluster) {
	s.t.Helper()
	for _, c := range added {
		s.update(func(tx Tx) error { return tx.AddCluster(s.t.Context(), c) })
	}
}

func (s store) addUpgrade(u fleet.Upgrade) error {
	return s.Update(s.t.Context(), func(tx Tx) error { return tx.AddUpgrade(s.t.Context(), &u) })
}

func (s store) decide(u fleet.Upgrade, action fleet.Action) error {
	d := fleet.Decision{Action: action, By: account.User{ID: "abe-id", Name: "abe", Role: account.Approver}, PlanHash: u.Plan.Hash()}
	return s.Update(s.t.Context(), func(tx Tx) error {
		_, err := tx.ChangeUpgrade(s.t.Context(), u.ID, func(u *fleet.Upgrade) error { return u.Decide(d, epoch) })
		return err
	})
}

func (s store) cluster(id string) fleet.Cluster {
	s.t.Helper()
	c, err := s.Cluster(s.t.Context(), id)
	check(s.t, err)
	return c
}

func (s store) upgrade(id string) fleet.Upgrade {
	s.t.Helper()
	u, err := s.Upgrade(s.t.Context(), id)
	check(s.t, err)
	return u
}

func imported(name string) fleet.Cluster {
	return fleet.Cluster{ID: fleet.NewID(), Name: name, Kind: fleet.External, Report: fleet.Report{Identity: fleet.NewID()}, CreatedAt: epoch}
}

func discovered(name string, in fleet.Cluster) fleet.Cluster {
	return fleet.Cluster{ID: fleet.NewID(), Name: name, Kind: fleet.CAPI, ManagementID: in.ID, Source: fleet.Source{UID: fleet.NewID()}, CreatedAt: epoch}
}

func requested(c fleet.Cluster) fleet.Upgrade {
	plan := fleet.Plan{ClusterID: c.ID, From: "v1.33.5", To: "v1.34.1", Steps: []fleet.Step{{Phase: fleet.PhaseVerify}}}
	return fleet.NewUpgrade(c, plan, fleet.Scheduling{}, olga, epoch)
}

// race starts n calls at once, and counts how they ended. Success has the empty code.
func race(n int, call func(i int) error) map[fault.Code]int {
	var running sync.WaitGroup
	errs, start := make([]error, n), make(chan struct{})
	for i := range n {
		running.Go(func() { <-start; errs[i] = call(i) })
	}
	close(start)
	running.Wait()
	codes := map[fault.Code]int{}
	for _, err := range errs {
		codes[fault.CodeOf(err)]++
	}
	return codes
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func expectError(t *testing.T, err error, code fault.Code, text string) {
	t.Helper()
	if fault.CodeOf(err) != code || !strings.Contains(err.Error(), text) {
		t.Errorf("got the error %q (%v), want %q with %q", fault.CodeOf(err), err, code, text)
	}
}
