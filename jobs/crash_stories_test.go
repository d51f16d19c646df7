package jobs_test

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/testkit"
	"slipway/internal/vpc"
	"slipway/jobs/clusters"
)

// story is something that people see through to its end. What gets no answer, they ask for again.
type story struct {
	goOn func() (ended bool)
	end  func() ending
}

// ending is all that a crash must leave as it would have been.
type ending struct {
	Trail   []string
	Effects []string // on clusters and on AWS
}

var stories = map[string]func(*fixture) story{
	"Cluster API with new images": func(w *fixture) story { return upgradeStory(w, prod(pinsImage), withImage("ami-"+newVersion)) },
	"ClusterClass":                func(w *fixture) story { return upgradeStory(w, prod(fromClass), fleet.Request{}) },
	"external etcd": func(w *fixture) story {
		return upgradeStory(w, prod(managedEtcd), fleet.Request{Options: fleet.Options{EtcdVersion: "3.5.24"}})
	},
	"EKS Anywhere": func(w *fixture) story { return upgradeStory(w, prod(onVSphere), withImage("ubuntu-kube-"+newVersion)) },
	"EKS":          eksStory,
	"EKS with stale insights and an add-on that goes first": func(w *fixture) story { return untidyEKSStory(w, nil) },
	"EKS under Terraform":                                   func(w *fixture) story { return untidyEKSStory(w, inTerraform) },
	"a claim":                                               claimStory,
	"an import that claims, and its removal":                importStory,
	"an import whose claim is refused":                      refusedImportStory,
	"a release that promotes another provisioner's cluster": promotionStory,
	"a rollout":                                             rolloutStory,
}

// seeThrough requests an upgrade and approves it, and reports whether it has succeeded.
func (w *fixture) seeThrough(request func() (fleet.Upgrade, error)) bool {
	all := testkit.Must(w.DB.Upgrades(w.ctx(), fleet.Query{})).Items
	if len(all) == 0 {
		_, _ = request()
		return false
	}
	switch u := all[0]; u.State {
	case fleet.AwaitingApproval:
		_, _ = w.upgrades.Decide(w.ctx(), u.ID, fleet.Decision{Action: fleet.Approve, By: approver, PlanHash: u.Plan.Hash()})
	case fleet.Running, fleet.Scheduled, fleet.Succeeded:
	default:
		w.t.Fatalf("the upgrade is %s: %s", u.State, u.Status)
	}
	return all[0].State == fleet.Succeeded
}

// effectsOn lists the writes that changed a management cluster, and then the Machines that each cluster has made.
func effectsOn(management *capisim.Management, clusters ...*capisim.Cluster) (effects []string) {
	changed := map[uint64]bool{}
	for _, write := range management.Writes() {
		if !changed[write.ResourceVersion] {
			changed[write.ResourceVersion], effects = true, append(effects, write.Verb+" "+write.Resource+" "+withoutHash(write.Name))
		}
	}
	for _, c := range clusters {
		made := map[string]int{}
		for _, e := range c.Log() {
			if e.Kind == "Machine" && e.Type == "ADDED" {
				made[e.Role+" "+e.Version]++
			}
		}
		effects = append(effects, fmt.Sprint(c.Name, " made ", made, ", and its workers started early: ", c.WorkersStartedEarly()))
	}
	return effects
}

var copyHash = regexp.MustCompile(`-[0-9a-f]{6}\b`)

// withoutHash takes from a template's copy the part of its name that differs from run to run.
func withoutHash(name string) string { return copyHash.ReplaceAllString(name, "") }

func upgradeStory(w *fixture, spec capisim.ClusterSpec, request fleet.Request) story {
	v := w.discover("v1beta2", spec)
	return story{
		func() bool { return w.seeThrough(func() (fleet.Upgrade, error) { return v.try(request) }) },
		func() ending { return ending{trailOf(w.DB.Reader), effectsOn(v.management, v.cluster)} },
	}
}

func eksStory(w *fixture) story {
	f := w.importEKS(awssim.EKSSpec{Groups: oneGroup, Addons: []awssim.EKSAddon{{Name: "coredns"}}})
	return story{
		func() bool {
			return w.seeThrough(func() (fleet.Upgrade, error) { return f.try("1.34", fleet.Options{}) })
		},
		func() ending { return ending{trailOf(w.DB.Reader), f.updates()} },
	}
}

// untidyEKSStory has a person make each change that a tool owns, once it is asked for.
func untidyEKSStory(w *fixture, tags map[string]string) story {
	f := w.importEKS(tagged(withOldDNS(), tags))
	f.eks.AgeInsights(20 * time.Hour)
	applied := map[int]bool{}
	return story{func() bool {
		for _, u := range testkit.Must(w.DB.Upgrades(w.ctx(), fleet.Query{})).Items {
			if i := u.Current(); u.Progress[i].AwaitsCommit && !applied[i] {
				applied[i] = true
				f.applyWithTool(u.Plan.Steps[i])
			}
		}
		return w.seeThrough(func() (fleet.Upgrade, error) { return f.try("1.34", fleet.Options{}) })
	}, func() ending {
		return ending{trailOf(w.DB.Reader), append(f.updates(), fmt.Sprint(f.eks.Refreshes(), " refreshes"))}
	}}
}

