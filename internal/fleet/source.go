package fleet

import (
	"cmp"
	"time"
)

// Source is a cluster as its management cluster describes it.
type Source struct {
	Namespace string            `json:"namespace"`
	Name      string            `json:"name"`
	UID       string            `json:"uid"`
	Labels    map[string]string `json:"labels,omitempty"`
	Version   string            `json:"version,omitempty"`
	Groups    []Group           `json:"groups,omitempty"`
	Refusal   string            `json:"refusal,omitempty"` // why Slipway refuses to upgrade it
	// Unsupported is set if Slipway does not upgrade its kind of control plane. Any other refusal is something to mend.
	Unsupported bool `json:"unsupported,omitempty"`

	Kind      Kind   `json:"kind,omitempty"`  // empty means CAPI
	Owner     string `json:"owner,omitempty"` // the object that propagates changes to its groups, as in "ClusterClass standard"; empty if none
	Tool      Tool   `json:"git,omitempty"`   // the tool detected from its labels and annotations; Cluster.Tool applies overrides
	Etcd      Etcd   `json:"etcd,omitzero"`
	Rolling   string `json:"rolling,omitempty"`   // describes any roll in progress, whoever started it
	Target    string `json:"target,omitempty"`    // the owner's version, if the owner has not propagated it yet
	MinorOnly bool   `json:"minorOnly,omitempty"` // its control plane is given a minor, and picks the patch
	OwnPause  bool   `json:"ownPause,omitempty"`  // its control plane has a pause that Slipway set

	Paused      bool      `json:"paused,omitempty"` // the Cluster is paused, as during clusterctl move
	Undecodable string    `json:"-"`                // names an object that could not be decoded; the other fields are then incomplete
	Stale       Staleness `json:"stale,omitzero"`

	// These hold the RBAC error if MachinePools or EtcdadmClusters cannot be listed.
	PoolsDenied, EtcdDenied string `json:"-"`
}

// seenAt returns when the Source was last known to be current: at the cluster's last probe, or when it became stale.
func (s Source) seenAt(checked time.Time) time.Time { return cmp.Or(s.Stale.Since, checked) }

// Group is a set of machines that roll together: the control plane, or one pool of workers.
type Group struct {
	Kind         string `json:"kind"`
	Name         string `json:"name"`
	ControlPlane bool   `json:"controlPlane"`
	Hosted       bool   `json:"hosted,omitempty"` // a control plane that has no machines
	Version      string `json:"version"`
	Replicas     int    `json:"replicas"`
	Ready        int    `json:"ready"`
	Rolling      bool   `json:"rolling"`
	TemplateKind string `json:"templateKind"`
	Template     string `json:"template"`
	TakesImage   bool   `json:"takesImage"` // Slipway knows where this kind of template keeps its image

	Image        string     `json:"image,omitempty"`        // what its template pins, spelled as in a request
	ImageProblem string     `json:"imageProblem,omitempty"` // if Image is empty, a clause that says why
	Systems      []NodeInfo `json:"systems,omitempty"`      // what its machines run, each once and sorted

	Machines []Machine `json:"machines,omitempty"` // only while it rolls

	Unfinished   string    `json:"unfinished,omitempty"`  // describes an incomplete or failed roll
	Rejected     string    `json:"rejected,omitempty"`    // why its owner refuses to propagate a change to it
	JoiningSince time.Time `json:"joiningSince,omitzero"` // the creation time of its oldest machine without a Node
	EmptySince   time.Time `json:"emptySince,omitzero"`   // since when it has had desired replicas, but none ready
	OtherPatch   string    `json:"otherPatch,omitempty"`  // which machines run another patch than its spec
	Nodes        []string  `json:"nodes,omitempty"`       // a MachinePool's Nodes, since it has no Machines to check
	LacksNodes   bool      `json:"lacksNodes,omitempty"`  // a MachinePool has fewer Nodes than desired
}

// merge returns the fresh group, with the timestamps and unfinished state that depend on the previous observation.
func (g Group) merge(fresh Group, now time.Time) Group {
	if fresh.LacksNodes { // a pool has no Machines to take a creation time from
		fresh.JoiningSince = cmp.Or(g.JoiningSince, now.UTC().Truncate(time.Second))
	}
	if fresh.Replicas == 0 || fresh.Ready > 0 {
		return fresh
	}
	fresh.EmptySince = cmp.Or(g.EmptySince, now.UTC().Truncate(time.Second))
	if fresh.Unfinished == "" && g.Unfinished != "" { // the last old machine is gone, but the roll is not done until a new one is ready
		fresh.Unfinished = "none of its new machines is ready"
	}
	return fresh
}

func (g Group) String() string { return g.Kind + " " + g.Name }

// PoolKind is the kind of a group that has Nodes and no Machines.
const PoolKind = "MachinePool"

// EtcdKind is the kind of managed etcd in a plan.
const EtcdKind = "EtcdadmCluster"

// EtcdMode says where a cluster's etcd runs, and what manages it.
type EtcdMode string

// The modes of etcd. The zero value means unknown.
const (
	EtcdStacked   EtcdMode = "stacked"   // on the control plane's machines
	EtcdManaged   EtcdMode = "managed"   // on machines of its own, by an EtcdadmCluster
	EtcdUnmanaged EtcdMode = "unmanaged" // outside Cluster API
)

// Etcd describes a cluster's etcd. The fields after Endpoints are set only for managed etcd.
type Etcd struct {
	Mode      EtcdMode `json:"mode,omitempty"`
	Endpoints []string `json:"endpoints,omitempty"`

	Name     string    `json:"name,omitempty"` // the EtcdadmCluster's name
	Version  string    `json:"version,omitempty"`
	Replicas int       `json:"replicas,omitempty"`
	Members  []Machine `json:"members,omitempty"`
	Problem  string    `json:"problem,omitempty"` // why it is unhealthy, missing or unreadable
	Rolling  string    `json:"rolling,omitempty"` // describes a roll in progress
}

func (e Etcd) severity() Severity {
	if e.Replicas == 0 { // it is missing, or cannot be read
		return Severity{"missing": 1}
	}
	return Severity{"members": e.Replicas - countReady(e.Members)}
}

// MachinesOf returns the size of the group or the etcd that r names, or 0 if it is neither.
func (c Cluster) MachinesOf(r Ref) int {
	for _, g := range c.Source.Groups {
		if g.Kind == r.Kind && g.Name == r.Name {
			return g.Replicas
		}
	}
	for _, g := range c.Inventory(nil).Groups {
		if g.Kind == r.Kind && g.Name == r.Name {
			return g.Size
		}
	}
	if r.Name == c.Source.Etcd.Name && r.Kind == EtcdKind {
		return c.Source.Etcd.Replicas
	}
	return 0
}
