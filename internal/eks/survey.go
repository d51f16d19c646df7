package eks

import (
	"context"

	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// survey is all that a plan and its preflight rest on.
type survey struct {
	cluster cluster
	groups  []group
	addons  []addon
	offers  map[string]offer // by the add-on's name, for the target
	nodes   []fleet.Node
}

func (a api) survey(ctx context.Context, t fleet.Target) (s survey, err error) {
	if s.cluster, err = a.cluster(ctx); err != nil {
		return s, err
	}
	if s.cluster.Endpoint != t.Cluster.EKS.Endpoint {
		return s, fleet.Errorf(fleet.Conflict, "the EKS cluster %s was deleted and made anew: remove it from Slipway, and import it again", a.name)
	}
	if s.groups, err = a.groups(ctx); err != nil {
		return s, err
	}
	s.addons, err = a.addons(ctx)
	return s, err
}

func (s *survey) readOffers(ctx context.Context, a api, series string) (err error) {
	s.offers = map[string]offer{}
	for _, x := range s.addons {
		if s.offers[x.name], err = a.offer(ctx, x.name, series); err != nil {
			return err
		}
	}
	return nil
}

func listNodes(ctx context.Context, t fleet.Target) (*kube.Client, []fleet.Node, error) {
	client, err := kube.Connect(t.Kubeconfig)
	if err != nil {
		return nil, nil, err
	}
	nodes, err := client.Nodes(ctx)
	return client, nodes, err
}

// minor returns the oldest minor that a group runs. Of a custom AMI, only the Nodes can tell.
func (g group) minor(nodes []fleet.Node) int {
	var versions []string
	for _, n := range nodesOf(g.Name, nodes) {
		versions = append(versions, n.Version)
	}
	switch kubelet := minorOf(fleet.Oldest(versions...)); {
	case kubelet == 0:
		return minorOf(g.Version)
	case g.Custom():
		return kubelet
	default:
		return min(kubelet, minorOf(g.Version))
	}
}
