//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"slipway/handlers/api"
	"slipway/internal/e2e/binary"
	"slipway/internal/e2e/rig"
	"slipway/internal/sandbox"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
)

func TestAnAlertHaltsAPatchOfRealClustersAndTheCanaryGoesBack(t *testing.T) {
	t.Parallel()
	const canary, second = "pilot", "convoy"
	const patchVersion = "v1.33.6" // so that the revert takes the control plane back a patch
	const patchImage = "kindest/node:" + patchVersion
	kubeconfig, clusters := slipwayKubeconfig(t), map[string]*rig.Cluster{}
	for _, name := range []string{canary, second} {
		clusters[name] = management.NewCluster(t, rig.ClusterSpec{Name: name, Version: oldVersion, ControlPlane: 1, Workers: 1, Image: oldImage})
	}
	monitoring, config := monitored(t, fmt.Sprintf("catalog: [{version: %s, images: {docker: %q}}]", patchVersion, patchImage), canary, second)
	o := newOperator(t, kubeconfig, canary, "--config", config)

	patch := draftPatch(o.Program, o.cluster, o.discovered(second))
	requireWrites(t, canary)
	patch.haltInSoak(monitoring)
	requireMachineImages(t, canary, patchImage, patchImage)
	requireKubelets(t, clusters[canary], patchVersion, patchVersion)
	requireWrites(t, canary, createTemplate, patchControlPlane, createTemplate, patchDeployment)

	patched := len(clusters[canary].Log())
	patch.revert(oldImage, patchImage)
	requireMachineImages(t, canary, oldImage, oldImage)
	requireKubelets(t, clusters[canary], oldVersion, oldVersion)
	requireRollOrder(t, clusters[canary], patched, "md-0", rig.ControlPlane) // the workers never pass the control plane
	requireWrites(t, second)
}

func TestAnAlertHaltsAPatchOfEKSClustersAndTheCanaryGoesBack(t *testing.T) {
	t.Parallel()
	const region, group = "eu-west-1", "general"
	simulation := testkit.Must(sandbox.Start(50 * time.Millisecond))
	t.Cleanup(simulation.Close)
	cloud := simulation.AWS()
	add := func(name string) *awssim.EKSCluster {
		return cloud.Region(awssim.DefaultAccountID, region).AddEKSCluster(awssim.EKSSpec{Name: name, Groups: []awssim.EKSGroup{{Name: group, Nodes: 2}}})
	}
	canary, second := add("canary"), add("second")
	oldRelease, oldAMIs := canary.Group(group).Release, canary.NodeImages()
	newRelease := cloud.PublishRelease("1.33", 72*time.Hour)

	monitoring, config := monitored(t, "aws: {regions: ["+region+"]}", canary.Name, second.Name)
	slipway := binary.New(t)
	slipway.Env = append(slipway.Env, binary.AWSAt(cloud.URL)...)
	o := &operator{Program: slipway.AdminOf(slipway.Start("serve", "--listen", "127.0.0.1:0", "--config", config))}
	for _, name := range []string{canary.Name, second.Name} {
		binary.Call[struct{}](o.Program, http.StatusCreated, "POST /clusters", encode(map[string]string{"name": name, "eksName": name}))
	}

	patch := draftPatch(o.Program, o.discovered(canary.Name), o.discovered(second.Name))
	cloud.PublishRelease("1.33", 0) // too late for this rollout
	patch.haltInSoak(monitoring)
	if got := canary.Group(group).Release; got != newRelease || slices.Equal(canary.NodeImages(), oldAMIs) {
		t.Errorf("the canary has the release %s and the AMIs %v, want %s", got, canary.NodeImages(), newRelease)
	}

	patch.revert(oldRelease, newRelease)
	if got := canary.Group(group).Release; got != oldRelease || !slices.Equal(canary.NodeImages(), oldAMIs) {
		t.Errorf("after the revert, the canary has the release %s and the AMIs %v, want %s and %v", got, canary.NodeImages(), oldRelease, oldAMIs)
	}
	if len(canary.Updates()) != 2 || len(second.Updates()) != 0 {
		t.Errorf("EKS has run %+v for the canary, and %+v for the second cluster", canary.Updates(), second.Updates())
	}
}

// monitored starts a real Prometheus and Alertmanager that see the clusters as healthy.
// It returns a config file that has the settings, and a check on each server.
func monitored(t *testing.T, settings string, clusters ...string) (m *rig.Monitoring, config string) {
	m, config = rig.StartMonitoring(t), filepath.Join(t.TempDir(), "slipway.yaml")
	for _, name := range clusters {
		m.SetErrorRatio(t, name, rig.MaxErrorRatio/10)
	}
	// The query's bound is above the alert's, so it is the alert that halts a rollout.
	must(t, os.WriteFile(config, fmt.Appendf(nil, `%s
checks:
- {name: alerts, type: alertmanager, url: %q, interval: 1s, matchers: ['cluster="{{cluster}}"', 'severity="critical"']}
- {name: errors, type: prometheus, url: %q, interval: 1s, query: '%s{cluster="{{cluster}}"}', max: %v}
`, settings, m.AlertmanagerURL, m.PrometheusURL, rig.ErrorRatio, 10*rig.MaxErrorRatio), 0o600))
	return m, config
}

