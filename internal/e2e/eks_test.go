//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	sdkeks "github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/eks/types"

	"slipway/internal/addons"
	"slipway/internal/aws"
	"slipway/internal/e2e/binary"
	"slipway/internal/e2e/browser"
	"slipway/internal/e2e/rig"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/lifecycle"
	"slipway/internal/preflight"
	"slipway/internal/testkit"
)

func testMotoDiscovery(t *testing.T, moto *rig.Moto, cloud *aws.Cloud) {
	vpc, endpoints := moto.AddVPC(t, "many"), map[string]string{}
	for i := range 3 {
		name := fmt.Sprint("found-", i)
		endpoints[name] = fleet.EndpointKey(*testkit.Must(sdkeks.NewFromConfig(moto.Config).CreateCluster(t.Context(), &sdkeks.CreateClusterInput{
			Name: &name, Version: new("1.33"), RoleArn: new("arn:aws:iam::123456789012:role/eks"), Tags: map[string]string{"env": "prod"},
			ResourcesVpcConfig: &types.VpcConfigRequest{SubnetIds: []string{vpc.PrivateSubnet}},
		})).Cluster.Endpoint)
	}
	found, err := cloud.HostedClusters(t.Context(), fleet.Scope{})
	must(t, err)
	found = slices.DeleteFunc(found, func(e fleet.HostedCluster) bool { return endpoints[e.Name] == "" })
	if len(found) != len(endpoints) {
		t.Errorf("found %+v", found)
	}
	for _, e := range found {
		if e.Endpoint != endpoints[e.Name] || e.Version != "v1.33" || e.Scope.String() != "default/"+rig.MotoRegion || e.Labels()["env"] != "prod" {
			t.Errorf("found %+v", e)
		}
	}
	if elsewhere, err := cloud.HostedClusters(t.Context(), fleet.Scope{Account: "prod"}); err != nil || len(elsewhere) > 0 {
		t.Errorf("another account has %+v, %v", elsewhere, err)
	}
}

func TestTwoPeopleUpgradeAnEKSClusterInTheBrowser(t *testing.T) {
	t.Parallel()
	demo := binary.Demo(t, "--tick", "700ms")
	admin := browser.OnDemo(t, demo.URL, "admin")
	admin.Open(demo.URL + "/eks-clusters?q=mobile-dev-eu")
	admin.Follow(`button[name=only][value="default/eu-west-1/mobile-dev-eu"]`)
	admin.Open(demo.URL + "/clusters?q=mobile-dev-eu")
	admin.Follow("#list a.name")
	browser.Evaluate[string](admin, `document.querySelector("[name=version]").value = ""`)
	admin.Fill("version", "1.34")
	admin.Follow("#request button")
	admin.Reads("#plan", "v1.20.4-eksbuild.10")

	approver := browser.OnDemo(t, demo.URL, "approver")
	approver.Open(browser.Evaluate[string](admin, "location.href"))
	approver.Follow("#approve-plan button.primary")
	admin.Sees(`#phase-addons[aria-current]`)
	admin.Sees(`h1 [data-state="succeeded"]`)
	admin.Reads("#status", "Verified 5 Nodes ready at v1.34")
}

func TestTheManifestForEKSAllowsWhatItsDriverReads(t *testing.T) {
	t.Parallel()
	// The group of a namespace's ServiceAccounts stands in for that of an access entry.
	manifest := strings.Replace(string(testkit.Must(os.ReadFile("../../docs/rbac-eks.yaml"))), "name: slipway\n", "name: system:serviceaccounts:on-eks\n", 1) +
		"---\n{apiVersion: v1, kind: Namespace, metadata: {name: on-eks}}\n---\n{apiVersion: v1, kind: ServiceAccount, metadata: {name: slipway, namespace: on-eks}}\n"
	path := filepath.Join(t.TempDir(), "rbac.yaml")
	must(t, os.WriteFile(path, []byte(manifest), 0o600))
	kubeconfig := management.Kubeconfig(t, path, "on-eks", "slipway")

	report, _, err := kube.Inspector{}.Inspect(t.Context(), fleet.Target{Kubeconfig: kubeconfig})
	if err != nil || report.NodesProblem != "" {
		t.Fatalf("a check gave %+v, %v", report, err)
	}
	client := testkit.Must(kube.Connect(fleet.Target{Kubeconfig: kubeconfig}))
	for _, kind := range []string{kube.DaemonSet, kube.Deployment} {
		_, err := client.Workloads(t.Context(), kind, "kube-system", "coredns")
		must(t, err)
	}
	removed := testkit.Must(lifecycle.Load(lifecycle.File{})).Removed(fleet.Version{Major: 1, Minor: 31}, fleet.Version{Major: 1, Minor: 99})
	for _, r := range testkit.Must(preflight.Workload(t.Context(), client, removed)) {
		// The manifest must not open the Secrets.
		if leftOut := r.Cause == fleet.CauseHelm || strings.Contains(r.Message, "found no DaemonSet"); (r.Outcome == fleet.Unchecked) != leftOut {
			t.Errorf("preflight says: %s", r.Message)
		}
	}
	if scan, err := (addons.Finder{}).Find(t.Context(), fleet.Target{Kubeconfig: kubeconfig}, fleet.AddonCatalog{}); err != nil || len(scan.Gaps) > 0 {
		t.Errorf("the scan for add-ons gave %+v, %v", scan, err)
	}
}
