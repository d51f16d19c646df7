package web

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/html"

	"slipway/internal/account"
	"slipway/internal/fleet"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/testkit"
)

func managedEtcd(c *capisim.ClusterSpec) { c.ManagedEtcd = true }
func anywhere(c *capisim.ClusterSpec)    { c.EKSAnywhere, c.ManagedEtcd = "vsphere", true }
func classy(c *capisim.ClusterSpec)      { c.ClusterClass = true }
func flux(c *capisim.ClusterSpec)        { c.Flux = true }

func threeGroups(c *capisim.ClusterSpec) {
	c.Workers = []capisim.Pool{{Name: "general", Replicas: 1}, {Name: "memory", Replicas: 1}, {Name: "spot", Replicas: 1, MachinePool: true}}
}

// part narrows a page to the element with that id.
func (r reply) part(id string) reply {
	r.client.t.Helper()
	all := elements(r.document())
	i := slices.IndexFunc(all, func(n *html.Node) bool { return attr(n, "id") == id })
	if i < 0 {
		r.client.t.Fatalf("%s: no #%s in: %.2000s", r.request, id, textOf(r.document()))
	}
	var text strings.Builder
	testkit.Check(html.Render(&text, all[i]))
	r.body = text.String()
	return r
}

// upgradeID returns the ID of the upgrade whose page this is.
func (r reply) upgradeID() string { return strings.TrimPrefix(r.request, "GET /upgrades/") }

func (s *site) awaitSource(w workload, what string, done func(fleet.Source) bool) {
	s.t.Helper()
	s.await(what, func() bool { return done(testkit.Must(s.DB.Cluster(s.t.Context(), w.id)).Source) })
}

func TestAClusterShowsItsOwnerAndItsEtcdAndAsksOnlyWhatApplies(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		spec       func(*capisim.ClusterSpec)
		says       []string
		json       fields
		etcdFields string
	}{
		"stacked": {
			threeGroups, []string{"Owner None", "to each group directly", "Mode Stacked", "prod-spot MachinePool"},
			fields{"etcd.mode": "stacked", "groups.3.kind": "MachinePool"}, "",
		},
		"managed": {
			managedEtcd, []string{"External and managed", "prod-etcd", "Version 3.5.15", ":2379", "Ready 3.5.15"},
			fields{"etcd.mode": "managed", "etcd.name": "prod-etcd", "etcd.version": "3.5.15", "etcd.endpoints.#": "3", "etcd.members.2.state": "ready"},
			"etcdVersion etcdReleaseUrl etcdImage",
		},
		"unmanaged": {
			func(c *capisim.ClusterSpec) { c.UnmanagedEtcd = true }, []string{"External and unmanaged", ":2379"},
			fields{"etcd.mode": "unmanaged"}, "",
		},
		"EKS Anywhere": {
			anywhere, []string{"Kind EKS Anywhere", "only to its EKS Anywhere Cluster", "Give a minor, such as 1.34"},
			fields{"kind": "eks-anywhere", "owner": "EKS Anywhere"}, "etcdImage",
		},
		"ClusterClass": {
			func(c *capisim.ClusterSpec) { c.ClusterClass, c.ManagedEtcd = true, true }, []string{"Owner ClusterClass", "the Cluster's topology"},
			fields{"kind": "capi"}, "",
		},
		"GitOps": {flux, []string{"Flux, through GitOps", "Slipway writes nothing"}, fields{"gitOps": "Flux"}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t)
			w := s.workload(c.spec)
			s.program(account.Viewer).call("GET /clusters/"+w.id, nil).want(http.StatusOK).wantJSON(c.json)
			page := s.browser(account.Operator).get("/clusters/"+w.id).want(http.StatusOK, c.says...).wantNot("A roll is unfinished").wantInert()
			var asked []string
			for _, input := range elements(page.part("request").document(), "input") {
				if field := attr(input, "name"); strings.HasPrefix(field, "etcd") {
					asked = append(asked, field)
				}
			}
			if got := strings.Join(asked, " "); got != c.etcdFields {
				t.Errorf("the form asks for %q, want %q", got, c.etcdFields)
			}
		})
	}
}

func TestAnUnknownControlPlaneSaysWhyItCannotBeUpgraded(t *testing.T) {
	t.Parallel()
	s := start(t)
	w := s.workload(func(c *capisim.ClusterSpec) { c.ControlPlaneKind = "K0sControlPlane" })
	page := s.browser(account.Operator).get("/clusters/"+w.id).want(http.StatusOK, "cannot upgrade this cluster", "K0sControlPlane").wantNot("Slipway writes").wantNot("Stacked")
	if form, _ := page.form("/upgrades"); form != nil {
		t.Error("the form is offered")
	}
}

