package jobs_test

import (
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"slipway/db"
	"slipway/internal/eksa"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/sandbox"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/testkit"
)

var generationOfProd = regexp.MustCompile(`("name":"prod[^"]*",[^{}]*"generation":)(\d+)`)

// stringGenerationWriter sends the generation of each object of prod as a string.
type stringGenerationWriter struct{ http.ResponseWriter }

func (m stringGenerationWriter) Write(line []byte) (int, error) {
	_, err := m.ResponseWriter.Write(generationOfProd.ReplaceAll(line, []byte(`$1"$2"`)))
	return len(line), err
}

func (m stringGenerationWriter) Unwrap() http.ResponseWriter { return m.ResponseWriter }

func TestAnObjectThatCannotBeDecodedAffectsOnlyItsOwnCluster(t *testing.T) {
	t.Parallel()
	for path, kind := range map[string]string{
		`/cluster.x-k8s.io/.*/clusters`: "Cluster", `/anywhere.*/clusters`: "Cluster", `/kubeadmcontrolplanes`: kindControlPlane, `/etcdadmclusters`: kindEtcd,
		`/machinedeployments`: "MachineDeployment", `/machinesets`: "MachineSet", `/machines\b`: "Machine",
	} {
		t.Run(path, func(t *testing.T) {
			v := newFixture(t).discover("v1beta2", prod(onVSphere, managedEtcd))
			before, spoiled := v.named("prod"), regexp.MustCompile(path)
			v.sandbox.Intercept(func(w http.ResponseWriter, r sandbox.Request, serve func(http.ResponseWriter)) {
				if spoiled.MatchString(r.URL.Path) {
					w = stringGenerationWriter{w}
				}
				serve(w)
			})
			v.restart()
			requireWords(t, v.awaitDiscoveryWarning("prod", "has an unexpected shape").Message, kind+" prod")
			c := v.named("prod")
			requireWords(t, c.WhyNotUpgradable(), "unexpected shape")
			if c.ID != before.ID || c.Kind != eksa.Kind || len(c.Source.Groups) != len(before.Source.Groups) {
				t.Errorf("got %+v, want what was last whole", c)
			}
			_, err := v.try(newVSphereImage)
			requireWords(t, fault.MessageOf(err), "unexpected shape")

			dev := upgradeFixture{fixture: v.fixture, management: v.management, cluster: v.management.AddCluster(smallCluster("dev"))}
			requireEqual(t, "the warnings of dev", len(discoveryWarnings(v.awaitCluster("dev", fleet.Stable))), 0)
			dev.submit(fleet.Request{})

			v.sandbox.Intercept(func(w http.ResponseWriter, _ sandbox.Request, serve func(http.ResponseWriter)) { serve(w) })
			v.restart()
			v.awaitEntry("prod", "to recover", func(c fleet.Cluster) bool { return len(discoveryWarnings(c)) == 0 && c.WhyNotUpgradable() == "" })
		})
	}
}

func TestWhatABrokenWatchSaidShowsItsAgeAndAWarning(t *testing.T) {
	t.Parallel()
	for words, status := range map[string]int{"verb watch": http.StatusForbidden, "answered 500": http.StatusInternalServerError} {
		t.Run(words, func(t *testing.T) {
			v := newFixture(t).discover("v1beta2", prod())
			var broken atomic.Bool
			v.sandbox.Intercept(func(w http.ResponseWriter, r sandbox.Request, serve func(http.ResponseWriter)) {
				if broken.Load() && r.URL.Query().Has("watch") && r.Name == "GET machines" {
					w.WriteHeader(status)
				} else {
					serve(w)
				}
			})
			broken.Store(true)
			v.restart()
			warning := v.awaitDiscoveryWarning("prod", words)
			v.awaitDiscoveryWarning("mgmt-prod", "the watch on machines fails")

			testkit.Must(v.clusters.Refresh(v.ctx(), warning.ClusterID))
			c := v.awaitEntry("prod", "to answer again", func(c fleet.Cluster) bool { return c.SeenAt.After(warning.SeenAt) })
			requireEqual(t, "the age of the warning after a check", discoveryWarnings(c)[0].SeenAt.Equal(warning.SeenAt), true)

			broken.Store(false)
			for _, name := range []string{"prod", "mgmt-prod"} {
				v.awaitEntry(name, "to recover", func(c fleet.Cluster) bool { return len(discoveryWarnings(c)) == 0 && c.Source.Stale.IsZero() })
			}
		})
	}
}

