package api

import (
	"cmp"
	"context"

	"slipway/internal/fleet"
)

// Node is a Kubernetes Node, as last seen.
type Node struct {
	Name         string `json:"name"`
	ControlPlane bool   `json:"controlPlane"`
	Version      string `json:"version"`
	Ready        bool   `json:"ready"`
	Cordoned     bool   `json:"cordoned"`
	Address      string `json:"address,omitempty" doc:"Its internal IP."`
	Image        string `json:"image,omitempty" doc:"What it has booted, if that is known."`
	System

	Manager fleet.Manager `json:"manager,omitempty" doc:"On EKS: node-group, auto-mode, karpenter, fargate or hybrid."`
	Pool    string        `json:"pool,omitempty" doc:"Its node group or its NodePool."`
}

func nodeOf(n fleet.Node) Node {
	return Node{
		Name: n.Name, ControlPlane: n.ControlPlane, Version: n.Version, Ready: n.Ready, Cordoned: n.Cordoned, Address: n.Address,
		Image: n.Image, System: System(n.NodeInfo), Manager: n.Manager, Pool: n.Pool,
	}
}

// listNodes has no default limit, since programs rely on getting every Node in one answer.
func (a *api) listNodes(ctx context.Context, in *struct {
	ID     string `path:"id"`
	Search string `query:"q" doc:"Words to look for, in any order and letter case."`
	Sort   string `query:"sort" doc:"name, role, state, version, image, os, kernel or runtime. A leading - reverses the order."`
	Limit  int    `query:"limit" minimum:"1" maximum:"500" doc:"Without it, the answer has every Node that matches."`
	Cursor string `query:"cursor" doc:"The next of the page before."`
	State  string `query:"state" doc:"ready or not-ready."`
},
) (List[Node], error) {
	if in.Limit == 0 && in.Search+in.Sort+in.Cursor+in.State == "" {
		nodes, err := a.Read(ctx).Nodes(ctx, in.ID)
		return wholeList(nodes, nodeOf), err
	}
	if _, err := a.Read(ctx).Cluster(ctx, in.ID); err != nil {
		return List[Node]{}, err
	}
	q := fleet.Query{ClusterID: in.ID, Search: in.Search, Sort: in.Sort, State: in.State, Cursor: in.Cursor, Limit: cmp.Or(in.Limit, fleet.MaxPageSize)}
	for nodes := []fleet.Node(nil); ; {
		page, err := a.Read(ctx).NodeList(ctx, q)
		if nodes, q.Cursor = append(nodes, page.Items...), page.Next; err != nil || in.Limit > 0 || page.Next == "" {
			page.Items = nodes
			return listOf(page, nodeOf), err
		}
	}
}