func TestAnEtcdThatIsIllOrMissingIsNamed(t *testing.T) {
	t.Parallel()
	s := start(t)
	w, viewer := s.workload(managedEtcd), s.browser(account.Viewer)
	w.BreakEtcdMember(true)
	s.awaitSource(w, "a member to be ill", func(s fleet.Source) bool { return strings.Contains(s.Etcd.Problem, "2 of 3 members healthy") })
	viewer.get("/clusters/"+w.id).part("etcd").want(http.StatusOK, "Problem", "2 of 3 members healthy").wantNot("Joining")

	w.management.Edit("Cluster", "default", "prod", `{"spec": {"managedExternalEtcdRef": {"name": "<marquee>"}}}`)
	s.awaitSource(w, "etcd to be missing", func(s fleet.Source) bool { return len(s.Etcd.Members) == 0 })
	const missing = "<marquee>, which manages its etcd, does not exist"
	viewer.get("/clusters/"+w.id).part("etcd").want(http.StatusOK, "External and managed", missing)
	s.program(account.Viewer).call("GET /clusters/"+w.id, nil).wantJSON(fields{"etcd.problem": "EtcdadmCluster " + missing})
}

func TestARollBegunElsewhereShowsItsMachinesAndBlocksARequest(t *testing.T) {
	t.Parallel()
	s := start(t)
	w := s.workload(func(c *capisim.ClusterSpec) { c.Workers[0].Version = "v1.32.9" })
	w.BlockDrain(true)
	w.management.Edit("MachineDeployment", "default", "prod-general", `{"spec": {"template": {"spec": {"version": "v1.33.5"}}}}`)
	operator := s.browser(account.Operator)
	live := operator.watch("/clusters/" + w.id)
	live.until(`data-state="draining"`)

	page := operator.get("/clusters/" + w.id).wantInert()
	page.part("roll").want(http.StatusOK, "prod-general is already rolling", "blocks a request", "Draining v1.32.9")
	page.submit("/upgrades", fields{"version": "v1.34.1"}).want(http.StatusConflict, "ask again once it has settled")
	if cluster := s.program(account.Viewer).call("GET /clusters/"+w.id, nil).wantJSON(fields{"groups.1.machines.#": "2"}); !strings.Contains(cluster.at("rolling"), "prod-general") {
		t.Errorf("rolling is %q", cluster.at("rolling"))
	}

	w.BlockDrain(false)
	s.awaitSource(w, "the roll to end", func(s fleet.Source) bool { return s.Rolling == "" })
	operator.get("/clusters/" + w.id).wantNot("A roll is unfinished")
}

func TestTheFormAndTheAPIOrderTheWorkersAndRollEtcd(t *testing.T) {
	t.Parallel()
	s := start(t)
	w := s.workload(threeGroups, managedEtcd)
	typed := fields{
		"version": "v1.34.1", "order.prod-spot": "1", "order.prod-memory": "<marquee>",
		"etcdVersion": "3.5.21", "etcdReleaseUrl": "https://etcd.invalid/<marquee>", "etcdImage": "ami-etcd",
	}
	page := s.browser(account.Operator).get("/clusters/"+w.id).submit("/upgrades", typed).
		want(http.StatusUnprocessableEntity, `must be a number from 1 up, not "<marquee>"`).wantKept("/upgrades", typed).
		submit("/upgrades", fields{"order.prod-memory": "2"}).follow().want(http.StatusOK, "Roll etcd", "3.5.21", "/<marquee>", "ami-etcd")
	page.part("phase-etcd").want(http.StatusOK, "etcd")
	plan := s.upgrade(page.upgradeID()).Plan
	var order []string
	for _, step := range plan.Steps {
		if step.Phase == fleet.PhaseWorkers && !step.Copies() {
			order = append(order, step.Object.Name)
		}
	}
	if !slices.Equal(order, []string{"prod-spot", "prod-memory", "prod-general"}) {
		t.Errorf("the workers go in the order %v", order)
	}

	s.decide(page.upgradeID(), fleet.Cancel)
	operator, request := s.program(account.Operator), "POST /clusters/"+w.id+"/upgrades"
	operator.call(request, object{"version": "1.34"}).problem(http.StatusUnprocessableEntity, "not a full Kubernetes version")
	operator.call(request, object{"version": "v1.34.1", "etcdVersion": "3"}).problem(http.StatusUnprocessableEntity, "not a full version of etcd")
	operator.call(request, object{"version": "v1.34.1", "order": []string{"gpu"}}).problem(http.StatusUnprocessableEntity, "no workers of that name")
	operator.call(request, object{
		"version": "v1.34.1", "order": []string{"prod-spot", "prod-memory"},
		"etcdVersion": "3.5.21", "etcdReleaseUrl": typed["etcdReleaseUrl"], "etcdImage": "ami-etcd",
	}).want(http.StatusCreated).wantJSON(fields{"planHash": plan.Hash(), "leftInPlace.#": "0"})
}
