package api

import (
	"context"
	"net/http"
	"time"

	"slipway/internal/account"
	"slipway/internal/fleet"
)

// System is the software that a Node has booted.
type System struct {
	OS      string `json:"os,omitempty"`
	Kernel  string `json:"kernel,omitempty"`
	Runtime string `json:"runtime,omitempty"`
	Arch    string `json:"architecture,omitempty" doc:"As in amd64."`
}

// GroupImage says what a group's machines boot. It has only the fields that suit the kind of group.
type GroupImage struct {
	Version         string `json:"version,omitempty"`
	Image           string `json:"image,omitempty" doc:"A machine image. On EKS, an AMI release or a custom AMI."`
	Template        string `json:"template,omitempty" doc:"A machine template, or on EKS a launch template."`
	TemplateVersion string `json:"templateVersion,omitempty" doc:"Of the launch template."`
	Arch            string `json:"architecture,omitempty" doc:"In a target, set if the catalog has it for the whole architecture."`
}

// ImageChange is how a plan changes one group within its minor.
type ImageChange struct {
	Group string     `json:"group" doc:"Its kind and its name."`
	From  GroupImage `json:"from"`
	To    GroupImage `json:"to"`
}

// ImageStatus is what one group runs, and the newest that it could run within its minor.
type ImageStatus struct {
	ClusterID   string     `json:"clusterId"`
	ClusterName string     `json:"clusterName"`
	Kind        string     `json:"kind" doc:"Of the group."`
	Name        string     `json:"name" doc:"Of the group."`
	Size        int        `json:"size" doc:"The desired number of machines."`
	Runs        GroupImage `json:"runs"`
	Systems     []System   `json:"systems" nullable:"false" doc:"What its Nodes run, each once."`
	Newest      GroupImage `json:"newest,omitzero"`
	Recommended bool       `json:"recommended" doc:"The newest is what SSM recommends, and not from the catalog."`
	State       string     `json:"state" doc:"behind, unknown or current."`
	Why         string     `json:"why,omitempty" doc:"If runs and newest do not explain the state."`
	BehindSince time.Time  `json:"behindSince,omitzero" doc:"When the newest was released, or when Slipway first saw the group behind if that is earlier."`
	LastSeenAt  time.Time  `json:"lastSeenAt,omitzero" doc:"When its cluster last answered."`
}

func (a *api) imageRoutes() {
	handle(a, operation{"listImages", http.MethodGet, "/images", account.Viewer, "List what each group runs, the longest behind first", 0}, a.listImages)
}

func (a *api) listImages(ctx context.Context, in *struct {
	Paging
	ByCluster
	State     string `query:"state" doc:"behind, unknown or current."`
	Kind      string `query:"kind" doc:"Of the cluster."`
	ClusterID string `query:"clusterId"`
},
) (List[ImageStatus], error) {
	q := in.narrow(in.query())
	q.State, q.Kind, q.ClusterID = in.State, in.Kind, in.ClusterID
	page, err := a.Read(ctx).Images(ctx, q)
	return listOf(page, imageStatusOf), err
}

func imageStatusOf(s fleet.ImageStatus) ImageStatus {
	out := ImageStatus{
		ClusterID: s.ClusterID, ClusterName: s.ClusterName, Kind: s.Kind, Name: s.Name, Size: s.Size, Runs: GroupImage(s.Runs), Systems: each(s.Systems, systemOf),
		Newest: GroupImage(s.Newest), Recommended: s.Recommended, State: string(s.State), Why: s.Why, LastSeenAt: s.SeenAt,
	}
	if s.State == fleet.ImageBehind {
		out.BehindSince = s.BehindSince
	}
	return out
}

func systemOf(info fleet.NodeInfo) System { return System(info) }

func imageChangeOf(c fleet.ImageChange) ImageChange {
	return ImageChange{c.Group, GroupImage(c.From), GroupImage(c.To)}
}