func claimStory(w *fixture) story {
	network, c := w.region.AddVPC(awssim.VPCSpec{}), w.imported(w.sandbox.AddStandalone("prod", oldVersion, 1))
	return vpcStory(w, network,
		func(r vpc.ClaimRequest) { _, _ = w.clusters.ClaimVPC(w.ctx(), admin, c.ID, r) },
		func(id string) { _ = w.clusters.ReleaseVPC(w.ctx(), admin, id) })
}

func importStory(w *fixture) story {
	network, server := w.region.AddVPC(awssim.VPCSpec{}), w.sandbox.AddStandalone("prod", oldVersion, 1)
	network.AddKops("lodger") // so that real names are written too
	return vpcStory(w, network,
		func(r vpc.ClaimRequest) {
			_, _ = w.clusters.Import(w.ctx(), admin, clusters.Import{Name: "prod", Kubeconfig: server.Kubeconfig(), Claim: &r})
		},
		func(id string) { _ = w.remove(id) })
}

// refusedImportStory ends with nothing left, though nobody asks again once the import has been stored.
func refusedImportStory(w *fixture) story {
	vpc, server := w.region.AddVPC(awssim.VPCSpec{}), w.sandbox.AddStandalone("prod", oldVersion, 1)
	vpc.AddKops("lodger")
	full := tags{}
	for i := range 49 { // with its own tag, as many as EC2 allows
		full[fmt.Sprint("tag-", i)] = "x"
	}
	w.region.SetTags(vpc.CallsGroup, full)
	return story{func() bool {
		trail := trailOf(w.DB.Reader)
		if len(trail) == 0 {
			_, _ = w.clusters.Import(w.ctx(), admin, w.withVPC(server, vpc))
		}
		return slices.Contains(trail, "vpc.released prod")
	}, func() ending {
		return ending{trailOf(w.DB.Reader), []string{fmt.Sprint(vpc.AllTags()), fmt.Sprint("clusters: ", testkit.Must(w.DB.ClusterIDs(w.ctx())))}}
	}}
}

func promotionStory(w *fixture) story {
	network, c := w.region.AddVPC(awssim.VPCSpec{}), w.imported(w.sandbox.AddStandalone("prod", oldVersion, 1))
	testkit.Check(w.claim(c, network, vpc.Primary))
	w.region.SetTags(network.ID, tags{"CloudSecondaryClusterID": "theirs"})
	return story{func() bool {
		_ = w.clusters.ReleaseVPC(w.ctx(), admin, c.ID)
		claim, _ := testkit.Must(w.DB.VPC(w.ctx(), network.ID)).ClaimOf(c.ID)
		return claim.State == vpc.Released && claim.Successor == ""
	}, func() ending { return ending{trailOf(w.DB.Reader), []string{fmt.Sprint(network.AllTags())}} }}
}

// vpcStory has the cluster prod take a VPC, and give it back.
func vpcStory(w *fixture, network *awssim.VPC, take func(vpc.ClaimRequest), giveBack func(clusterID string)) story {
	var id string
	var stages []string // the tags once it is claimed, and once it is released
	keep := func() {
		var tags []string
		for resource, each := range network.AllTags() {
			for key, value := range each {
				tags = append(tags, strings.NewReplacer(id, "CLUSTER", network.ID, "VPC").Replace(strings.Split(resource, "-")[0]+" "+key+"="+value))
			}
		}
		stages = append(stages, strings.Join(slices.Sorted(slices.Values(tags)), "\n"))
	}
	return story{func() bool {
		id = cmp.Or(w.named("prod").ID, id)
		stored, _ := w.DB.VPC(w.ctx(), network.ID) // it may not have been read yet
		switch claim, _ := stored.ClaimOf(id); {
		case claim.State == vpc.Claiming, claim.State == vpc.Releasing:
		case claim.State == vpc.Claimed && len(stages) == 0, claim.State != vpc.Claimed && len(stages) == 1:
			keep()
		case len(stages) == 0:
			take(vpc.ClaimRequest{VPCID: network.ID, Slot: vpc.Primary})
		default:
			giveBack(id)
		}
		return len(stages) == 2
	}, func() ending { return ending{trailOf(w.DB.Reader), stages} }}
}

func rolloutStory(w *fixture) story {
	c := w.gather(in("first", "canary"), in("second", "shop"))
	return story{func() bool {
		all := testkit.Must(w.DB.Rollouts(w.ctx(), fleet.Query{})).Items
		if len(all) == 0 {
			_, _ = w.rollouts.Request(w.ctx(), operator, fleet.RolloutRequest{Version: "1.34", Waves: waves(1, "first", "second")})
			return false
		}
		switch c.id = all[0].ID; all[0].State {
		case fleet.AwaitingApproval:
			_ = c.try(fleet.Decision{Action: fleet.Approve, By: approver})
		case fleet.Previewing, fleet.Running, fleet.Succeeded:
		default:
			w.t.Fatalf("the rollout is %s: %s", all[0].State, all[0].Status)
		}
		return all[0].State == fleet.Succeeded
	}, func() ending {
		// The two are previewed side by side, so only the order of the effects is fixed.
		return ending{slices.Sorted(slices.Values(trailOf(w.DB.Reader))), effectsOn(c.management, c.simulated["canary"], c.simulated["shop"])}
	}}
}
