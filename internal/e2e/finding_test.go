//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"slipway/handlers/api"
	"slipway/internal/e2e/rig"
)

// requireFindings takes the outcome of each check that must not pass.
func requireFindings(t *testing.T, p api.Preflight, want map[string]string) {
	t.Helper()
	if len(p.Findings) == 0 {
		t.Fatal("preflight has not run")
	}
	got := map[string]string{}
	for _, f := range p.Findings {
		if f.Outcome != "pass" && f.Check != "unknown-version" { // which goes by how far the other tests' clusters have got
			got[f.Check] += f.Outcome // a second finding must not hide the first
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("the findings (-want +got):\n%s\nin %s", diff, encode(p))
	}
}

func requireMentions(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is missing from %s", word, text)
		}
	}
}

// diagnoses follows the upgrade until it names the cause. It logs the time since the first matching event of the Machine that it blames.
func (o *operator) diagnoses(cause string, cluster *rig.Cluster, evidence func(rig.Event) bool) api.Diagnosis {
	o.T.Helper()
	o.follow("the diagnosis "+cause, func(u api.Upgrade) bool { return len(u.Diagnoses) > 0 && u.Diagnoses[0].Cause == cause })
	named, d := time.Now(), o.upgrade.Diagnoses[0]
	e := awaitMachine(o.T, cluster, "the evidence against "+d.Machine, func(e rig.Event) bool { return e.Name == d.Machine && evidence(e) })
	o.T.Logf("%s was named %s after its evidence", cause, named.Sub(e.At).Round(10*time.Millisecond))
	return d
}

// awaitMachine returns the first event of a Machine that matches, once the watch log has one.
func awaitMachine(t *testing.T, cluster *rig.Cluster, what string, matches func(rig.Event) bool) (first rig.Event) {
	t.Helper()
	await(t, what, func() bool {
		log := cluster.Log()
		i := slices.IndexFunc(log, func(e rig.Event) bool { return e.Kind == "Machine" && matches(e) })
		if i >= 0 {
			first = log[i]
		}
		return i >= 0
	})
	return first
}
