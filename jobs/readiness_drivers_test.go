package jobs_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptrace"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"slipway/internal/eks"
	"slipway/internal/eksa"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/sandbox"
	"slipway/internal/sandbox/anywhere"
	"slipway/internal/sandbox/apiserver"
	awssim "slipway/internal/sandbox/aws"
	capisim "slipway/internal/sandbox/capi"
	kubesim "slipway/internal/sandbox/kube"
	"slipway/internal/testkit"
	"slipway/jobs/readiness"
)

// assessed is what readiness says of a cluster.
type assessed struct {
	t testing.TB
	*fleet.Assessment
}

// assess probes a cluster, and has the readiness job check it for a minor. It fails the test if that job asks for any write.
func (w *fixture) assess(name string, minor int) assessed {
	w.t.Helper()
	id := w.named(name).ID
	testkit.Check(w.clusters.Reconcile(w.ctx(), id))
	writes := w.countRequests(func(r sandbox.Request) bool {
		return r.URL.Query().Has("dryRun") || r.Writes && !strings.Contains(r.Name, "selfsubjectaccessreviews")
	})
	ctx, stop := context.WithCancel(w.ctx())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	job := readiness.New(w.Env, w.readiness)
	stored := func() *fleet.ClusterReadiness { return testkit.Must(w.DB.ClusterReadiness(w.ctx(), id)) }
	requireEqual(w.t, "the clusters asked", testkit.Must(job.Ask(ctx, []*fleet.ClusterReadiness{stored()}, minor)), 1)
	running.Go(func() { _ = job.Run(ctx) })
	w.await("a verdict", func() bool { return !stored().Row(minor, w.Now()).Asked })
	requireEqual(w.t, "writes and dry runs", writes.Load(), 0)
	return assessed{w.t, stored().Row(minor, w.Now()).Assessment}
}

func blockingCauses(results []fleet.Result) (causes []fleet.Cause) {
	for _, r := range results {
		if r.Outcome == fleet.Blocker {
			causes = append(causes, r.Cause)
		}
	}
	slices.Sort(causes)
	return slices.Compact(causes)
}

func (a assessed) requireVerdict(want fleet.ReadinessVerdict) {
	a.t.Helper()
	if a.Verdict != want || a.Problem != "" {
		a.t.Fatalf("got %s, want %s: %s %+v", a.Verdict, want, a.Problem, a.Findings)
	}
}

func (a assessed) requireBlockers(want ...fleet.Cause) {
	a.t.Helper()
	if slices.Sort(want); !slices.Equal(blockingCauses(a.Findings), want) || a.Problem != "" {
		a.t.Fatalf("want the blockers %v: %s %+v", want, a.Problem, a.Findings)
	}
}

// requireFinding looks for the words in the finding's subject, fix, message and objects.
func (a assessed) requireFinding(cause fleet.Cause, outcome fleet.Outcome, words ...string) {
	a.t.Helper()
	var text string
	for _, r := range a.Findings {
		if r.Cause == cause && r.Outcome == outcome {
			text += fmt.Sprintf("%s: %s. %s %v\n", r.Subject, r.Fix, r.Message, r.Objects)
		}
	}
	if text == "" {
		a.t.Fatalf("no %s of %s: %s %+v", outcome, cause, a.Problem, a.Findings)
	}
	requireWords(a.t, text, words...)
}

type clusterTraits = []func(*capisim.ClusterSpec)

func onTinkerbell(s *capisim.ClusterSpec) { s.EKSAnywhere = "tinkerbell" }

// requestFor names the image that a cluster needs for a version, if any.
func requestFor(spec capisim.ClusterSpec, version string) fleet.Request {
	r := fleet.Request{Version: parsed(version)}
	if spec.EKSAnywhere != "" {
		r.Images.Default = anywhere.Provider(spec.EKSAnywhere).Image(version)
	} else if spec.Image != "" {
		r.Images.Default = "ami-" + version
	}
	return r
}

