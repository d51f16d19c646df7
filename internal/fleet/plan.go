package fleet

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// Plan is every change that an upgrade will make. It never changes once stored.
//
// Its JSON is its identity. A field added later must be omitted when empty, or
// the approvals of stored plans would no longer match.
type Plan struct {
	ClusterID   string   `json:"clusterId"`
	From        string   `json:"from"`
	To          string   `json:"to"`
	HoldWorkers bool     `json:"holdWorkers"`
	Steps       []Step   `json:"steps"`
	Warnings    []string `json:"warnings,omitempty"` // for the approver; they never block
	Images      []Image  `json:"images,omitempty"`   // those that the request names, for preflight
	// EtcdImage is the one that it names for managed etcd. A repair offers it to no other group if etcd is stuck.
	EtcdImage string `json:"etcdImage,omitempty"`
	// UnknownImages are the groups that get a new version with an image that Slipway has not seen.
	UnknownImages []UnknownImage `json:"unseen,omitempty"`
	// Templates are those that the user made. They must still be there when their turn comes.
	Templates []Ref `json:"templates,omitempty"`
}

// Image is the machine image of one group.
type Image struct {
	Of   string `json:"of"`
	Name string `json:"name"` // as a request spells it, so a URL may have its checksum after it
}

// UnknownImage is why the image of one group is not known.
type UnknownImage struct {
	Of  string `json:"of"`
	Why string `json:"why"` // names the template
	// Trusted is set if the request, the config or a ClusterClass answers for the image. Otherwise preflight blocks.
	Trusted bool `json:"vouched,omitempty"`
	// Present is the image that a ClusterClass sets now. It stays, unless a patch of the class follows the version.
	Present string `json:"present,omitempty"`
}

// Hash identifies the plan. An approval names it.
func (p Plan) Hash() string {
	text, _ := json.Marshal(p) // strings, bools and slices of them cannot fail
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:])
}

// PhaseName names a run of steps.
type PhaseName string

// The phases, in the order that they run.
const (
	PhaseEtcd         PhaseName = "etcd"
	PhaseEarlyAddons  PhaseName = "early-addons" // those that must move before the control plane
	PhaseControlPlane PhaseName = "control-plane"
	PhaseCNI          PhaseName = "cni"
	PhaseAddons       PhaseName = "addons"
	PhaseWorkers      PhaseName = "workers"
	PhaseVerify       PhaseName = "verify"
)

