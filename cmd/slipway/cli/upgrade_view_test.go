package cli

import (
	"strings"
	"testing"

	"slipway/handlers/api"
	"slipway/internal/fleet"
)

func TestTheRequestThatRepairsEtcdNamesItsOwnFlag(t *testing.T) {
	var p printer
	describeRepair(&p, "c1", &api.Repair{Version: "v1.34.1", ControlPlaneImage: "good", Groups: []api.UnfinishedGroup{
		{Kind: fleet.EtcdKind, Name: "prod-etcd", Stuck: true}, {Name: "prod-cp", ControlPlane: true},
	}})
	if got, want := p.text.String(), "request c1 v1.34.1 --etcd-image IMAGE --control-plane-image 'good'\n"; !strings.HasSuffix(got, want) {
		t.Errorf("got %q, want it to end with %q", got, want)
	}
}