func TestAListingThatIsNotCompleteLosesNoCluster(t *testing.T) {
	v := newFixture(t).discover("v1beta2", prod())
	v.management.Forbid("machines")
	management := v.named("mgmt-prod")
	testkit.Must(v.clusters.Refresh(v.ctx(), management.ID))
	warning := v.awaitDiscoveryWarning("prod", "mgmt-prod is unreachable")
	if c := v.named("prod"); c.Missing() || len(c.Source.Groups) != 3 || warning.SeenAt.After(v.named("mgmt-prod").SeenAt) {
		t.Errorf("got %+v", c)
	}
}

func TestDiscoveryShowsTheImageAndTheSystemOfEachGroup(t *testing.T) {
	v := newFixture(t).discover("v1beta2", prod(pinsImage, func(s *capisim.ClusterSpec) { s.Workers[1].Image, s.Workers[1].Arch = "ami-arm", "arm64" }))
	var got []string
	for _, g := range v.awaitSource("the images", func(s fleet.Source) bool { return s.Groups[2].Image != "" }).Groups {
		got = append(got, g.Image+" "+g.Systems[0].Arch)
	}
	requireEqual(t, "the groups", got, []string{"ami-" + oldVersion + " amd64", "ami-" + oldVersion + " amd64", "ami-arm arm64"})

	v.management.Forbid("awsmachinetemplates")
	v.restart()
	s := v.awaitSource("the denial", func(s fleet.Source) bool { return strings.Contains(s.Groups[0].ImageProblem, "may not be read") })
	requireEqual(t, "the image and the refusal", s.Groups[0].Image+s.Refusal, "")
}

func TestDiscoveryFollowsTheImageOfAMachineConfigThatIsEdited(t *testing.T) {
	v := newFixture(t).discover("v1beta2", prod(onVSphere))
	v.management.Forbid("vspheremachinetemplates")
	config := v.field(kindAnywhere, "prod", "spec.workerNodeGroupConfigurations[name=a].machineGroupRef.name")
	v.management.Edit("VSphereMachineConfig", "default", config, `{"spec":{"template":"edited-1-33"}}`)
	v.awaitSource("the new image", func(s fleet.Source) bool { return s.Groups[1].Image == "edited-1-33" })
}

func TestDiscoveryFollowsOneClusterAmongOthersAndACopyOfIt(t *testing.T) {
	v := newFixture(t).discover("v1beta2", smallCluster("prod"))
	v.management.AddCluster(smallCluster("other"))
	other := v.awaitCluster("other", fleet.Stable)
	v.management.Edit("Cluster", "default", "prod", `{"spec": {"paused": true}}`)
	v.awaitSource("the pause", func(s fleet.Source) bool { return s.Paused })
	requireEqual(t, "the other cluster", v.named("other").Source, other.Source)
	requireEqual(t, "the entries", v.entries(), []string{"mgmt-prod", "other", "prod"})

	// A copy of the Cluster object is found by its own UID.
	prod, managementID := v.named("prod"), v.named("mgmt-prod").ID
	prod.Discovery.Copies = []fleet.Copy{{ManagementID: managementID, Source: fleet.Source{UID: "copied"}}}
	v.stop()
	testkit.Check(v.DB.Update(v.ctx(), func(tx db.Tx) error { return tx.SaveCluster(v.ctx(), prod) }))
	for uid, want := range map[string]int{"copied": 1, prod.Source.UID: 1, "unknown": 0} {
		requireEqual(t, "the clusters of "+uid, len(testkit.Must(v.DB.DiscoveredAs(v.ctx(), managementID, []string{uid}))), want)
	}
}