// Step is at most one write, and the wait for its effect.
type Step struct {
	Phase PhaseName `json:"phase"`
	Title string    `json:"title"`
	// Version must be running once the step is done. It names only the minor where the cluster's owner picks the patch.
	Version string `json:"version"`
	Object  Ref    `json:"object,omitzero"`
	// CopyOf is set if Object does not exist yet: the step creates it as a copy of this one, with the changes.
	CopyOf  Ref      `json:"copyOf,omitzero"`
	Changes []Change `json:"changes,omitempty"` // none in a step that only checks
	// Requires are fields of Object that must keep their value until the write, or all through a step that has none.
	Requires []Field `json:"requires,omitempty"`

	Owned bool `json:"owned,omitempty"` // the cluster, or a hosted group that the plan upgrades, had an owner when the plan was made
	// Awaits does the work, where Object is an owner that only passes the change down, or an earlier step has made the write.
	Awaits Ref    `json:"awaits,omitzero"`
	From   string `json:"from,omitempty"` // the version of the workers before the step, or that of the control plane during an early add-on's
	// Replaces names the machines, or the template, that must be gone. It proves a roll where no version does.
	Replaces []string `json:"replaces,omitempty"`
	Leaves   []string `json:"leaves,omitempty"` // the groups that the plan does not upgrade
	// Pools are the MachinePools, or the hosted node groups, that the plan upgrades. One that was stored without the field upgrades none.
	Pools []string `json:"pools,omitempty"`
	// Supersedes names the groups that were rolling when the plan was made. The plan takes their rolls over, and waits for none.
	Supersedes []string `json:"supersedes,omitempty"`
	// Repairs is set on each step up to the write that replaces what the cluster's owner has failed on. Until then, that failure holds nothing.
	Repairs bool `json:"mends,omitempty"`
	// NoWait is set if the step is done once its change has reached the group. A later step waits for the roll.
	NoWait bool `json:"noWait,omitempty"`

	// Tool names the tool that applies Object. Slipway then writes nothing, and asks a person for Commit instead.
	Tool   Tool   `json:"git,omitempty"`
	Commit string `json:"commit,omitempty"` // the changes, as YAML or in the tool's own language
	Where  string `json:"where,omitempty"`  // for a hosted cluster, a sentence on the place in the tool's code that they belong in
	// Switches are the references to templates that the step changes under a tool, or the one that its copy is for.
	Switches []TemplateSwitch `json:"switches,omitempty"`

	// The rest is no part of the plan: Upgrade.Step fills it in.
	Attempt         WriteAttempt    `json:"-"`
	Requested       time.Time       `json:"-"` // when the plan was made
	ToleratedIssues []HealthIssue   `json:"-"` // the baseline, and what has been waived
	ToleratedKeys   map[string]bool `json:"-"` // the keys of those that still hold no step
	Overridden      []Cause         `json:"-"` // of the blockers that the latest preflight found, and an approver has overridden
	HadCNI          bool            `json:"-"` // the cluster had a known CNI before the first write
	Size            int             `json:"-"` // machines past this many are a scale-up's, and are not waited for; zero means all are
	NewestNode      time.Time       `json:"-"` // Nodes made after this are not waited for either; zero means all are
}

// WriteAttempt is one attempt at a write, where the other side carries it out as a job of its own.
type WriteAttempt struct {
	Token     string `json:"token,omitempty"` // stored before the write, so that a repeat starts no second job
	After     string `json:"after,omitempty"` // the last job before the write, so that a later one can be told for its own
	Job       string `json:"job,omitempty"`   // the ID of the job, once that is known
	JobFailed bool   `json:"spent,omitempty"` // the job has failed or been undone, so a retry takes a new one
}

// Subject returns the object whose roll the step waits for.
func (s Step) Subject() Ref { return cmp.Or(s.Awaits, s.Object) }

// Copies reports whether the step creates its object rather than changing it.
func (s Step) Copies() bool { return s.CopyOf != Ref{} }

// ForceField is the change that lets a step end pods against their disruption budgets.
const ForceField = "force"

// Forced reports whether the step has that change.
func (s Step) Forced() bool {
	return slices.ContainsFunc(s.Changes, func(c Change) bool { return c.Field == ForceField })
}

// describeWrite says what the step's write does, to follow a verb.
func (s Step) describeWrite() string {
	changes := make([]string, len(s.Changes))
	for i, c := range s.Changes {
		changes[i] = c.String()
	}
	object := s.Object.String()
	if s.Copies() {
		object += ", a copy of " + s.CopyOf.Name
	}
	return object + ": " + strings.Join(changes, ", ")
}

// Ref names a Kubernetes object, or a resource of a hosted cluster.
type Ref struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
	UID        string `json:"uid,omitempty"`
}

func (r Ref) String() string { return r.Kind + " " + r.Name }

// Field is a field with its value.
type Field struct {
	Path  string `json:"path"`
	Value string `json:"value"`
}

// Change is one field's old and new value. An empty value means that the field is unset.
type Change struct {
	Field string `json:"field"` // a path, as in spec.groups[name=a].metadata.annotations["b/c"]
	Old   string `json:"old"`
	New   string `json:"new"`
	JSON  bool   `json:"json,omitempty"` // New is a number or a list, and not a string
}

func (c Change) String() string {
	show := func(value string) string {
		if value == "" {
			return "(unset)"
		}
		return value
	}
	return c.Field + " " + show(c.Old) + " → " + show(c.New)
}
