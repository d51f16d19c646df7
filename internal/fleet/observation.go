package fleet

import (
	"fmt"
	"time"
)

// Verdict is a driver's answer to "where does this step stand?".
type Verdict int

// The verdicts. The zero value waits, so that a forgotten verdict never releases a step.
const (
	Waiting    Verdict = iota // under way, or not yet safe to start
	NotStarted                // at its old values, and safe to start now
	Done                      // proven by fresh evidence
	Skipped                   // there is nothing to do or to check
	Drifted                   // someone else changed the object, or its job failed; a person must look
)

// Because returns an observation with the verdict, and with the sentence as its summary.
func (v Verdict) Because(format string, args ...any) Observation {
	return Observation{Verdict: v, Summary: fmt.Sprintf(format, args...)}
}

// Observation is what a driver saw of one step.
type Observation struct {
	Verdict Verdict
	// Summary is one sentence: which object holds things up and what was seen there, or what proved the step done.
	Summary  string
	Machines []Machine
	Want     int // how many machines the group ends with
	// Score rises as the step advances, where no machine shows that.
	Score     int
	Diagnoses []Diagnosis // why it waits, the likeliest cause first
	// Issues are set if nothing but they hold the step. An approver may waive them.
	Issues []HealthIssue
	// Lacks is a field that a tool has yet to change, where it has made part of the step's change.
	Lacks string
	// Failing is set on a wait for a failure that a person should know of at once, and that may clear by itself.
	Failing    bool
	NewestNode time.Time // when the youngest Node was made, by the cluster's clock; zero unless the step asks the Nodes
	// Workers has the version that each group of workers is set to, by its Ref as text.
	Workers   map[string]string
	Job       string // the ID of a job that was found making the step's change, whoever began it
	JobFailed bool   // that job has failed or been undone
	LastJob   string // of a step that has not started: the ID of the last job on its object
}

// MachineState is a machine's part in a roll.
type MachineState string

// The states of a machine.
const (
	MachineOld      MachineState = "old"
	MachineWaiting  MachineState = "waiting" // old and cordoned, where nothing tells whether its drain has begun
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
