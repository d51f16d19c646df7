package fleet

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"slipway/internal/account"
)

// Previewing is a rollout's first state, while its clusters are being planned. It shares its other states with upgrades.
const Previewing UpgradeState = "previewing"

// RolloutStates lists every state of a rollout. A halted rollout is in NeedsAttention.
var RolloutStates = []UpgradeState{Previewing, AwaitingApproval, Running, Paused, NeedsAttention, Succeeded, Failed, Rejected, Cancelled}

// Rollout takes many clusters to one version, or each to the newest patch of its minor, wave by wave, through ordinary upgrades.
type Rollout struct {
	ID        string
	Name      string // empty if it was given none
	Version   string // full, or only a minor; empty with Patch
	Patch     bool   // each cluster keeps its minor
	Reverts   string // the ID of the rollout that this one undoes; Patch is then set
	Tolerance int    // how many clusters may fail before the rollout halts
	Waves     []Wave
	Members   []*Member // wave by wave; nil in a list of rollouts
	PlanHash  string    // the hash of the whole preview; empty until the preview is complete

	Requester      account.User
	Policy         Policy // the strictest that has ever matched a member
	Approvals      []Approval
	WindowOverride WindowOverride

	State  UpgradeState
	Status string
	Counts Counts // as of the last change

	CreatedAt, StartedAt, EndedAt time.Time

	Events []Event // new events, which are stored in the same transaction as the rollout
}

// Wave is a stage of a rollout, and how far it has got.
type Wave struct {
	WaveSpec
	StartedAt time.Time `json:"startedAt,omitzero"`
	SoakFrom  time.Time `json:"soakFrom,omitzero"`  // when its last upgrade ended, moved on by the time that the soak has stood still
	StoppedAt time.Time `json:"stoppedAt,omitzero"` // set while a pause or a halt interrupts its soak
	EndedAt   time.Time `json:"endedAt,omitzero"`
}

// SoakEnd returns when the wave's soak is over. It means nothing before SoakFrom is set.
func (w Wave) SoakEnd() time.Time { return w.SoakFrom.Add(w.Soak) }

// Title is what pages call the rollout.
func (r *Rollout) Title() string { return RolloutTitle(r.Name, r.Version) }

// RolloutTitle returns a rollout's name, or a title made from its version. Only a patch rollout has none.
func RolloutTitle(name, version string) string {
	if version == "" {
		return cmp.Or(name, "Patch rollout")
	}
	return cmp.Or(name, "Rollout to "+version)
}

// goal says what the rollout takes its clusters to.
func (r *Rollout) goal() string {
	if r.Reverts != "" {
		return "the previous images"
	}
	return cmp.Or(r.Version, "the new patches and images")
}

// hash identifies everything that the preview shows and an approval authorizes.
func (r *Rollout) hash() string {
	sum := sha256.New()
	encoder := json.NewEncoder(sum) // neither can fail
	_ = encoder.Encode(fmt.Sprint(r.Version, " ", r.Tolerance))
	for _, w := range r.Waves {
		_ = encoder.Encode(w.WaveSpec)
	}
	for _, m := range r.Members {
		_ = encoder.Encode(Member{ClusterID: m.ClusterID, Wave: m.Wave, Preview: m.Preview})
	}
	return hex.EncodeToString(sum.Sum(nil))
}

// Member returns the member for a cluster, or nil.
func (r *Rollout) Member(clusterID string) *Member {
	for _, m := range r.Members {
		if m.ClusterID == clusterID {
			return m
		}
	}
	return nil
}

// InWave returns the members of a wave.
func (r *Rollout) InWave(wave int) []*Member {
	return r.where(func(m *Member) bool { return m.Wave == wave })
}

func (r *Rollout) where(keep func(*Member) bool) (kept []*Member) {
	for _, m := range r.Members {
		if keep(m) {
			kept = append(kept, m)
		}
	}
	return kept
}

// CurrentWave returns the first wave that has not ended, or the last if all have.
func (r *Rollout) CurrentWave() int {
	for i, w := range r.Waves {
		if w.EndedAt.IsZero() {
			return i
		}
	}
	return len(r.Waves) - 1
}

// AddUpgrade adds a new upgrade to the rollout. If the rollout's approval does not cover it, it needs its own.
func (r *Rollout) AddUpgrade(u *Upgrade, covered bool) {
	u.RolloutID, u.Scheduling.CoveredByRollout, u.Scheduling.Policy = r.ID, covered, u.Scheduling.Policy.And(r.Policy)
	u.Scheduling.Labels = requestLabels(r.Member(u.ClusterID).Labels, u.Scheduling.Labels)
	switch {
	case !covered:
		u.Status = "Its plan is not the one that the rollout's approval covers. " + u.Scheduling.Policy.waitingStatus(0, u.Requester, "this one")
		u.Events[0].Message += ", since the rollout's approval does not cover that"
		return
	case r.State == Previewing:
		u.Status = "Waiting for the approval of its rollout"
	default:
		u.Queue(u.CreatedAt)
	}
	u.Events[0].Action = "upgrade.enlist" // unlike upgrade.request, this notifies no approver
}

// Queue schedules an upgrade whose rollout has been approved, so that it waits for a slot.
func (u *Upgrade) Queue(now time.Time) {
	if u.State == AwaitingApproval && u.Scheduling.CoveredByRollout {
		u.scheduleIfDelayed(now)
	}
}

// Start starts a member's upgrade that has been given a slot, with the rollout's approvals if they cover it.
func (r *Rollout) Start(u *Upgrade, now time.Time) {
	if u.Scheduling.CoveredByRollout && u.Delay(now).Why == "" {
		r.copyApprovals(u, now)
	}
	u.Checks.waive(r.Member(u.ClusterID).Checks.Waived)
	u.TryStart(now)
}

func (r *Rollout) copyApprovals(u *Upgrade, now time.Time) {
	for _, a := range r.Policy.ValidApprovals(r.Approvals, StagePlan, r.PlanHash, now) {
		a.PlanHash = u.Plan.Hash()
		if !slices.ContainsFunc(u.Approvals, func(b Approval) bool { return b.GivenBy(a.Approver()) && b.At.Equal(a.At) }) {
			u.Approvals = append(u.Approvals, a)
			u.log(now, a.By, "upgrade.approve", fmt.Sprintf("Approved plan %.12s through the rollout's plan %.12s", a.PlanHash, r.PlanHash))
		}
	}
}

func (r *Rollout) log(now time.Time, actor, action, message string) {
	r.Events = append(r.Events, Event{At: now, Actor: actor, Action: action, Message: message, RolloutID: r.ID})
}
