package jobs_test

import (
	"crypto/sha256"
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
)

// releasedUpgrade is the columns of an upgrade that commit 80bcd56 planned and approved on its sandbox. The files are never edited.
type releasedUpgrade struct {
	State                                       string
	Plan, Approvals, Progress, Preflight, Terms json.RawMessage
}

var approvalExpiry = regexp.MustCompile(`"expiresAt":"[^"]+"`)

func refsOf(step fleet.Step) []fleet.Ref { return []fleet.Ref{step.Object, step.CopyOf, step.Awaits} }

// replaceWithReleased cancels the requested upgrade, and stores the one that the release approved for the same cluster.
// A sandbox has new UIDs in each run, so those are replaced in the stored text, and the approval gets the hash of that text.
func (v upgradeFixture) replaceWithReleased() upgradeFixture {
	var row releasedUpgrade
	var released fleet.Plan
	testkit.Check(json.Unmarshal(testkit.Must(os.ReadFile("testdata/release/"+string(v.named("prod").Kind)+".json")), &row))
	testkit.Check(json.Unmarshal(row.Plan, &released))
	requireWords(v.t, string(row.Approvals), `"planHash":"`+released.Hash()+`"`)

	today := v.upgrade().Plan
	uids := map[string]string{}
	for _, step := range today.Steps {
		for _, ref := range refsOf(step) {
			uids[ref.String()] = ref.UID
		}
	}
	plan := strings.Replace(string(row.Plan), released.ClusterID, today.ClusterID, 1)
	for _, step := range released.Steps {
		for _, ref := range refsOf(step) {
			if ref.UID != "" {
				plan = strings.ReplaceAll(plan, ref.UID, uids[ref.String()])
			}
		}
	}
	approvals := strings.Replace(string(row.Approvals), released.Hash(), fmt.Sprintf("%x", sha256.Sum256([]byte(plan))), 1)
	approvals = approvalExpiry.ReplaceAllString(approvals, `"expiresAt":"`+time.Now().Add(time.Hour).Format(time.RFC3339)+`"`)

	v.decide(fleet.Cancel)
	v.stop()
	defer v.start()
	// The release had no column for the kind, which a migration fills in.
	file := testkit.Must(sql.Open("sqlite3", v.dbFile))
	defer file.Close()
	testkit.Must(file.ExecContext(v.ctx(), `
		INSERT INTO upgrades (id, kind, cluster_id, cluster_name, requester_id, requester_name, state, status,
			created_at, started_at, ended_at, observed_at, unobserved_since, plan, approvals, progress, preflight, terms)
		SELECT 'released', kind, cluster_id, cluster_name, requester_id, requester_name, ?, '', created_at, created_at, 0, 0, 0, ?, ?, ?, ?, ? FROM upgrades`,
		row.State, plan, approvals, string(row.Progress), string(row.Preflight), string(row.Terms)))
	v.id = "released"
	return v
}

func TestAnUpgradeThatTheReleaseApprovedRunsToItsEnd(t *testing.T) {
	t.Parallel()
	t.Run("Cluster API", func(t *testing.T) {
		v := newFixture(t).request("v1beta2", prod(pinsImage, managedEtcd), withImage("ami-"+newVersion)).replaceWithReleased()
		v.awaitState(fleet.Succeeded)
		v.requireRolls("control-plane", "a", "b")
	})
	t.Run("EKS Anywhere", func(t *testing.T) {
		v := newFixture(t).request("v1beta1", prod(onVSphere, managedEtcd), newVSphereImage).replaceWithReleased()
		v.requireAnywhereSuccess("", "")
		v.requireRolls("etcd", "control-plane", "a", "b")
	})
	t.Run("EKS", func(t *testing.T) {
		f := newFixture(t).requestEKS(awssim.EKSSpec{})
		f.upgradeFixture = f.replaceWithReleased()
		f.requireSuccess(everyUpdate...)
	})
}