var kindsOfCluster = map[string]clusterTraits{
	"plain":                   {},
	"ClusterClass":            {fromClass},
	"pinned image":            {pinsImage},
	"pinned in a variable":    {pinsImage, fromClass},
	"pinned in a MachinePool": {pinsImage, bIsAPool},
	"owned by Flux":           {inGit, pinsImage},
	"external etcd":           {managedEtcd},
	"EKS Anywhere":            {onVSphere, managedEtcd},
	"Tinkerbell":              {onTinkerbell},
}

func TestEachKindOfClusterIsReadyWhenTidyAndBlockedAsItsRequestIs(t *testing.T) {
	t.Parallel()
	for name, traits := range kindsOfCluster {
		t.Run(name, func(t *testing.T) {
			v := newFixture(t, knowsReleases).discover("v1beta2", prod(traits...))
			v.assess("prod", 34).requireVerdict(fleet.VerdictReady)

			v.cluster.AddBudget("shop", "web", 2, 2)
			v.cluster.AddDeadWebhook("gate.example.com")
			v.cluster.SetNode(kubesim.NodeSpec{Name: "relic", Version: "v1.28.9"})
			v.management.SetClusterAPI("v1.10.4")
			a := v.assess("prod", 34)
			a.requireFinding(fleet.CausePDB, fleet.Blocker, "shop/web")
			a.requireBlockers(blockingCauses(v.submit(requestFor(prod(traits...), newVersion)).upgrade().Preflight.Results)...)
		})
	}
}

