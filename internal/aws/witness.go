package aws

import (
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// witness watches the retries of one call, since the SDK reports only how the last try went.
type witness struct {
	sdk.Retryer
	mayHaveLanded bool
}

func (w *witness) RetryDelay(attempt int, err error) (time.Duration, error) {
	w.mayHaveLanded = w.mayHaveLanded || !throttled(err)
	return w.Retryer.RetryDelay(attempt, err)
}

// qualify keeps a refusal of the last try from passing for proof that the call had no effect.
func (w *witness) qualify(err error) error {
	if fault.CodeOf(err) != fault.Refused || !w.mayHaveLanded {
		return err
	}
	return fleet.CauseAWS.Errorf(fault.Unavailable, "%s; an earlier try may have gone through", fault.MessageOf(err))
}
