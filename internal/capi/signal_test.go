package capi

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"slipway/internal/kube"
)

// signal is a tempting way to tell that a roll is done.
type signal struct {
	name       string
	apiVersion string // "" means both
	done       func(f frame, r recorded, version string) bool
}

func observed(r recorded) bool { return r.Status.ObservedGeneration == r.Meta.Generation }

func updated(r recorded) int { return max(r.Status.Updated, r.Status.UpToDate) }

func counted(r recorded) bool {
	return r.Status.Replicas == traceReplicas && r.Status.Ready == traceReplicas && updated(r) == traceReplicas
}

func clusterSays(condition, status string) func(frame, recorded, string) bool {
	return func(f frame, _ recorded, _ string) bool { return f.only("Cluster").is(condition, status) }
}

var clusterSignals = []signal{
	{"Cluster status.controlPlaneReady", "v1beta1", func(f frame, _ recorded, _ string) bool { return f.only("Cluster").Status.ControlPlaneReady }},
	{"Cluster ControlPlaneReady=True", "v1beta1", clusterSays("ControlPlaneReady", kube.True)},
	{"Cluster Ready=True", "v1beta1", clusterSays("Ready", kube.True)},
	{"Cluster ControlPlaneAvailable=True", "v1beta2", clusterSays("ControlPlaneAvailable", kube.True)},
	{"Cluster ControlPlaneMachinesUpToDate=True", "v1beta2", clusterSays("ControlPlaneMachinesUpToDate", kube.True)},
	{"Cluster RollingOut=False", "v1beta2", clusterSays("RollingOut", kube.False)},
}

var controlPlaneSignals = []signal{
	{"status.ready", "v1beta1", func(_ frame, r recorded, _ string) bool { return r.Status.IsReady }},
	{"Ready=True", "v1beta1", func(_ frame, r recorded, _ string) bool { return r.is("Ready", kube.True) }},
	{"status.version at target", "", func(_ frame, r recorded, v string) bool { return r.Status.Version == v }},
	{"observed, Available, status.version at target", "", func(_ frame, r recorded, v string) bool {
		return observed(r) && r.is("Available", kube.True) && r.Status.Version == v
	}},
}

var workerSignals = []signal{
	{"phase Running", "", func(_ frame, r recorded, _ string) bool { return r.Status.Phase == "Running" }},
	{"observed, all counts, every Machine at target", "", func(f frame, r recorded, v string) bool {
		behind := func(name string) bool { return f.raw["Machine"][name].Spec.Version != v }
		return observed(r) && counted(r) && !slices.ContainsFunc(f.machinesOf(deploymentLabel), behind)
	}},
}

var groupSignals = []signal{
	{"readyReplicas == spec.replicas", "", func(_ frame, r recorded, _ string) bool { return r.Status.Ready == traceReplicas }},
	{"up to date == spec.replicas", "", func(_ frame, r recorded, _ string) bool { return updated(r) == traceReplicas }},
	{"up to date == status.replicas", "", func(_ frame, r recorded, _ string) bool { return updated(r) == r.Status.Replicas }},
	{"all counts at spec.replicas", "", func(_ frame, r recorded, _ string) bool { return counted(r) }},
	{"observed, all counts", "", func(_ frame, r recorded, _ string) bool { return observed(r) && counted(r) }},
	{"observed, Available=True", "", func(_ frame, r recorded, _ string) bool { return observed(r) && r.is("Available", kube.True) }},
	{"observed, Ready=True", "v1beta1", func(_ frame, r recorded, _ string) bool { return observed(r) && r.is("Ready", kube.True) }},
	{"observed, RollingOut=False", "v1beta2", func(_ frame, r recorded, _ string) bool { return observed(r) && r.is("RollingOut", kube.False) }},
}

func (s signal) appliesTo(tr trace) bool { return s.apiVersion == "" || s.apiVersion == tr.apiVersion }

// wrongFor returns for how long the signal said done between the patch and the end of the roll, or of the trace.
func (s signal) wrongFor(tr trace, r roll) (total time.Duration) {
	for i := r.patched; i < min(r.over, len(tr.frames)-1); i++ {
		if f := tr.frames[i]; s.done(f, f.only(r.step.Object.Kind), r.step.Version) {
			total += tr.frames[i+1].at - f.at
		}
	}
	return total
}

func TestTheClustersStatusSaysDoneEarlyInEveryTrace(t *testing.T) {
	inEveryTrace(t, func(t *testing.T, tr trace) {
		for _, s := range clusterSignals {
			if s.appliesTo(tr) && s.wrongFor(tr, tr.controlPlane) == 0 {
				t.Errorf("%s was never wrong, so this trace would not catch a gate that trusts it", s.name)
			}
		}
	})
}

// Run with -v for the table in docs/reference/testing.md.
func TestHowLongEachSimplerSignalSaysDoneTooEarly(t *testing.T) {
	t.Parallel()
	whole := signal{name: "(length of the roll)", done: func(frame, recorded, string) bool { return true }}
	var text strings.Builder
	var neverWrong []string
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, part := range []struct {
		kind    string
		roll    func(trace) roll
		signals []signal
	}{
		{kubeadmKind, func(tr trace) roll { return tr.controlPlane }, slices.Concat([]signal{whole}, clusterSignals, controlPlaneSignals, groupSignals)},
		{deploymentKind, func(tr trace) roll { return tr.workers }, slices.Concat([]signal{whole}, workerSignals, groupSignals)},
	} {
		fmt.Fprintf(table, "\n%s, seconds\tAPI\t%s\n", part.kind, strings.Join(traceNames, "\t"))
		for _, s := range part.signals {
			rows, wrong := map[string]string{}, false
			for _, tr := range allTraces(t) {
				if s.appliesTo(tr) {
					span := s.wrongFor(tr, part.roll(tr))
					rows[tr.apiVersion] += fmt.Sprintf("\t%.1f", span.Seconds())
					wrong = wrong || span > 0
				}
			}
			if !wrong {
				neverWrong = append(neverWrong, part.kind+": "+s.name)
			}
			for _, apiVersion := range apiVersions {
				if rows[apiVersion] != "" {
					fmt.Fprintf(table, "%s\t%s%s\n", s.name, apiVersion, rows[apiVersion])
				}
			}
		}
	}
	check(t, table.Flush())
	t.Log(text.String())

	// Both of these fail for a MachineDeployment, so neither would do as the one gate.
	if want := []string{"KubeadmControlPlane: observed, all counts", "KubeadmControlPlane: observed, Ready=True"}; !slices.Equal(neverWrong, want) {
		t.Errorf("the signals that were never wrong are %q, want %q", neverWrong, want)
	}
}