func TestReadinessReportsWhatBlocksOrRefusesARequest(t *testing.T) {
	t.Parallel()
	const version = `{"spec":{"template":{"spec":{"version":%q}}}}`
	for name, test := range map[string]struct {
		traits  clusterTraits
		fault   func(upgradeFixture)
		cause   fleet.Cause
		words   string
		refused bool
	}{
		"a sick control plane": {nil, func(v upgradeFixture) {
			v.cluster.Freeze(true)
			v.management.Edit(kindControlPlane, "default", "prod-cp", `{"status": {"readyReplicas": 0}}`)
		}, fleet.CauseUnsettled, "counts 0 of 1", false},
		"an old Cluster API": {nil, func(v upgradeFixture) { v.management.SetClusterAPI("v1.10.4") },
			fleet.CauseClusterAPI, "Cluster API v1.10: move to v1.11.1", false},
		"no right to copy a template": {clusterTraits{pinsImage}, func(v upgradeFixture) { v.management.SetFault(apiserver.ReadOnly) },
			fleet.CausePermission, "verb create, resource awsmachinetemplates", false},
		"no right that a gate needs": {nil, func(v upgradeFixture) { v.cluster.Forbid("daemonsets") },
			fleet.CausePermission, "resource daemonsets", false},
		"a worker's flag": {nil, func(v upgradeFixture) {
			v.bootFrom("MachineDeployment", "prod-a", "KubeadmConfigTemplate", `{"joinConfiguration":{"nodeRegistration":{"kubeletExtraArgs":`+extraArgs("v1beta2", "cloud-config", "/etc/x")+`}}}`)
		}, fleet.CauseRemovedFlag, "Flag --cloud-config: remove it", false},
		"the old version in a command": {nil, func(v upgradeFixture) {
			v.bootFrom("MachineDeployment", "prod-a", "KubeadmConfigTemplate", `{"preKubeadmCommands":["install v1.33.5"]}`)
		}, fleet.CauseOldVersion, "preKubeadmCommands[0]", false},
		"an image that only the class can change": {clusterTraits{fromClass}, func(v upgradeFixture) {
			v.management.Edit("AWSMachineTemplate", "default", "prod-cp", `{"spec":{"template":{"spec":{"ami":{"id":"ami-`+oldVersion+`"}}}}}`)
			v.management.Put("ClusterClass", "default", "standard", `{"spec":{"patches":[]}}`)
		}, fleet.CauseImage, "ClusterClass standard", false},
		"a bundle without the minor": {clusterTraits{onVSphere}, func(v upgradeFixture) { v.bundle("2999-01-01", "1.33") },
			eksa.CauseBundle, "move to a release whose bundle has 1.34", false},
		"no license": {clusterTraits{onVSphere}, func(v upgradeFixture) { v.bundle("2020-01-31", "1.33", "1.34") },
			eksa.CauseLicense, "is not set", false},
		"a Tinkerbell template with the old image": {clusterTraits{onTinkerbell}, func(v upgradeFixture) { v.streamFromTemplate(oldVersion) },
			eksa.CauseTemplateRef, "TinkerbellTemplateConfig own", false},

		"a pause": {nil, func(v upgradeFixture) {
			v.management.Edit("Cluster", "default", "prod", `{"spec":{"paused":true}}`)
			v.awaitSource("the refusal", isRefused)
		}, fleet.CauseUnsettled, "Cluster prod is paused", true},
		"a roll under way": {nil, func(v upgradeFixture) {
			v.cluster.Freeze(true)
			v.management.Edit("MachineDeployment", "default", "prod-a", fmt.Sprintf(version, "v1.33.6"))
		}, fleet.CauseUnsettled, "already rolling", true},
		"workers a minor behind": {clusterTraits{at132}, upgradeFixture.leaveWorkersBehind, fleet.CauseSkew, "upgrade to v1.33 first", true},
		"an owner that fails": {clusterTraits{onVSphere}, func(v upgradeFixture) {
			v.cluster.Freeze(true)
			v.management.Edit(kindAnywhere, "default", "prod", `{"status":{"failureMessage":"vCenter refuses the login"}}`)
			v.awaitSource("the refusal", isRefused)
		}, fleet.CauseUnsettled, "vCenter refuses the login", true},
		"a template that is gone": {nil, func(v upgradeFixture) { v.management.Delete("AWSMachineTemplate", "default", "prod-a") },
			fleet.CauseRefused, "which does not exist", true},
	} {
		t.Run(name, func(t *testing.T) {
			v := newFixture(t, knowsReleases).discover("v1beta2", prod(test.traits...))
			test.fault(v)
			request := requestFor(prod(test.traits...), newVersion)
			want := []fleet.Cause{test.cause}
			if test.refused {
				_, err := v.try(request)
				requireWords(t, fault.MessageOf(err), test.words)
			} else {
				v = v.askOnceSettled(request)
				want = blockingCauses(v.upgrade().Preflight.Results)
				v.decide(fleet.Cancel)
			}
			v.cluster.AddBudget("shop", "web", 2, 2) // no refusal may hide another finding
			a := v.assess("prod", 34)
			a.requireBlockers(append(want, fleet.CausePDB)...)
			a.requireFinding(test.cause, fleet.Blocker, test.words)
		})
	}
}

func isRefused(s fleet.Source) bool { return s.Refusal != "" }

// leaveWorkersBehind takes the control plane of a cluster at 1.32 to the next minor.
func (v upgradeFixture) leaveWorkersBehind() {
	v.management.Edit(kindControlPlane, "default", "prod-cp", `{"spec":{"version":"`+oldVersion+`"}}`)
	v.awaitSource("the roll", func(s fleet.Source) bool {
		return s.Rolling == "" && s.Version == oldVersion && slices.Equal(v.cluster.Versions()["control-plane"], []string{oldVersion})
	})
}

func (v upgradeFixture) streamFromTemplate(version string) {
	image := anywhere.Provider("tinkerbell").Image(version)
	v.management.Put("TinkerbellTemplateConfig", "default", "own", `{"spec":{"template":{"tasks":[{"actions":[{"environment":{"IMG_URL":"`+image+`"}}]}]}}}`)
	v.management.Edit("TinkerbellMachineConfig", "default", "prod-b", `{"spec":{"templateRef":{"kind":"TinkerbellTemplateConfig","name":"own"}}}`)
}

