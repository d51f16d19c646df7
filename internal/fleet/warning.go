package fleet

import (
	"strings"
	"time"
	"unicode/utf8"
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
	CheckEKS        Check = "eks"
	CheckVPC        Check = "vpc"
	CheckDrift      Check = "vpc-drift"
)

// Checks lists every check.
var Checks = []Check{CheckUtility, CheckNodes, CheckSkew, CheckRoll, CheckEtcd, CheckCredential, CheckDiscovery, CheckSupport, CheckEKS, CheckVPC, CheckDrift}

// Finding is something that a check found amiss, or could not look at.
type Finding struct {
	Check   Check     `json:"check"`
	Subject string    `json:"subject"` // tells one check's findings apart, and stays when the message changes
	Message string    `json:"message"`
	SeenAt  time.Time `json:"seenAt"` // the age of its evidence
}

// Sentence returns the message as people read it, without the prefix that provisioners look for.
func (f Finding) Sentence() string {
	text := strings.TrimPrefix(f.Message, healthCheck)
	if first, _, _ := strings.Cut(text, " "); first == "etcd" || strings.ContainsAny(first, "-./0123456789") {
		return text // it starts with a name
	}
	return Capitalize(text)
}

// Warning is a finding for as long as it lasts. It informs, and never blocks.
type Warning struct {
	Finding
	ID          string    `json:"id"`
	ClusterID   string    `json:"clusterId"`
	ClusterName string    `json:"clusterName"`
	FirstSeenAt time.Time `json:"firstSeenAt"`
	Snooze      Snooze    `json:"snooze"`
}

// Snooze keeps a warning off the front page for a while. The zero Snooze does not.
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
func NewSnooze(by User, reason string, length time.Duration, now time.Time) (Snooze, error) {
	switch reason = strings.TrimSpace(reason); {
	case reason == "":
		return Snooze{}, Errorf(Invalid, "a snooze needs a reason")
	case utf8.RuneCountInString(reason) > MaxReason:
		return Snooze{}, errLongReason
	case length <= 0 || length > MaxSnooze:
		return Snooze{}, Errorf(Invalid, "a snooze must end in the future, and within %s", Span(MaxSnooze))
	}
	return Snooze{Until: now.Add(length), By: by.Name, Reason: reason}, nil
}

// The values of a Query's State in a list of warnings.
const (
	WarningsActive  = "active"
	WarningsSnoozed = "snoozed"
)
