//go:build e2e && linux

package e2e

import (
	"io"
	"math/rand/v2"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"slipway/handlers/api"
	"slipway/internal/e2e/binary"
	"slipway/internal/e2e/rig"
	"slipway/internal/sandbox"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/testkit"
)

func TestAnUpgradeOnRealControllersEndsTheSameWhenKilledEveryFewSeconds(t *testing.T) {
	t.Parallel()
	const name = "battered"
	kubeconfig := slipwayKubeconfig(t)
	cluster := management.NewCluster(t, rig.ClusterSpec{Name: name, Version: oldVersion, ControlPlane: 1, Workers: 1, Image: "node:" + oldVersion})
	o := newOperator(t, kubeconfig, name)
	created := len(cluster.Log())

	o.begin(api.UpgradeRequest{Version: newVersion, Image: "node:" + newVersion})
	kills, random, due := 0, rand.New(rand.NewPCG(1, 0)), time.Now()
	o.follow("its success", func(u api.Upgrade) bool {
		if time.Now().After(due) {
			o.server.Kill()
			o.startAgain()
			kills, due = kills+1, time.Now().Add(time.Duration(random.Int64N(int64(4*time.Second))))
		}
		return u.State == "succeeded"
	})

	if t.Logf("it was killed %d times", kills); kills < 3 {
		t.Error("the upgrade was over too soon to prove anything")
	}
	requireRollOrder(t, cluster, created, rig.ControlPlane, "md-0")
	// A write that a kill cut short may be sent again, and it may also have landed with no answer.
	landed := map[string]bool{}
	for _, w := range management.Writes(t, slipwayUser) {
		if strings.HasPrefix(w.Name, name+"-") {
			answered := w.Code < http.StatusMultipleChoices
			if answered && landed[w.Name] {
				t.Errorf("%s was written twice", w.Name)
			}
			landed[w.Name] = landed[w.Name] || answered
		}
	}
	if len(landed) != 4 {
		t.Errorf("the writes went to %v, want two templates and two groups", landed)
	}
	requireKubelets(t, cluster, newVersion, newVersion)
}

// setDiskFull makes the kernel refuse every write of the server's to a file, or allow them again.
func setDiskFull(s *binary.Server, full bool) {
	limit := unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY}
	if full {
		limit.Cur = 0
	}
	testkit.Check(unix.Prlimit(s.Cmd.Process.Pid, unix.RLIMIT_FSIZE, &limit, nil))
}

func (o *operator) failedReconciles() int {
	r := testkit.Must(http.NewRequestWithContext(o.T.Context(), http.MethodGet, o.server.URL+"/metrics", http.NoBody))
	r.Header.Set("Authorization", "Bearer "+o.Token)
	response, err := http.DefaultClient.Do(r)
	must(o.T, err)
	defer response.Body.Close()
	count := regexp.MustCompile(`slipway_queue_retries_total{queue="upgrade"} (\d+)`).FindSubmatch(testkit.Must(io.ReadAll(response.Body)))
	return testkit.Must(strconv.Atoi(string(count[1])))
}

func TestAFullDiskHoldsTheNextWriteUntilThereIsSpaceAgain(t *testing.T) {
	t.Parallel()
	simulated := testkit.Must(sandbox.Start(20 * time.Millisecond))
	t.Cleanup(simulated.Close)
	owner := simulated.AddManagement("management", "v1beta2")
	cluster := owner.AddCluster(capisim.ClusterSpec{
		Name: "cramped", Version: oldVersion, ControlPlane: 1, CNI: "cilium", Workers: []capisim.Pool{{Name: "a", Replicas: 1}},
	})
	o := newOperator(t, owner.Kubeconfig(), cluster.Name)
	cluster.Freeze(true)
	o.begin(api.UpgradeRequest{Version: newVersion})
	o.waitsFor("has not yet observed")

	setDiskFull(o.server, true)
	refusal := binary.Call[struct{ Detail string }](o.Program, http.StatusInternalServerError, "POST /upgrades/"+o.upgrade.ID+"/pause", "{}")
	if !strings.Contains(refusal.Detail, "disk is full") {
		t.Errorf("a person is told %q", refusal.Detail)
	}
	cluster.Freeze(false)
	await(t, "the control plane's roll", func() bool { return strings.Join(cluster.Versions()["control-plane"], " ") == newVersion })
	sinceTheRoll := o.failedReconciles()
	await(t, "more looks that cannot be stored", func() bool { return o.failedReconciles() >= sinceTheRoll+2 })
	o.waitsFor("control plane") // it can still be read
	if writes := owner.Writes(); len(writes) != 1 {
		t.Fatalf("with the disk full, the writes came to %+v", writes)
	}

	setDiskFull(o.server, false)
	o.succeeds("control-plane", "cni", "workers", "verify")
	if writes := owner.Writes(); len(writes) != 2 || cluster.WorkersStartedEarly() {
		t.Errorf("the writes came to %+v", writes)
	}
}
