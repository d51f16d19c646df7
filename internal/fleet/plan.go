package fleet

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"slipway/internal/display"
)

// Plan is every change that an upgrade will make. It never changes once stored.
//
// Its JSON, less its diffs, is its identity. A field added later must be omitted when empty, or
// the approvals of stored plans would no longer match.
type Plan struct {
	ClusterID   string   `json:"clusterId"`
	From        string   `json:"from"`
	To          string   `json:"to"`
	HoldWorkers bool     `json:"holdWorkers"`
	Steps       []Step   `json:"steps"`
	Warnings    []string `json:"warnings,omitempty"` // shown to the approver; they never block
	Images      []Image  `json:"images,omitempty"`   // the images in the request, for preflight
	// EtcdImage is the requested image for managed etcd. If etcd is stuck, a repair suggests this image for no other group.
	EtcdImage string `json:"etcdImage,omitempty"`
	// UnknownImages are the groups that get a new version with an image that Slipway has not seen.
	UnknownImages []UnknownImage `json:"unseen,omitempty"`
	// Templates are the user's own machine templates. They must still exist when their step runs.
	Templates []Ref `json:"templates,omitempty"`
	// ImageChanges lists each group that gets a new image or patch within its minor. A plan that raises any minor has none.
	ImageChanges []ImageChange `json:"imageChanges,omitempty"`
	// NoWayBack says why the driver could not undo ImageChanges, as a clause. It is empty if it can.
	NoWayBack string `json:"noWayBack,omitempty"`
	Reverts   string `json:"reverts,omitempty"` // the ID of the upgrade that this plan undoes
	// Repository gets the pull requests, if any step has one.
	Repository RepositoryRef `json:"repository,omitzero"`
}

// Image is the machine image of one group.
type Image struct {
	Of   string `json:"of"`
	Name string `json:"name"` // as in the request, so a URL may be followed by its checksum
}

// UnknownImage is why the image of one group is not known.
type UnknownImage struct {
	Of  string `json:"of"`
	Why string `json:"why"` // names the template
	// Trusted is set if the request, the config or a ClusterClass is responsible for the image. Otherwise preflight blocks.
	Trusted bool `json:"vouched,omitempty"`
	// Present is the image that a ClusterClass sets now. It stays unless one of the class's patches depends on the version.
	Present string `json:"present,omitempty"`
}

// Hash identifies the plan. An approval is valid for one hash only.
func (p Plan) Hash() string {
	p.Steps = withoutDiffs(p.Steps)
	text, _ := json.Marshal(p) // strings, bools and slices of them cannot fail
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:])
}

// PhaseName names a group of consecutive steps.
type PhaseName string

// The phases, in the order that they run.
const (
	PhaseEtcd         PhaseName = "etcd"
	PhaseEarlyAddons  PhaseName = "early-addons" // add-ons that must be updated before the control plane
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
	// Requires lists fields of Object that must stay unchanged until the write, or for the whole step if it has no write.
	Requires []Field `json:"requires,omitempty"`

	Owned bool `json:"owned,omitempty"` // at planning time, a higher-level object or tool controlled the cluster or a hosted group
	// Awaits is the object that rolls, if that is not Object: either Object only passes the change on, or an earlier step made the write.
	Awaits Ref    `json:"awaits,omitzero"`
	From   string `json:"from,omitempty"` // the workers' version before the step; for an early add-on, the control plane's
	// Replaces names the machines or the template that must be gone. It shows that a roll is done when the version does not change.
	Replaces []string `json:"replaces,omitempty"`
	Excludes []string `json:"leaves,omitempty"` // the groups that the plan does not upgrade
	// Pools are the MachinePools or hosted node groups that the plan upgrades. Older plans lack the field, and upgrade none.
	Pools []string `json:"pools,omitempty"`
	// Supersedes names the groups that were already rolling at planning time. The plan replaces those rolls instead of waiting for them.
	Supersedes []string `json:"supersedes,omitempty"`
	// Repairs is set on each step up to the write that fixes a failure of the cluster's owner. That failure does not block these steps.
	Repairs bool `json:"mends,omitempty"`
	// NoWait is set if the step is done once its change has reached the group. A later step waits for the roll.
	NoWait bool `json:"noWait,omitempty"`
	// Reverts is set on each step of a revert, which may go back to an earlier patch or image of the same minor.
	Reverts bool `json:"reverts,omitempty"`

	// Tool names the tool that applies Object. If set, Slipway writes nothing, and asks a user to apply Commit.
	Tool   Tool   `json:"git,omitempty"`
	Commit string `json:"commit,omitempty"` // the changes, as YAML or in the tool's own language
	Where  string `json:"where,omitempty"`  // for a hosted cluster, a sentence that says where the changes go in the tool's code
	// Switches are the template references that a tool must change. For a copy, it is the reference that will point to the copy.
	Switches []TemplateSwitch `json:"switches,omitempty"`
	// PullRequest is set if Slipway proposes the change itself, instead of asking a user to commit it.
	PullRequest *PullRequestPlan `json:"pullRequest,omitempty"`
	// Edit is the driver's offer to make the change by a pull request. It is zero if no edit of a file could make it, and is not stored.
	Edit Edit `json:"-"`

	// The remaining fields are not part of the plan. Upgrade.Step fills them in.
	Attempt         WriteAttempt    `json:"-"`
	Requested       time.Time       `json:"-"` // when the plan was made
	ToleratedIssues []HealthIssue   `json:"-"` // issues that existed before the first write, or were waived
	ToleratedKeys   map[string]bool `json:"-"` // the keys of the tolerated issues that still apply
	Overridden      []Cause         `json:"-"` // causes of the latest preflight's overridden blockers
	HadCNI          bool            `json:"-"` // the cluster had a known CNI before the first write
	Size            int             `json:"-"` // machines beyond this number come from a scale-up, and are not waited for; zero means no limit
	NewestNode      time.Time       `json:"-"` // Nodes created after this are not waited for; zero means no limit
	Observed        []byte          `json:"-"` // for Apply, the Object of the observation that allowed the write
}

// WriteAttempt is one attempt at a write that the provider runs as an asynchronous job.
type WriteAttempt struct {
	Token     string `json:"token,omitempty"` // the idempotency token, stored before the write so that a repeat starts no second job
	After     string `json:"after,omitempty"` // the last job before the write, so that a newer job can be recognized
	Job       string `json:"job,omitempty"`   // the ID of the job, once that is known
	JobFailed bool   `json:"spent,omitempty"` // the job failed or was rolled back, so a retry starts a new one
}

// Subject returns the object whose roll the step waits for.
func (s Step) Subject() Ref { return cmp.Or(s.Awaits, s.Object) }

// Copies reports whether the step creates its object rather than changing it.
func (s Step) Copies() bool { return s.CopyOf != Ref{} }

// ForceField is the change that lets a step terminate pods despite their PodDisruptionBudgets.
const ForceField = "force"

// Forced reports whether the step changes ForceField.
func (s Step) Forced() bool {
	return slices.ContainsFunc(s.Changes, func(c Change) bool { return c.Field == ForceField })
}

// describeWrite says what the step's write does, to follow a verb.
func (s Step) describeWrite() string {
	changes := display.Strings(s.Changes, Change.String)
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
	return c.Field + " " + cmp.Or(c.Old, "(unset)") + " → " + cmp.Or(c.New, "(unset)")
}