func TestATinkerbellTemplateWithAnImageForTheMinorIsReady(t *testing.T) {
	v := newFixture(t, knowsReleases).discover("v1beta2", prod(onTinkerbell))
	v.streamFromTemplate(newVersion)
	v.assess("prod", 34).requireVerdict(fleet.VerdictReady)
}

func TestWorkersThatLagAreReadyForTheControlPlanesMinor(t *testing.T) {
	v := newFixture(t, knowsReleases).discover("v1beta2", prod(at132))
	v.leaveWorkersBehind()
	v.assess("prod", 33).requireVerdict(fleet.VerdictReady)
}

func TestAClusterWhoseOnlyOldNodeNoGroupOwnsIsNotReadyForARequest(t *testing.T) {
	v := newFixture(t, knowsReleases).discover("v1beta2", prod())
	v.cluster.SetNode(kubesim.NodeSpec{Name: "relic", Version: "v1.32.9"})
	v.assess("prod", 33).requireFinding(fleet.CauseUnowned, fleet.Blocker, "Node relic: at v1.32.9")
}

func TestRemovalsAddUpOverSeveralMinorsAndSkewDoesNot(t *testing.T) {
	v := newFixture(t, knowsReleases).discover("v1beta2", prod(func(s *capisim.ClusterSpec) { s.Version = "v1.30.4" }))
	v.giveAPIServer(extraArgs("v1beta2", "cloud-provider", "external")) // the plan for 1.33 would drop it
	v.askOnceSettled(fleet.Request{Version: parsed("v1.31.4")}).decide(fleet.Cancel)
	v.assess("prod", 35).requireVerdict(fleet.VerdictReady)

	v.cluster.UseRemovedAPI("old-operator")
	v.bootFrom("MachineDeployment", "prod-a", "KubeadmConfigTemplate", `{"joinConfiguration":{"nodeRegistration":{"kubeletExtraArgs":`+extraArgs("v1beta2", "cloud-config", "/etc/x")+`}}}`)
	v.askOnceSettled(fleet.Request{Version: parsed("v1.31.4")}).decide(fleet.Cancel)
	v.assess("prod", 31).requireVerdict(fleet.VerdictReady)
	a := v.assess("prod", 35)
	a.requireBlockers(fleet.CauseRemovedAPI, fleet.CauseRemovedFlag)
	a.requireFinding(fleet.CauseRemovedAPI, fleet.Blocker, "flowcontrol.apiserver.k8s.io/v1beta3: ")
}

func TestAMinorOnTheWayNeedsClusterAPIsSupportAndALicenseToo(t *testing.T) {
	w := newFixture(t, knowsReleases)
	w.discover("v1beta2", prod(func(s *capisim.ClusterSpec) { s.Name, s.Version = "old", "v1.29.4" }))
	w.assess("old", 33).requireFinding(fleet.CauseClusterAPI, fleet.Blocker, "does not support v1.30")

	v := w.discover("v1beta2", prod(onVSphere))
	v.management.Put("Bundles", anywhere.SystemNamespace, anywhere.BundlesName,
		`{"spec":{"versionsBundles":[{"kubeVersion":"1.34","endOfStandardSupport":"2020-01-31"},{"kubeVersion":"1.35","endOfStandardSupport":"2999-01-01"}]}}`)
	w.assess("prod", 35).requireFinding(eksa.CauseLicense, fleet.Blocker, "for 1.34 ended")
}

