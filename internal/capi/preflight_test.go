package capi

import (
	"slices"
	"strings"
	"testing"

	"slipway/internal/fleet"
	"slipway/internal/kube"
)

func TestSickStackedEtcdOrStaticPodsBlockThoughEveryNodeIsReady(t *testing.T) {
	t.Parallel()
	for _, condition := range []string{"EtcdClusterHealthy", "ControlPlaneComponentsHealthy"} {
		o := settled(oldVersion, oldVersion)
		o.controlPlane.Status.Conditions = says(condition, kube.False)
		if r := o.settledResult(fleet.Plan{}, noon); r.Outcome != fleet.Blocker || !strings.Contains(r.Objects[0], condition) {
			t.Errorf("got %+v", r)
		}
	}
}

func TestEachSickControlPlaneMachineIsABlockerOfItsOwn(t *testing.T) {
	t.Parallel()
	keys := func(sick int) []string {
		o := settled(oldVersion, oldVersion)
		o.machines[sick].Status.Conditions = says("NodeHealthy", kube.False)
		return o.settledResult(fleet.Plan{}, noon).Keys
	}
	if first, second := keys(0), keys(1); len(first) != 1 || slices.Equal(first, second) {
		t.Errorf("got the keys %q and %q", first, second)
	}
}
