package fleet

import (
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"time"

	"slipway/internal/display"
)

// Outcome is the result of one preflight check.
type Outcome string

// The outcomes.
const (
	Blocker   Outcome = "blocker"
	Unchecked Outcome = "could-not-check" // it never counts as a pass, and does not block
	Warn      Outcome = "warning"
	Pass      Outcome = "pass"
)

// Outcomes lists every outcome, most severe first.
var Outcomes = []Outcome{Blocker, Unchecked, Warn, Pass}

// Compare puts the more severe outcome first.
func (o Outcome) Compare(other Outcome) int {
	return slices.Index(Outcomes, o) - slices.Index(Outcomes, other)
}

// Result is one finding of a preflight. A check can have several, with different outcomes.
type Result struct {
	Cause   Cause   `json:"cause"`
	Outcome Outcome `json:"outcome"`
	Message string  `json:"message"`
	// Subject is what the finding is about, if other clusters can have the same, as in "cert-manager 1.12".
	Subject string `json:"subject,omitempty"`
	// Fix is the remedy for that subject, as a short clause such as "move to 1.19".
	Fix string `json:"fix,omitempty"`
	// Optional marks a check that was left out and leaves readiness known: it can only warn, or it needs a right that is optional.
	Optional bool `json:"optional,omitempty"`
	// Objects describes the first few offending objects. More counts the rest.
	Objects []string `json:"objects,omitempty"`
	More    int      `json:"more,omitempty"`
	// Keys identify all the objects of a blocker, so that an override covers exactly those.
	Keys []string `json:"keys,omitempty"`
	// Issues are the findings of a health check. They are stored as the Baseline.
	Issues []HealthIssue `json:"-"`
	SawCNI bool          `json:"-"` // the check found a CNI that Slipway knows
	// StatusOnly marks a blocker that rests on nothing but the control plane's status, which lags behind its machines.
	StatusOnly bool `json:"-"`
	// ReadFailed is set if a read failed. Earlier results for the cause are then kept, with their time in KeptFrom.
	ReadFailed bool      `json:"-"`
	KeptFrom   time.Time `json:"keptFrom,omitzero"`
	// RerunAfter is set if the check has asked for fresh data. A write waits for that, and preflight runs again after this long.
	RerunAfter time.Duration `json:"-"`
}

// InTheWay reports whether the finding keeps a cluster from being ready.
func (r Result) InTheWay() bool { return r.Outcome == Blocker || r.Outcome == Unchecked && !r.Optional }

// Remedy says what to do about the finding.
func (r Result) Remedy() string {
	if r.Fix == "" {
		return r.Cause.Advice().Remedy
	}
	return display.Capitalize(r.Fix) + ". " + r.Cause.Advice().Remedy
}

// Offender is an object that a check found.
type Offender struct {
	Name   string // with its kind, as in "PodDisruptionBudget shop/web"; the same from one run to the next
	Detail string // what was seen of it; may be empty
}

const maxOffenders = 10

// NewResult returns a result that lists the offenders, sorted and capped.
func NewResult(cause Cause, outcome Outcome, message string, offenders ...Offender) Result {
	r := Result{Cause: cause, Outcome: outcome, Message: message, More: max(0, len(offenders)-maxOffenders)}
	lines := make([]string, len(offenders))
	for i, c := range offenders {
		if lines[i] = c.Name; c.Detail != "" {
			lines[i] += ": " + c.Detail
		}
		if outcome == Blocker {
			r.Keys = append(r.Keys, keyOf(cause, c.Name))
		}
	}
	if outcome == Blocker && len(offenders) == 0 {
		r.Keys = []string{keyOf(cause, message)}
	}
	slices.Sort(r.Keys)
	slices.Sort(lines)
	for _, line := range lines[:len(lines)-r.More] {
		r.Objects = append(r.Objects, display.Sanitize(line))
	}
	return r
}

// FailedRead returns the result of a check that a failed read left undone. Findings from an earlier run then stay in force.
func FailedRead(cause Cause, message string, offenders ...Offender) Result {
	r := NewResult(cause, Unchecked, message, offenders...)
	r.ReadFailed = true
	return r
}

// HealthResult returns a warning about issues that the cluster has already.
func HealthResult(message string, issues []HealthIssue) Result {
	offenders := make([]Offender, len(issues))
	for i, issue := range issues {
		offenders[i].Name = issue.Message
	}
	r := NewResult(CauseUnsettled, Warn, message, offenders...)
	r.Issues = issues
	return r
}

func keyOf(cause Cause, name string) string {
	sum := sha256.Sum256([]byte(string(cause) + "\n" + name))
	return hex.EncodeToString(sum[:8])
}
