package aws

import (
	"context"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// paginator is what the SDK's paginators have in common.
type paginator[Page, Options any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*Options)) (Page, error)
}

// EachPage calls fold for each page, so that only one is in memory at a time.
func EachPage[Page, Options any](ctx context.Context, pages paginator[Page, Options], fold func(Page)) error {
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		fold(page)
	}
	return nil
}

// retryTracker records whether an earlier attempt of a call may have taken effect. The SDK reports only the last attempt.
type retryTracker struct {
	sdk.Retryer
	mayHaveLanded bool
}

func (w *retryTracker) RetryDelay(attempt int, err error) (time.Duration, error) {
	w.mayHaveLanded = w.mayHaveLanded || !throttled(err)
	return w.Retryer.RetryDelay(attempt, err)
}

// adjust turns a refusal into Unavailable if an earlier attempt may have taken effect.
func (w *retryTracker) adjust(err error) error {
	if fault.CodeOf(err) != fault.Refused || !w.mayHaveLanded {
		return err
	}
	return fleet.CauseAWS.Errorf(fault.Unavailable, "%s; an earlier try may have gone through", fault.MessageOf(err))
}
