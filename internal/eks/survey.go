package eks

import (
	"cmp"
	"context"
	"time"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// survey is the state of a cluster that a plan and its preflight are based on.
type survey struct {
	api     api // for reads that only one of the two needs
	client  *kube.Client
	cluster cluster
	groups  []group
	addons  []addon
	offers  map[string]offers // by the add-on's name
	nodes   []fleet.Node
	poll    time.Duration // zero in a rehearsal, which asks for no rerun

	// rehearsal is set if the plan is only made to be checked, for readiness. It then needs no image, and nothing is refreshed.
	rehearsal   bool
	lastOffered string // the last minor on the way to a rehearsal's target that EKS offers
}

// survey reads a cluster, and holds its slot until use returns.
func (d *Driver) survey(ctx context.Context, t fleet.Target, use func(survey) error) (err error) {
	s := survey{poll: d.poll}
	if s.client, err = d.Clients.For(t); err != nil {
		return err
	}
	if s.nodes, err = listNodes(ctx, s.client); err != nil { // before taking a slot, which a hanging cluster would tie up
		return err
	}
	a, done, err := d.acquireSlot(ctx, forever, t.Cluster.Hosted.Scope, t.Cluster.Hosted.Name)
	if err != nil {
		return err
	}
	defer done()
	if err := s.read(ctx, a, t.Cluster); err != nil {
		return err
	}
	return use(s)
}

// read fills in what EKS knows of the cluster.
func (s *survey) read(ctx context.Context, a api, known fleet.Cluster) (err error) {
	s.api = a
	if s.cluster, err = a.cluster(ctx); err != nil {
		return err
	}
	if s.cluster.Endpoint != known.Hosted.Endpoint {
		return fault.Errorf(fault.Conflict, "the EKS cluster %s was deleted and recreated: remove it from Slipway, and import it again", a.name)
	}
	if s.groups, err = a.groups(ctx); err != nil {
		return err
	}
	s.addons, err = a.addons(ctx)
	return err
}

func (s *survey) readOffers(ctx context.Context, target string) error {
	s.offers = map[string]offers{}
	for _, x := range s.addons {
		present, err1 := s.api.offer(ctx, x.name, s.cluster.Version)
		next, err2 := s.api.offer(ctx, x.name, target)
		if err := cmp.Or(err1, err2); err != nil {
			return err
		}
		s.offers[x.name] = offers{present, next}
	}
	return nil
}

// minor returns the oldest minor that a group runs. With a custom AMI, that comes from the Nodes, or else from the AMI's name.
func (g group) minor(nodes []fleet.Node) int {
	versions := display.Strings(nodesOf(g.Name, nodes), func(n fleet.Node) string { return n.Version })
	switch kubelet := minorOf(fleet.Oldest(versions...)); {
	case kubelet == 0:
		return cmp.Or(g.ami.minor(), minorOf(g.Version))
	case g.Custom():
		return kubelet
	default:
		return min(kubelet, minorOf(g.Version))
	}
}
