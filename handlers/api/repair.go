package api

import "slipway/internal/fleet"

// Repair is a prefilled request that finishes a stuck or half-done upgrade.
type Repair struct {
	Version              string            `json:"version"`
	Supersedes           string            `json:"supersedes,omitempty" doc:"The active upgrade, which the request must name."`
	ControlPlaneImage    string            `json:"controlPlaneImage,omitempty" doc:"Where etcd is stuck, the image that was asked for before, unless etcd has it too."`
	ControlPlaneTemplate string            `json:"controlPlaneTemplate,omitempty" doc:"Likewise, the template of your own."`
	WorkerImages         map[string]string `json:"workerImages,omitempty" doc:"The images that were asked for before, and that no stuck group has."`
	WorkerTemplates      map[string]string `json:"workerTemplates,omitempty" doc:"Likewise, the templates of your own."`
	Groups               []UnfinishedGroup `json:"groups" nullable:"false"`
}

// UnfinishedGroup is a group whose roll is stuck, or that is behind its control plane.
type UnfinishedGroup struct {
	Kind         string `json:"kind"`
	Name         string `json:"name"`
	ControlPlane bool   `json:"controlPlane"`
	Why          string `json:"why"`
	Stuck        bool   `json:"stuck" doc:"Its roll has begun, so it takes another image or template to repair it. Otherwise it is only behind."`
}

func repairOf(r fleet.Repair) *Repair {
	if len(r.Groups) == 0 {
		return nil
	}
	return &Repair{
		Version: r.Version, Supersedes: r.Supersedes,
		ControlPlaneImage: r.Images.ControlPlane, ControlPlaneTemplate: r.ControlPlaneTemplate,
		WorkerImages: r.Images.Workers, WorkerTemplates: r.WorkerTemplates,
		Groups: each(r.Groups, func(g fleet.UnfinishedGroup) UnfinishedGroup {
			return UnfinishedGroup{Kind: g.Kind, Name: g.Name, ControlPlane: g.ControlPlane, Why: g.Why, Stuck: g.Stuck}
		}),
	}
}
