package eks

import (
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// optionalTimeout bounds all of a preflight's calls to IAM, and again those to SSM, so that its other checks have their time.
var optionalTimeout = 20 * time.Second

// unchecked reports a check that an upgrade can do without, and that has failed. The error completes the message.
// If the failure may pass, a write waits a while for it, since the check may have found a blocker at the request.
func (s survey) unchecked(cause fleet.Cause, message string, err error, culprits ...fleet.Offender) fleet.Result {
	r := fleet.NewResult(cause, fleet.Unchecked, message+fault.MessageOf(err), culprits...)
	if r.ReadFailed = true; fault.CodeOf(err) == fault.Unavailable {
		r.RerunAfter = maxPolls * s.poll
	}
	return r
}