func TestOnlyAGapInACheckThatCanBlockMakesTheVerdictUnknown(t *testing.T) {
	v := newFixture(t, knowsReleases).discover("v1beta2", prod(func(s *capisim.ClusterSpec) { s.CNI = "" }))
	a := v.assess("prod", 34)
	a.requireFinding(fleet.CauseUnsettled, fleet.Unchecked, "The CNI was not checked")
	a.requireVerdict(fleet.VerdictReady)

	v.cluster.Forbid("pods")
	a = v.assess("prod", 34)
	a.requireVerdict(fleet.VerdictUnknown)
	for _, r := range a.Findings {
		if r.Cause == fleet.CauseBarePod || r.Cause == fleet.CauseLocalData || r.Cause == fleet.CausePDB {
			requireEqual(t, string(r.Cause)+" is optional", r.Optional, r.Cause != fleet.CausePDB)
		}
	}
}

func TestAClusterThatSlipwayCannotUpgradeIsCheckedToo(t *testing.T) {
	v := newFixture(t, knowsReleases).discover("v1beta2", prod())
	v.assess("mgmt-prod", 35).requireVerdict(fleet.VerdictReady)

	server := v.sandbox.AddStandalone("edge", "v1.31.4", 2)
	v.imported(server)
	v.assess("edge", 35).requireVerdict(fleet.VerdictReady)
	far := v.assess("edge", 53)
	far.requireVerdict(fleet.VerdictUnknown)
	far.requireFinding(fleet.CauseRemovedAPI, fleet.Unchecked, "which APIs v1.53 removes")
	server.SetNode(kubesim.NodeSpec{Name: "relic", Version: "v1.28.9"})
	server.UseRemovedAPI("old-operator")
	v.assess("edge", 32).requireBlockers(fleet.CauseSkew, fleet.CauseRemovedAPI)

	v.management.AddCluster(in("first", "k0s", func(s *capisim.ClusterSpec) { s.ControlPlaneKind = "K0sControlPlane" }))
	v.awaitCluster("k0s", fleet.Stable)
	v.assess("k0s", 34).requireVerdict(fleet.VerdictReady)
}

func TestATidyEKSClusterIsReady(t *testing.T) {
	t.Parallel()
	for name, spec := range map[string]awssim.EKSSpec{
		"ordinary": {}, "an add-on that the plan updates": withOldDNS(), "a custom AMI": customAMI,
		"Karpenter": withKarpenter("1.33", "", awssim.Karpenter),
	} {
		t.Run(name, func(t *testing.T) {
			newFixture(t).importEKS(spec).assess("prod", 34).requireVerdict(fleet.VerdictReady)
		})
	}
}

func TestReadinessReportsWhatBlocksARequestOnEKS(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		spec  awssim.EKSSpec
		fault func(eksFixture)
		cause fleet.Cause
		words string
	}{
		"a group that lags":       {withGroups(awssim.EKSGroup{Name: "general", Nodes: 1, Version: "1.32"}), nil, eks.CauseLaggingGroup, "general: at v1.32"},
		"Amazon Linux 2":          {awssim.EKSSpec{Version: "1.32", Groups: []awssim.EKSGroup{{Name: "general", Nodes: 1, AMIType: "AL2_x86_64"}}}, nil, eks.CauseAL2, "Amazon Linux 2: move to AL2023"},
		"Karpenter's alias":       {withKarpenter("1.32", "al2@latest", awssim.Karpenter), nil, eks.CauseKarpenterAMI, "al2@latest"},
		"a degraded group":        {small, func(f eksFixture) { f.eks.SetGroupStatus("general", "DEGRADED") }, eks.CauseGroupStatus, "DEGRADED"},
		"an insight":              {small, func(f eksFixture) { f.eks.SetInsights(deprecatedAPIs) }, eks.CauseInsight, deprecatedAPIs.Name},
		"a full subnet":           {small, func(f eksFixture) { f.eks.VPC.SetFreeAddresses(f.eks.VPC.Subnets()[0], 4) }, eks.CauseAddresses, "4 free"},
		"a write that IAM denies": {small, func(f eksFixture) { f.aws.Deny("eks:UpdateNodegroupVersion") }, fleet.CausePermission, "eks:UpdateNodegroupVersion"},
		"an add-on with no version": {withOldDNS(), func(f eksFixture) { f.aws.SetAddonVersions("coredns", release(oldDNS, "1.33*")) },
			eks.CauseAddon, "EKS add-on coredns: "},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t).addEKS(test.spec)
			if test.fault != nil {
				test.fault(f)
			}
			testkit.Must(f.tryImport())
			a := f.assess("prod", fleet.NextMinor)
			a.requireBlockers(test.cause)
			a.requireFinding(test.cause, fleet.Blocker, test.words)
			u := f.submit(fleet.SeriesOf(a.Minor), fleet.Options{}).upgrade()
			requireEqual(t, "the request's blockers", blockingCauses(u.Preflight.Results), []fleet.Cause{test.cause})
		})
	}
}

