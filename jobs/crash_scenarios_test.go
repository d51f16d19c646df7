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

// scenario is a task that users carry out to its end. They repeat any request that gets no response.
type scenario struct {
	advance func() (ended bool)
	end     func() finalState
}

// finalState is the final state, which a crash must not change.
type finalState struct {
	Trail   []string
	Effects []string // on clusters and on AWS
}

var scenarios = map[string]func(*fixture) scenario{
	"Cluster API with new images": func(w *fixture) scenario { return upgradeScenario(w, prod(pinsImage), withImage("ami-"+newVersion)) },
	"ClusterClass":                func(w *fixture) scenario { return upgradeScenario(w, prod(fromClass), fleet.Request{}) },
	"external etcd": func(w *fixture) scenario {
		return upgradeScenario(w, prod(managedEtcd), fleet.Request{Options: fleet.Options{EtcdVersion: "3.5.24"}})
	},
	"EKS Anywhere": func(w *fixture) scenario {
		return upgradeScenario(w, prod(onVSphere), withImage("ubuntu-kube-"+newVersion))
	},
	"EKS": eksScenario,
	"pull requests on GitHub that Slipway merges":                func(w *fixture) scenario { return pullScenario(w, fleet.GitHub, true) },
	"pull requests on GitLab that a person merges, and a cancel": func(w *fixture) scenario { return pullScenario(w, fleet.GitLab, false) },
	"EKS with stale insights and an add-on that goes first":      func(w *fixture) scenario { return staleInsightsEKSScenario(w, nil) },
	"EKS under Terraform":                                   func(w *fixture) scenario { return staleInsightsEKSScenario(w, inTerraform) },
	"a claim":                                               claimScenario,
	"an import that claims, and its removal":                importScenario,
	"an import whose claim is refused":                      refusedImportScenario,
	"a release that promotes another provisioner's cluster": promotionScenario,
	"a rollout":                                             rolloutScenario,
}

