package aws

import (
	"context"
	"errors"
	"net/url"
	"sync/atomic"
	"testing"

	sdk "github.com/aws/aws-sdk-go-v2/aws"

	"slipway/internal/fault"
)

func TestAnUnreachableSourceOfCredentialsIsAnOutageOnlyOnceItHasWorked(t *testing.T) {
	t.Parallel()
	var failure error
	source := sdk.CredentialsProviderFunc(func(context.Context) (sdk.Credentials, error) { return sdk.Credentials{AccessKeyID: "dummy"}, failure })
	id := identity{cache: sdk.NewCredentialsCache(source), explain: noCredentials, worked: new(atomic.Bool)}
	down := &url.Error{Err: errors.New("no route")}
	for _, step := range []struct {
		failure error
		want    fault.Code
	}{{down, fault.Refused}, {nil, ""}, {down, fault.Unavailable}} {
		failure = step.failure
		id.cache.Invalidate()
		if _, err := id.Retrieve(t.Context()); fault.CodeOf(err) != step.want {
			t.Errorf("got %v, want %q", err, step.want)
		}
	}
}
