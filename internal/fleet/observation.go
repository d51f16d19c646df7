package fleet

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"slipway/internal/display"
)

// Verdict is a driver's assessment of a step.
type Verdict int

// The verdicts. The zero value is Waiting, so that a forgotten verdict never lets a step proceed.
const (
	Waiting    Verdict = iota // under way, or not yet safe to start
	NotStarted                // the object still has its old values, and is safe to write now
	Done                      // proven by fresh evidence
	Skipped                   // there is nothing to do or to check
	Drifted                   // someone else changed the object, or its job failed; needs attention
)

// Because returns an observation with the verdict, and with the sentence as its summary.
func (v Verdict) Because(format string, args ...any) Observation {
	return Observation{Verdict: v, Summary: fmt.Sprintf(format, args...)}
}

// Observation is what a driver saw of one step.
type Observation struct {
	Verdict Verdict
	// Summary is one sentence that says what the step is waiting for, or what shows that it is done.
	Summary  string
	Machines []Machine
	Want     int // the group's desired number of machines
	// Score rises with any progress that Machines does not show.
	Score     int
	Diagnoses []Diagnosis // why it waits, the likeliest cause first
	// Issues is set if health issues are all that blocks the step. An approver may waive them.
	Issues []HealthIssue
	// MissingField names a field that is still unchanged, if a tool has applied only part of the step's change.
	MissingField string
	// Failing is set if the step waits on a failure that needs attention at once, though it may clear by itself.
	Failing    bool
	NewestNode time.Time // the newest Node's creation time; zero unless the step reads Nodes
	// Workers maps each worker group, as Ref.String names it, to the version in its spec.
	Workers   map[string]string
	Job       string // the ID of a provider's job that is making the step's change, whoever started it
	JobFailed bool   // that job failed or was rolled back
	LastJob   string // for a step that has not started, the ID of the last job on its object
	Sync      Sync   // set only while the cluster lacks some of a change that a tool applies
	// Object is the object of a step that has not started, as it was read and in the driver's own format. It saves Apply a read.
	Object []byte
}

// MachineState is a machine's part in a roll.
type MachineState string

// The states of a machine.
const (
	MachineOld      MachineState = "old"
	MachineWaiting  MachineState = "waiting" // old and cordoned, but not known to be draining
	MachineJoining  MachineState = "joining"
	MachineReady    MachineState = "ready"
	MachineDraining MachineState = "draining"
)

// Machine is one machine of a group that rolls.
type Machine struct {
	Name    string       `json:"name"`
	State   MachineState `json:"state"`
	Version string       `json:"version"`
	Detail  string       `json:"detail,omitempty"` // what is wrong or awaited, to follow the name in a sentence
}

// recordObservation stores an observation of the current step, and logs each machine's state changes to the timeline.
func (u *Upgrade) recordObservation(seen Observation, now time.Time) {
	u.markReachable(now)
	p := &u.Progress[u.Current()]
	if seen.Job != "" && seen.Job != p.Attempt.Job {
		if p.Attempt.Job = seen.Job; p.Write == WriteIntended {
			p.Write = WriteAccepted
		}
		u.log(now, System, "upgrade.follow", "Following the update "+seen.Job+", which already makes this change")
	}
	p.Attempt.JobFailed, p.Drifted = seen.JobFailed, seen.Verdict == Drifted || seen.Verdict == NotStarted && p.Write == WriteAccepted
	if p.Write != "" || p.Attempt.Job != "" || u.Plan.Steps[u.Current()].Awaits != (Ref{}) {
		if len(seen.Machines) > 0 || seen.Want > 0 || seen.Verdict == Done { // otherwise the observation may have returned before reading the machines
			p.track(seen.Machines, now)
		}
		before := make(map[string]MachineState, len(p.Machines))
		for _, m := range p.Machines {
			before[m.Name] = m.State
		}
		for _, m := range seen.Machines {
			if m.State != before[m.Name] && m.State != MachineOld && m.State != MachineWaiting {
				u.log(now, System, "", strings.TrimSuffix(fmt.Sprintf("Machine %s is %s (%s)", m.Name, m.State, m.Version), " ()"))
			}
		}
	}
	for _, d := range seen.Diagnoses {
		if d.Alarm && !slices.ContainsFunc(p.Diagnoses, func(old Diagnosis) bool { return old.Alarm && old.Cause == d.Cause && old.Machine == d.Machine }) {
			u.log(now, System, "", d.Cause.Advice().Title+": "+d.Summary)
		}
	}
	p.Summary, p.Diagnoses, p.Issues, p.Failing, p.AwaitsCommit = seen.Summary, seen.Diagnoses, seen.Issues, seen.Failing, false
	if seen.Want > 0 && (p.Size == 0 || seen.Want < p.Size || seen.Verdict == NotStarted) {
		p.Size = seen.Want
	}
	if p.NewestNode.IsZero() {
		p.NewestNode = seen.NewestNode
	}
	if seen.Verdict != Drifted || len(seen.Machines) > 0 { // a Drifted observation may not have read the machines
		p.Machines, p.Want = seen.Machines, seen.Want
	}
}

// markReachable records a successful read, which ends any outage.
func (u *Upgrade) markReachable(now time.Time) {
	if !u.UnobservedSince.IsZero() {
		u.Progress[u.Current()].Diagnoses = nil
		u.log(now, System, "", "The cluster can be read again after "+display.Duration(now.Sub(u.UnobservedSince)))
	}
	u.ObservedAt, u.UnobservedSince = now, time.Time{}
}

// flagEarlyWorkers marks worker groups whose version changed before Slipway wrote or requested that change.
func (u *Upgrade) flagEarlyWorkers(seen Observation, now time.Time) {
	current := u.Current()
	for i := current; i < len(u.Progress); i++ {
		step, p := u.Plan.Steps[i], &u.Progress[i]
		version, known := seen.Workers[step.Subject().String()]
		if !u.writeIssued(i) && !p.Early && known && step.From != "" && version != step.From {
			p.Early = true
			u.log(now, System, "upgrade.early", fmt.Sprintf("%s moved to %s before its turn, during the step “%s”", step.Subject(), version, u.Plan.Steps[current].Title))
			// Users may commit changes in any order. Without a tool, someone must have removed a hold that Slipway set.
			if step.Tool == "" && step.Awaits != (Ref{}) {
				u.needAttention(fmt.Sprintf("Someone released %s before its turn: it is at %s, where the plan holds it at %s; retry to continue", step.Subject(), version, step.From), now)
			}
		}
	}
}

// writeIssued reports whether step i was written or requested. A requested template copy counts, since one commit may contain both changes.
func (u *Upgrade) writeIssued(i int) bool {
	return u.Progress[i].Write != "" || i > 0 && u.Plan.Steps[i-1].Copies() && u.Progress[i-1].Write == WriteAsked
}