func TestReadinessAcceptsEKSsDailyInsightsAndRefreshesNone(t *testing.T) {
	f := newFixture(t).importEKS(small)
	f.eks.AgeInsights(23 * time.Hour)
	f.assess("prod", 34).requireVerdict(fleet.VerdictReady)
	f.eks.AgeInsights(40 * time.Hour)
	a := f.assess("prod", 34)
	a.requireVerdict(fleet.VerdictUnknown)
	a.requireFinding(eks.CauseInsight, fleet.Unchecked, "are stale, as of")
	requireEqual(t, "refreshes", f.eks.Refreshes(), 0)
}

func TestLaterMinorsOnEKSAreCheckedAsFarAsTheyCanBe(t *testing.T) {
	w := newFixture(t)
	w.importEKS(small)
	a := w.assess("prod", 35)
	a.requireVerdict(fleet.VerdictUnknown)
	a.requireFinding(eks.CauseInsight, fleet.Unchecked, "for v1.34 only")
	w.assess("prod", 60).requireBlockers(eks.CauseNotOffered)

	w.aws.SetAddonVersions(watcher, release("v1.0.0", "1.31*", "1.32*"))
	spec := withKarpenter("1.31", "al2@latest", awssim.Karpenter)
	spec.Name, spec.Groups, spec.Addons = "old", []awssim.EKSGroup{{Name: "general", Nodes: 1, AMIType: "AL2_x86_64"}}, []awssim.EKSAddon{{Name: watcher}}
	w.importEKS(spec)
	w.assess("old", 32).requireVerdict(fleet.VerdictReady)
	w.assess("old", 34).requireBlockers(eks.CauseAL2, eks.CauseKarpenterAMI, eks.CauseAddon)
}

func TestAnEKSGroupThatLagsIsReadyForTheControlPlanesMinor(t *testing.T) {
	f := newFixture(t).importEKS(withGroups(awssim.EKSGroup{Name: "general", Nodes: 1, Version: "1.32"}))
	f.assess("prod", 33).requireVerdict(fleet.VerdictReady)
}

