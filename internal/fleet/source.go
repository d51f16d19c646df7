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
	Refusal   string            `json:"refusal,omitempty"` // why Slipway will not upgrade it as it stands

	Kind      Kind   `json:"kind,omitempty"`  // empty means CAPI
	Owner     string `json:"owner,omitempty"` // what passes changes down to its groups, as in "ClusterClass standard"; empty if nothing does
	Tool      Tool   `json:"git,omitempty"`   // the tool whose marks it has, if any. Cluster.Tool has the last word
	Etcd      Etcd   `json:"etcd,omitzero"`
	Rolling   string `json:"rolling,omitempty"`   // what is under way, whoever began it
	Target    string `json:"target,omitempty"`    // the version of an owner that has yet to pass it on
	MinorOnly bool   `json:"minorOnly,omitempty"` // its control plane is given a minor, and picks the patch
	OwnPause  bool   `json:"ownPause,omitempty"`  // its control plane has a pause that Slipway set

	Paused      bool      `json:"paused,omitempty"` // its Cluster is, as all through a move
	Undecodable string    `json:"-"`                // which of its objects could not be decoded, so that the rest is partial
	Stale       Staleness `json:"stale,omitzero"`

	// These say why a kind that discovery can do without may not be listed.
	PoolsDenied, EtcdDenied string `json:"-"`
}

// seenAt returns the age of what the management cluster said, which is as current as the cluster's own check unless it is stale.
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

	Machines []Machine `json:"machines,omitempty"` // only while it rolls

	Unfinished   string    `json:"unfinished,omitempty"`  // what is left of a roll, or shows that it went wrong
	Rejected     string    `json:"rejected,omitempty"`    // why its owner will not pass a change on to it
	JoiningSince time.Time `json:"joiningSince,omitzero"` // when its oldest machine without a Node was made
	EmptySince   time.Time `json:"emptySince,omitzero"`   // since when it has wanted machines, and had none ready
	OtherPatch   string    `json:"otherPatch,omitempty"`  // which machines run another patch than its spec
	Nodes        []string  `json:"nodes,omitempty"`       // of a MachinePool, which is judged by them
	LacksNodes   bool      `json:"lacksNodes,omitempty"`  // a MachinePool has fewer than it wants
}

// then returns the group's fresh description, with what only the two together show.
func (g Group) then(fresh Group, now time.Time) Group {
	if fresh.LacksNodes { // a pool has no Machines to tell since when
		fresh.JoiningSince = cmp.Or(g.JoiningSince, now.UTC().Truncate(time.Second))
	}
	if fresh.Replicas == 0 || fresh.Ready > 0 {
		return fresh
	}
	fresh.EmptySince = cmp.Or(g.EmptySince, now.UTC().Truncate(time.Second))
	if fresh.Unfinished == "" && g.Unfinished != "" { // the last old machine has gone, but that does not end a roll
		fresh.Unfinished = "none of its new machines is ready"
	}
	return fresh
}

func (g Group) String() string { return g.Kind + " " + g.Name }

// PoolKind is the kind of a group that has Nodes and no Machines.
const PoolKind = "MachinePool"

// EtcdKind is the kind of managed etcd in a plan.
const EtcdKind = "EtcdadmCluster"

// EtcdMode says where a cluster's etcd runs, and who looks after it.
type EtcdMode string

// The modes of etcd, after the zero value's "not known".
const (
	EtcdStacked   EtcdMode = "stacked"   // on the control plane's machines
	EtcdManaged   EtcdMode = "managed"   // on machines of its own, by an EtcdadmCluster
	EtcdUnmanaged EtcdMode = "unmanaged" // outside Cluster API
)

// Etcd is a cluster's etcd. Only a managed one has more than endpoints.
type Etcd struct {
	Mode      EtcdMode `json:"mode,omitempty"`
	Endpoints []string `json:"endpoints,omitempty"`

	Name     string    `json:"name,omitempty"` // of its EtcdadmCluster
	Version  string    `json:"version,omitempty"`
	Replicas int       `json:"replicas,omitempty"`
	Members  []Machine `json:"members,omitempty"`
	Problem  string    `json:"problem,omitempty"` // why it is unhealthy, missing or unreadable
	Rolling  string    `json:"rolling,omitempty"` // what is left of its roll
}

func (e Etcd) severity() Severity {
	if e.Replicas == 0 { // it is missing, or cannot be read
		return Severity{"missing": 1}
	}
	lacking := e.Replicas
	for _, m := range e.Members {
		lacking -= oneIf(m.State == MachineReady)
	}
	return Severity{"members": lacking}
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
