//go:build e2e

package e2e

import (
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"slipway/handlers/api"
	"slipway/internal/e2e/binary"
	"slipway/internal/e2e/rig"
	"slipway/internal/fleet"
	"slipway/internal/lifecycle"
	"slipway/internal/testkit"
)

// kubernetes-sigs/cluster-api-provider-vsphere#3365. The real schema allows no empty list or map where the flags were.
func TestARemovedFlagGoesInTheVersionsPatchAndAWorkersConfigBlocks(t *testing.T) {
	t.Parallel()
	const (
		name                    = "flags"
		controlPlanes, configs  = "controlplane.cluster.x-k8s.io/v1beta2", "bootstrap.cluster.x-k8s.io/v1beta2"
		controlPlane, bootstrap = "KubeadmControlPlane", "KubeadmConfigTemplate"
	)
	kubeconfig := slipwayKubeconfig(t)
	cluster := management.NewCluster(t, rig.ClusterSpec{Name: name, Version: "v1.32.9", ControlPlane: 1, Workers: 0, APIServerArgs: map[string]string{"cloud-provider": "external"}})
	configure := func(spec string) {
		_, err := asAdmin(configs, bootstrap, "default").Patch(t.Context(), name+"-md-0", types.MergePatchType, []byte(`{"spec":{"template":{"spec":`+spec+`}}}`), metav1.PatchOptions{})
		must(t, err)
	}
	configure(`{"preKubeadmCommands":["install v1.32.9"],"joinConfiguration":{"nodeRegistration":{"kubeletExtraArgs":[{"name":"feature-gates","value":"CPUManager=true"}]}}}`)
	o := newOperator(t, kubeconfig, name)
	created := len(cluster.Log())

	o.begin(api.UpgradeRequest{Version: "v1.33.5"})
	requireFindings(t, o.upgrade.Preflight, map[string]string{"removed-flag": "blocker", "old-version-in-config": "blocker"})
	requireMentions(t, encode(o.upgrade.Preflight), bootstrap+" flags-md-0 has the feature gate CPUManager", "preKubeadmCommands[0]", "The plan drops 1 setting", "supports v1.33")
	o.follow("the blockers", func(u api.Upgrade) bool { return u.State == "needs-attention" })
	requireWrites(t, name)

	configure(`{"preKubeadmCommands":null,"joinConfiguration":null}`)
	binary.Call[struct{}](o.Program, http.StatusOK, "POST /upgrades/"+o.upgrade.ID+"/retry", "{}")
	o.succeeds("control-plane", "cni", "workers", "verify")
	if spec := encode(fetch(t, controlPlanes, controlPlane, "default", name+"-cp").Object["spec"]); strings.Contains(spec, "apiServer\"") {
		t.Errorf("the flag is left: %s", spec)
	}
	requireRollOrder(t, cluster, created, rig.ControlPlane, "md-0")
	requireWrites(t, name, patchControlPlane, patchDeployment)
}

// The binaries refuse an unknown flag before they would print their version, and start nothing.
func TestTheRealComponentsRefuseJustTheFlagsThatAreRemovedByTheirMinor(t *testing.T) {
	t.Parallel()
	run := func(c fleet.Component, args ...string) string {
		out, _ := exec.CommandContext(t.Context(), filepath.Join(os.Getenv("KUBEBUILDER_ASSETS"), string(c)), append(args, "--version")...).CombinedOutput()
		return string(out)
	}
	installed := testkit.Must(fleet.ParseVersion(strings.TrimPrefix(run(fleet.APIServer), "Kubernetes ")))
	for _, f := range testkit.Must(lifecycle.Load(lifecycle.File{})).Flags {
		if f.Gate || f.Only != "" || f.Component != fleet.APIServer && f.Component != fleet.ControllerManager {
			continue // the rig needs no other binary
		}
		if out := run(f.Component, "--"+f.Name+"=1"); strings.Contains(out, "unknown flag") != (f.In.Minor <= installed.Minor) {
			t.Errorf("%s removes --%s, and %s of %s says: %.200s", f.In.Series(), f.Name, f.Component, installed, out)
		}
	}
}