func TestReadinessListsNoNodesAgainAndLeavesNoConnectionBehind(t *testing.T) {
	t.Parallel()
	for name, add := range map[string]func(*fixture){
		"Cluster API":  func(w *fixture) { w.discover("v1beta2", prod()) },
		"EKS Anywhere": func(w *fixture) { w.discover("v1beta2", prod(onVSphere)) },
		"EKS":          func(w *fixture) { w.importEKS(small) },
		"imported":     func(w *fixture) { w.imported(w.sandbox.AddStandalone("prod", oldVersion, 2)) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newFixture(t, knowsReleases)
			add(w)
			checksByHand(w)
			w.restart()
			testkit.Check(w.clusters.Reconcile(w.ctx(), w.named("prod").ID))
			c, options := w.named("prod"), w.readiness
			assessor := options.Drivers[c.Kind]
			if assessor == nil {
				assessor = options.AnyCluster
			}
			target := testkit.Must(w.clusters.Target(w.ctx(), c))
			outlook := fleet.Outlook{From: parsed("v1.33.0"), To: parsed("v1.34.0"), Nodes: testkit.Must(w.DB.Nodes(w.ctx(), c.ID))}

			var connections sync.Map
			ctx := httptrace.WithClientTrace(w.ctx(), &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
				if !strings.HasSuffix(w.aws.URL, got.Conn.RemoteAddr().String()) {
					connections.Store(got.Conn, true)
				}
			}})
			unwanted := w.countRequests(func(r sandbox.Request) bool {
				listsNodes := r.Method == http.MethodGet && r.Name == "GET nodes" && !r.URL.Query().Has("fieldSelector")
				return listsNodes || r.ProtoMajor == 2 // the clients of upgrades use HTTP/2
			})
			testkit.Must(assessor.Assess(ctx, target, outlook))
			requireEqual(t, "lists of Nodes, and requests on an upgrade's connection", unwanted.Load(), 0)

			used := 0
			for conn := range connections.Range {
				used++
				closed := func(context.Context) (bool, error) { return conn.(net.Conn).SetDeadline(time.Time{}) != nil, nil }
				if wait.PollUntilContextTimeout(w.ctx(), 10*time.Millisecond, 10*time.Second, true, closed) != nil {
					t.Fatal("a connection is still open")
				}
			}
			requireEqual(t, "a connection was traced", used > 0, true)
		})
	}
}

func TestReadinessTakesNoneOfTheSlotsThatUpgradesHaveForEKS(t *testing.T) {
	const slots = 3
	w := newFixture(t)
	w.importEKS(small)
	var busy []eksFixture
	for i := range slots {
		busy = append(busy, w.importEKS(awssim.EKSSpec{Name: fmt.Sprint("busy-", i), Groups: oneGroup, Addons: noAddons}))
	}
	c := w.named("prod")
	target, assessor := testkit.Must(w.clusters.Target(w.ctx(), c)), w.drivers[c.Kind].(spied).Driver.(readiness.Assessor)

	held, release := make(chan struct{}, slots), make(chan struct{})
	w.sandbox.Intercept(func(reply http.ResponseWriter, r sandbox.Request, serve func(http.ResponseWriter)) {
		if strings.HasPrefix(r.Name, "eks:ListInsights") && strings.Contains(r.URL.Path, "busy-") {
			held <- struct{}{}
			<-release
		}
		serve(reply)
	})
	var requests sync.WaitGroup
	defer requests.Wait()
	defer close(release)
	for _, f := range busy {
		requests.Go(func() { testkit.Must(f.try("1.34", fleet.Options{})) })
		<-held
	}
	ctx, cancel := context.WithTimeout(w.ctx(), 20*time.Second)
	defer cancel()
	_, err := assessor.Assess(ctx, target, fleet.Outlook{From: parsed("v1.33.0"), To: parsed("v1.34.0")})
	requireEqual(t, "the failure", fmt.Sprint(err), "<nil>")
}

func TestTheLackOfAnyKubeadmConfigIsShownAndLeavesTheVerdictKnown(t *testing.T) {
	const version = oldVersion + "+rke2r1"
	p := newFixture(t, knowsReleases).withProvider("RKE2ControlPlane", "v1beta2", version, `{"replicas": 1, "version": "`+version+`",
		"machineTemplate": {"spec": {"infrastructureRef": {"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": "AWSMachineTemplate", "name": "prod-a"}}}}`)
	p.addMachine("old", version)
	p.imported(p.management.Server)
	p.awaitCluster("prod", fleet.Stable)
	for kind, optional := range map[string]bool{"RKE2ConfigTemplate": true, "KubeadmConfigTemplate": false} {
		p.referTo("MachineDeployment", "prod-a", kind)
		findings := p.assess("prod", 34).Findings
		i := slices.IndexFunc(findings, func(r fleet.Result) bool { return r.Cause == fleet.CauseRemovedFlag && r.Outcome == fleet.Unchecked })
		if i < 0 || findings[i].Optional != optional {
			t.Errorf("with a %s: %+v", kind, findings)
		}
	}
}
