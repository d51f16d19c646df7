package fleet

import (
	"math"
	"strings"
	"time"
	"unicode/utf8"

	"slipway/internal/account"
	"slipway/internal/display"
	"slipway/internal/fault"
)

// Check is one of the health checks.
type Check string

// The checks.
const (
	CheckUtility    Check = "utility"
	CheckNodes      Check = "nodes"
	CheckSkew       Check = "kubelet-skew"
	CheckRoll       Check = "unfinished-roll"
	CheckEtcd       Check = "etcd"
	CheckCredential Check = "credential"
	CheckDiscovery  Check = "discovery"
	CheckSupport    Check = "end-of-support"
	CheckVPC        Check = "vpc"
	CheckDrift      Check = "vpc-drift"
)

var checks = []Check{CheckUtility, CheckNodes, CheckSkew, CheckRoll, CheckEtcd, CheckCredential, CheckDiscovery, CheckSupport, CheckVPC, CheckDrift}

// Finding is a problem that a health check found, or a failure to run the check.
type Finding struct {
	Check    Check     `json:"check"`
	Subject  string    `json:"subject"` // distinguishes one check's findings, and is stable when the message changes
	Message  string    `json:"message"`
	SeenAt   time.Time `json:"seenAt"` // when its evidence was read
	Severity Severity  `json:"extent,omitzero"`
}

// Sentence returns the message as people read it, without the prefix that provisioners look for.
func (f Finding) Sentence() string {
	text := strings.TrimPrefix(f.Message, healthCheck)
	if first, _, _ := strings.Cut(text, " "); first == "etcd" || strings.ContainsAny(first, "-./0123456789") {
		return text // it starts with a name
	}
	return display.Capitalize(text)
}

// Warning is a stored finding, which lasts until the problem clears. It never blocks anything.
type Warning struct {
	Finding
	ID          string    `json:"id"`
	ClusterID   string    `json:"clusterId"`
	ClusterName string    `json:"clusterName"`
	FirstSeenAt time.Time `json:"firstSeenAt"`
	Snooze      Snooze    `json:"snooze"`

	SnoozedSeverity Severity `json:"snoozedExtent,omitzero"` // the severity when it was snoozed
}

// The values of a Query's State in a list of warnings.
const (
	WarningsActive  = "active"
	WarningsSnoozed = "snoozed"
)

// Snooze hides a warning from the front page for a while. The zero value means not snoozed.
type Snooze struct {
	Until  time.Time `json:"until,omitzero"`
	By     string    `json:"by,omitempty"`
	Reason string    `json:"reason,omitempty"`
}

// Active reports whether the snooze still lasts.
func (s Snooze) Active(now time.Time) bool { return now.Before(s.Until) }

// MaxSnooze is the longest that a warning can be snoozed for.
const MaxSnooze = 90 * 24 * time.Hour

// NewSnooze returns a snooze that begins now.
func NewSnooze(by account.User, reason string, length time.Duration, now time.Time) (Snooze, error) {
	switch reason = strings.TrimSpace(reason); {
	case reason == "":
		return Snooze{}, fault.Errorf(fault.Invalid, "a snooze needs a reason")
	case utf8.RuneCountInString(reason) > MaxReason:
		return Snooze{}, errLongReason
	case length <= 0 || length > MaxSnooze:
		return Snooze{}, fault.Errorf(fault.Invalid, "a snooze must end in the future, and within %s", display.Duration(MaxSnooze))
	}
	return Snooze{Until: now.Add(length), By: by.Name, Reason: reason}, nil
}

// Severity is the size of a problem, by one or more named measures. A missing or negative measure counts as zero.
// Nodes are counted instead of named, or each Node that an autoscaler replaces would look like a new problem.
type Severity map[string]int

// maxSeverity is the measure of a problem that cannot get worse.
const maxSeverity = math.MaxInt32

func oneIf(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

func (e Severity) exceeds(other Severity) bool {
	for measure, size := range e {
		if size > max(other[measure], 0) {
			return true
		}
	}
	return false
}

// SetSnooze snoozes the warning at its current severity. The zero Snooze ends a snooze.
func (w *Warning) SetSnooze(s Snooze) {
	if w.Snooze, w.SnoozedSeverity = s, w.Severity; s == (Snooze{}) {
		w.SnoozedSeverity = nil
	}
}

// Update stores the latest finding, and ends the snooze if the severity has grown. It returns any audit events.
func (w *Warning) Update(f Finding, now time.Time) []Event {
	if w.SnoozedSeverity == nil && w.Snooze.Active(now) && w.Message == f.Message { // older snoozes have no severity
		w.SnoozedSeverity = f.Severity
	}
	if w.Finding = f; !w.Snooze.Active(now) || !f.Severity.exceeds(w.SnoozedSeverity) {
		return nil
	}
	w.SetSnooze(Snooze{})
	return []Event{w.Event(now, System, "warning.wake", "Ended the snooze, since the problem has grown")}
}

// Event returns an audit event about the warning.
func (w Warning) Event(at time.Time, actor, action, message string) Event {
	return Event{At: at, Actor: actor, Action: action, Message: message + ": " + w.Sentence(), ClusterID: w.ClusterID, ClusterName: w.ClusterName}
}