// patchRollout has one cluster in each of two waves.
type patchRollout struct {
	*rolloutClient
	canary, second api.Cluster
}

// draftPatch returns once the preview is complete. The soak is many times as long as the alert takes to fire.
func draftPatch(p binary.Program, canary, second api.Cluster) patchRollout {
	p.T.Helper()
	c := preview(p, "POST /rollouts", fmt.Sprintf(`{"patch": true, "waves": [{"clusterIds": [%q], "soak": "45s"}, {"clusterIds": [%q]}]}`, canary.ID, second.ID))
	if c.State != "awaiting-approval" || c.Tally.TakingPart != 2 {
		p.T.Fatalf("the preview is %+v", c.Rollout)
	}
	return patchRollout{c, canary, second}
}

// haltInSoak approves the rollout, and fires the alert once the canary's checks have passed in its soak.
// It returns when the second wave would have begun.
func (p patchRollout) haltInSoak(monitoring *rig.Monitoring) {
	p.T.Helper()
	p.decide("approve", "")
	await(p.T, "both checks to pass in the soak", func() bool {
		if p.read(); p.State != "running" {
			p.T.Fatalf("before the alert, the rollout is %s: %s", p.State, p.WaitingFor+p.Outcome)
		}
		return p.sawInSoak("alerts", "pass") && p.sawInSoak("errors", "pass")
	})
	monitoring.SetErrorRatio(p.T, p.canary.Name, 2*rig.MaxErrorRatio)
	p.await("running")
	soakEnd := p.Waves[0].SoakEndsAt
	await(p.T, "the time of the soak to pass", func() bool { return time.Now().After(soakEnd) })

	p.read()
	if p.State != "needs-attention" || !strings.HasPrefix(p.WaitingFor, "Halted by "+p.canary.Name) || !strings.Contains(p.WaitingFor, rig.ErrorAlert) {
		p.T.Fatalf("after the alert, the rollout is %s: %s", p.State, p.WaitingFor+p.Outcome)
	}
	if !p.sawInSoak("alerts", "fail") || !p.Waves[1].StartedAt.IsZero() {
		p.T.Errorf("the failure was not kept, or the second wave began: %+v", p.Waves[1])
	}
}

func (p patchRollout) sawInSoak(check, outcome string) bool {
	p.T.Helper()
	results := binary.Call[api.List[api.CheckResult]](p.Program, http.StatusOK, "GET /upgrades/"+p.Waves[0].Clusters[0].UpgradeID+"/checks?limit=500", "")
	return slices.ContainsFunc(results.Items, func(r api.CheckResult) bool { return r.Soak && r.Check == check && r.Outcome == outcome })
}

// revert takes the canary back while its alert still fires, and reads the reports of both rollouts.
func (p patchRollout) revert(oldImage, newImage string) {
	p.T.Helper()
	back := preview(p.Program, "POST /rollouts/"+p.ID+"/revert", `{"reason": "The shop fails"}`)
	if p.read(); p.State != "cancelled" || back.State != "awaiting-approval" || back.Tally.Total != 1 {
		p.T.Fatalf("the patch is %s, and its revert is %+v", p.State, back.Rollout)
	}
	back.decide("approve", "")
	if back.await("running"); back.State != "succeeded" {
		p.T.Fatalf("the revert is %+v", back.Rollout)
	}
	p.requireReport(p.canary.Name, p.second.Name, oldImage, newImage, rig.ErrorAlert, back.ID,
		"yes, by the upgrade "+back.Waves[0].Clusters[0].UpgradeID, "nothing was written")
	back.requireReport(p.canary.Name, oldImage, newImage, p.ID)
}

func (c *rolloutClient) requireReport(words ...string) {
	c.T.Helper()
	report := strings.ReplaceAll(c.Text(http.StatusOK, "GET /rollouts/"+c.ID+"/report", ""), `\`, "") // without Markdown's escapes
	c.T.Log(report)
	for _, word := range words {
		if !strings.Contains(report, word) {
			c.T.Errorf("the report does not say %q", word)
		}
	}
}

// requireMachineImages waits until the cluster's infrastructure machines have these images. An old one outlasts its Node by a moment.
func requireMachineImages(t *testing.T, cluster string, want ...string) {
	t.Helper()
	var got []string
	poll := time.Tick(250 * time.Millisecond)
	if !testkit.Eventually(time.Minute, func() bool {
		<-poll
		machines, err := asAdmin("infrastructure.cluster.x-k8s.io/v1beta2", "DockerMachine", metav1.NamespaceDefault).
			List(t.Context(), metav1.ListOptions{LabelSelector: "cluster.x-k8s.io/cluster-name=" + cluster})
		must(t, err)
		got = nil
		for _, m := range machines.Items {
			image, _, _ := unstructured.NestedString(m.Object, "spec", "customImage")
			got = append(got, image)
		}
		return slices.Equal(got, want)
	}) {
		t.Errorf("the machines of %s run %q, want %q", cluster, got, want)
	}
}
