package fleet

import (
	"strings"
	"time"

	"slipway/internal/display"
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

// Finding is something that a check found amiss, or could not look at.
type Finding struct {
	Check    Check     `json:"check"`
	Subject  string    `json:"subject"` // tells one check's findings apart, and stays when the message changes
	Message  string    `json:"message"`
	SeenAt   time.Time `json:"seenAt"` // the age of its evidence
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

// Warning is a finding for as long as it lasts. It informs, and never blocks.
type Warning struct {
	Finding
	ID          string    `json:"id"`
	ClusterID   string    `json:"clusterId"`
	ClusterName string    `json:"clusterName"`
	FirstSeenAt time.Time `json:"firstSeenAt"`
	Snooze      Snooze    `json:"snooze"`

	SnoozedSeverity Severity `json:"snoozedExtent,omitzero"` // what it had when it was snoozed
}

// The values of a Query's State in a list of warnings.
const (
	WarningsActive  = "active"
	WarningsSnoozed = "snoozed"
)