// driveUpgrade requests and approves an upgrade, and reports whether it has succeeded.
func (w *fixture) driveUpgrade(request func() (fleet.Upgrade, error)) bool {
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

// withoutHash removes the part of a template copy's name that differs from run to run.
func withoutHash(name string) string { return copyHash.ReplaceAllString(name, "") }

func upgradeScenario(w *fixture, spec capisim.ClusterSpec, request fleet.Request) scenario {
	v := w.discover("v1beta2", spec)
	return scenario{
		func() bool { return w.driveUpgrade(func() (fleet.Upgrade, error) { return v.try(request) }) },
		func() finalState { return finalState{auditTrail(w.DB.Reader), effectsOn(v.management, v.cluster)} },
	}
}

// pullScenario takes a cluster up through pull requests. If Slipway does not merge them, a person merges the first, and cancels at the second.
func pullScenario(w *fixture, kind fleet.Forge, merges bool) scenario {
	v := w.underFlux(kind, "v1beta2", pinsImage, func(s *capisim.ClusterSpec) { s.Workers = s.Workers[:1] })
	w.changeRepository(func(r *fleet.Repository) { r.Merge = merges })
	return scenario{func() bool {
		for _, u := range testkit.Must(w.DB.Upgrades(w.ctx(), fleet.Query{})).Items {
			switch {
			case u.State == fleet.Cancelled:
				return len(u.FollowedPulls()) == 0
			case merges:
				w.skipForgeLag(u)
			case u.AwaitsCommit() && u.Current() == 0:
				_ = v.forge.Merge(1) // it fails once that is done
			case u.AwaitsCommit():
				_, _ = w.upgrades.Decide(w.ctx(), u.ID, fleet.Decision{Action: fleet.Cancel, By: operator})
				return false
			}
		}
		return w.driveUpgrade(func() (fleet.Upgrade, error) { return v.try(withImage("ami-" + newVersion)) })
	}, func() finalState {
		return finalState{auditTrail(w.DB.Reader), slices.Concat(effectsOn(v.management, v.cluster), pullStates(v.forge), []string{fmt.Sprint(len(v.forge.Branches()), " branches")})}
	}}
}

func eksScenario(w *fixture) scenario {
	f := w.importEKS(awssim.EKSSpec{Groups: oneGroup, Addons: []awssim.EKSAddon{{Name: "coredns"}}})
	return scenario{
		func() bool {
			return w.driveUpgrade(func() (fleet.Upgrade, error) { return f.try("1.34", fleet.Options{}) })
		},
		func() finalState { return finalState{auditTrail(w.DB.Reader), f.updates()} },
	}
}

// staleInsightsEKSScenario has stale insights and an add-on that must go first. A user makes each change that a tool owns, when Slipway asks for it.
func staleInsightsEKSScenario(w *fixture, tags map[string]string) scenario {
	f := w.importEKS(tagged(withOldDNS(), tags))
	f.eks.AgeInsights(20 * time.Hour)
	applied := map[int]bool{}
	return scenario{func() bool {
		for _, u := range testkit.Must(w.DB.Upgrades(w.ctx(), fleet.Query{})).Items {
			if i := u.Current(); u.Progress[i].AwaitsCommit && !applied[i] {
				applied[i] = true
				f.applyWithTool(u.Plan.Steps[i])
			}
		}
		return w.driveUpgrade(func() (fleet.Upgrade, error) { return f.try("1.34", fleet.Options{}) })
	}, func() finalState {
		return finalState{auditTrail(w.DB.Reader), append(f.updates(), fmt.Sprint(f.eks.Refreshes(), " refreshes"))}
	}}
}

func claimScenario(w *fixture) scenario {
	network, c := w.region.AddVPC(awssim.VPCSpec{}), w.imported(w.sandbox.AddStandalone("prod", oldVersion, 1))
	return vpcScenario(w, network,
		func(r vpc.ClaimRequest) { _, _ = w.clusters.ClaimVPC(w.ctx(), admin, c.ID, r) },
		func(id string) { _ = w.clusters.ReleaseVPC(w.ctx(), admin, id) })
}

func importScenario(w *fixture) scenario {
	network, server := w.region.AddVPC(awssim.VPCSpec{}), w.sandbox.AddStandalone("prod", oldVersion, 1)
	network.AddKops("lodger") // so that real names are written too
	return vpcScenario(w, network,
		func(r vpc.ClaimRequest) {
			_, _ = w.clusters.Import(w.ctx(), admin, clusters.Import{Name: "prod", Kubeconfig: server.Kubeconfig(), Claim: &r})
		},
		func(id string) { _ = w.remove(id) })
}

// refusedImportScenario must leave nothing behind, although nobody repeats the request once the import is stored.
func refusedImportScenario(w *fixture) scenario {
	vpc, server := w.region.AddVPC(awssim.VPCSpec{}), w.sandbox.AddStandalone("prod", oldVersion, 1)
	vpc.AddKops("lodger")
	full := tags{}
	for i := range 49 { // with its own tag, as many as EC2 allows
		full[fmt.Sprint("tag-", i)] = "x"
	}
	w.region.SetTags(vpc.CallsGroup, full)
	return scenario{func() bool {
		trail := auditTrail(w.DB.Reader)
		if len(trail) == 0 {
			_, _ = w.clusters.Import(w.ctx(), admin, w.withVPC(server, vpc))
		}
		return slices.Contains(trail, "vpc.released prod")
	}, func() finalState {
		return finalState{auditTrail(w.DB.Reader), []string{fmt.Sprint(vpc.AllTags()), fmt.Sprint("clusters: ", testkit.Must(w.DB.ClusterIDs(w.ctx())))}}
	}}
}

func promotionScenario(w *fixture) scenario {
	network, c := w.region.AddVPC(awssim.VPCSpec{}), w.imported(w.sandbox.AddStandalone("prod", oldVersion, 1))
	testkit.Check(w.claim(c, network, vpc.Primary))
	w.region.SetTags(network.ID, tags{"CloudSecondaryClusterID": "theirs"})
	return scenario{func() bool {
		_ = w.clusters.ReleaseVPC(w.ctx(), admin, c.ID)
		claim, _ := testkit.Must(w.DB.VPC(w.ctx(), network.ID)).ClaimOf(c.ID)
		return claim.State == vpc.Released && claim.Successor == ""
	}, func() finalState { return finalState{auditTrail(w.DB.Reader), []string{fmt.Sprint(network.AllTags())}} }}
}

// vpcScenario has the cluster prod claim a VPC, and release it.
func vpcScenario(w *fixture, network *awssim.VPC, take func(vpc.ClaimRequest), giveBack func(clusterID string)) scenario {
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
	return scenario{func() bool {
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
	}, func() finalState { return finalState{auditTrail(w.DB.Reader), stages} }}
}

func rolloutScenario(w *fixture) scenario {
	c := w.gather(in("first", "canary"), in("second", "shop"))
	return scenario{func() bool {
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
	}, func() finalState {
		// The two are previewed side by side, so only the order of the effects is fixed.
		return finalState{slices.Sorted(slices.Values(auditTrail(w.DB.Reader))), effectsOn(c.management, c.simulated["canary"], c.simulated["shop"])}
	}}
}
