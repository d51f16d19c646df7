//go:build e2e

package bench

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"slipway/handlers/api"
	"slipway/internal/sandbox"
	awssim "slipway/internal/sandbox/aws"
	capisim "slipway/internal/sandbox/capi"
)

const nextVersion = "v1.34.1"

var regions = []string{
	"eu-west-1", "eu-west-2", "eu-west-3", "eu-central-1", "eu-north-1", "us-east-1", "us-east-2", "us-west-1", "us-west-2", "ca-central-1",
}

func BenchmarkSimulatedFleets(b *testing.B) {
	small, large := newFleet(b, *smallSize, (*fleet).deployAddons), newFleet(b, *largeSize, (*fleet).deployAddons)
	b.Run("Pages", func(b *testing.B) { measurePages(b, small, large) })
	b.Run("Calls", func(b *testing.B) { measureCalls(b, small) })
	b.Run("Sockets", func(b *testing.B) { measureSockets(b, small) })
	b.Run("Readiness", func(b *testing.B) { measureReadiness(b, small, large) })
	b.Run("HealthPass", func(b *testing.B) { measureHealthPass(b, large) })
	b.Run("Memory", func(b *testing.B) { measureMemory(b, small, large, 200) }) // last, since it leaves upgrades running
}

// fleet is a sandbox in this process, and an install that has imported it.
type fleet struct {
	install
	managers []*capisim.Management
	clusters []*capisim.Cluster // by name
}

// newFleet simulates n Cluster API clusters. Every other list grows in step, so that none is easy for being empty.
func newFleet(b *testing.B, n int, adjust ...func(f *fleet, i int)) *fleet {
	simulation, err := sandbox.Start(time.Minute / time.Duration(*nodeCount)) // an upgrade then takes minutes, at any size
	must(b, err)
	b.Cleanup(simulation.Close)
	simulation.Intercept(realSizes())
	f := &fleet{
		install:  newInstall(b, simulation.AWS().URL, fmt.Sprintf("aws: {interval: 24h, regions: [%s]}", strings.Join(regions, ", "))),
		managers: []*capisim.Management{simulation.AddManagement("mgmt-eu", "v1beta2"), simulation.AddManagement("mgmt-us", "v1beta1")},
	}
	for i := range n {
		f.addCluster(b)
		for _, each := range adjust {
			each(f, i)
		}
	}
	onEKS := func(i int) api.Credentials {
		return api.Credentials{EKSName: fmt.Sprintf("eks-%05d", i), Scope: api.Scope{Region: regions[i%len(regions)]}}
	}
	for i := range n / 4 {
		region, name := simulation.AWS().Region(awssim.DefaultAccountID, onEKS(i).Region), onEKS(i).EKSName
		region.AddEKSCluster(awssim.EKSSpec{Name: name, VPC: region.AddVPC(awssim.VPCSpec{Name: name})})
	}

	setup := f.serve(b, "--check-interval=24h")
	defer setup.stop()
	for _, m := range f.managers {
		setup.importCluster(m.Name, api.Credentials{Kubeconfig: string(m.Kubeconfig())})
	}
	await(b, "the first checks", func() bool { return setup.count("/clusters?kind=capi&state=stable") == n })
	await(b, "the inventory", func() bool { return setup.count("/vpcs") == n/4 && setup.count("/eks-clusters") == n/4 })
	for i := range n / 40 {
		setup.importCluster(onEKS(i).EKSName, onEKS(i))
	}
	for _, c := range setup.clusters("kind=capi")[:n/4] {
		r := post[api.Rollout](setup, "/rollouts", api.RolloutRequest{Version: nextVersion, Waves: []api.WaveRequest{{ClusterIDs: []string{c.ID}}}})
		post[api.Rollout](setup, "/rollouts/"+r.ID+"/cancel", api.RolloutDecision{})
	}
	return f
}

func (f *fleet) managerOf(i int) *capisim.Management { return f.managers[i%len(f.managers)] }

// addCluster adds one whose version is past its end of support, so it has a warning.
func (f *fleet) addCluster(b *testing.B) {
	i := len(f.clusters)
	c := f.managerOf(i).AddCluster(capisim.ClusterSpec{
		Name: fmt.Sprintf("capi-%05d", i), Version: fmt.Sprintf("v1.33.%d", i%6), CNI: "cilium",
		Labels:       map[string]string{"env": []string{"prod", "staging", "dev"}[i%3], "team": fmt.Sprint("team-", i%17)},
		ControlPlane: 3, Workers: []capisim.Pool{{Name: "general", Replicas: *nodeCount - 3}},
	})
	f.clusters = append(f.clusters, c)

	// The sandbox has one address and one CA, so all its clusters would share one connection.
	// A line after the CA's PEM gives each a connection and a handshake of its own, as in a real fleet.
	config, err := clientcmd.Load(c.Kubeconfig())
	must(b, err)
	config.Clusters[c.Name].CertificateAuthorityData = fmt.Appendln(config.Clusters[c.Name].CertificateAuthorityData, c.Name)
	kubeconfig, err := clientcmd.Write(*config)
	must(b, err)
	f.managerOf(i).Edit("Secret", "default", c.Name+"-kubeconfig", fmt.Sprintf(`{"data": {"value": %q}}`, base64.StdEncoding.EncodeToString(kubeconfig)))
}
