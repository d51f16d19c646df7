package aws

import (
	"context"
	"errors"
	"net/url"
	"sync/atomic"
	"testing"

	sdk "github.com/aws/aws-sdk-go-v2/aws"

	"slipway/internal/fleet"
)

func TestAnUnreachableSourceOfCredentialsIsAnOutageOnlyOnceItHasWorked(t *testing.T) {
	t.Parallel()
	var failure error
	source := sdk.CredentialsProviderFunc(func(context.Context) (sdk.Credentials, error) { return sdk.Credentials{AccessKeyID: "dummy"}, failure })
	id := identity{cache: sdk.NewCredentialsCache(source), explain: noCredentials, worked: new(atomic.Bool)}
	down := &url.Error{Err: errors.New("no route")}
	for _, step := range []struct {
		failure error
		want    fleet.Code
	}{{down, fleet.Refused}, {nil, ""}, {down, fleet.Unavailable}} {
		failure = step.failure
		id.cache.Invalidate()
		if _, err := id.Retrieve(t.Context()); fleet.CodeOf(err) != step.want {
			t.Errorf("got %v, want %q", err, step.want)
		}
	}
}
