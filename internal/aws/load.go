package aws

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	sdkconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/smithy-go/logging"

	"slipway/internal/calls"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/loopback"
)

const (
	defaultAttempts = 5
	attemptTimeout  = 30 * time.Second

	maxBackoff          = 10 * time.Second
	maxSimulatedBackoff = 20 * time.Millisecond
)

// A loader returns the SDK's settings for the default account, with its credentials in a cache.
type loader func(context.Context) (sdk.Config, error)

func defaultChain(config Config) loader {
	return func(ctx context.Context) (sdk.Config, error) {
		client := httpClient(http.ProxyFromEnvironment)
		settings, err := sdkconfig.LoadDefaultConfig(ctx,
			sdkconfig.WithLogger(logging.Nop{}), sdkconfig.WithHTTPClient(client), sdkconfig.WithCredentialsCacheOptions(renewEarly),
			// The container credentials provider is the only one that does not inherit the HTTP client.
			sdkconfig.WithEndpointCredentialOptions(func(o *endpointcreds.Options) { o.HTTPClient = client }))
		if err != nil {
			return sdk.Config{}, fault.Errorf(fault.Refused, "the AWS settings cannot be loaded: %s", display.Sanitize(err.Error()))
		}
		// Unless the HTTP client is frozen, each service client copies it and gets its own connection pool.
		if loaded, ok := settings.HTTPClient.(*awshttp.BuildableClient); ok {
			settings.HTTPClient = instrumentedClient{plainBodies{loaded.Freeze()}}
		}
		settings.Retryer = retryer(config, maxBackoff)
		return settings, nil
	}
}

func simulated(endpoint string, config Config) loader {
	return func(context.Context) (sdk.Config, error) {
		return sdk.Config{
			BaseEndpoint: &endpoint,
			Region:       cmp.Or(config.Regions...),
			Credentials:  sdk.NewCredentialsCache(credentials.NewStaticCredentialsProvider("dummy", "dummy", "")),
			HTTPClient:   instrumentedClient{plainBodies{httpClient(nil).Freeze()}},
			Retryer:      retryer(config, maxSimulatedBackoff),
		}, nil
	}
}

func httpClient(proxy loopback.ProxyFunc) *awshttp.BuildableClient {
	return awshttp.NewBuildableClient().WithTimeout(attemptTimeout).WithTransportOptions(func(t *http.Transport) { t.Proxy = loopback.Proxy(proxy) })
}

// plainBodies hides the WriteTo method of a request's body. The SDK closes the body when the answer begins, and
// WriteTo then fails. If net/http has not yet reached the body's end, it drops the connection in mid-response.
type plainBodies struct{ client sdk.HTTPClient }

func (c plainBodies) Do(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		r.Body = struct{ io.ReadCloser }{r.Body}
	}
	return c.client.Do(r)
}

// instrumentedClient records each attempt in the metrics, and redacts its credentials from the response.
type instrumentedClient struct{ client sdk.HTTPClient }

func (g instrumentedClient) Do(r *http.Request) (*http.Response, error) {
	answer, err := calls.AWS.Do(r, g.client.Do)
	if err != nil {
		return nil, err
	}
	return calls.RedactResponse(answer, r.Header.Get("Authorization"), r.Header.Get("X-Amz-Security-Token"))
}

func retryer(config Config, backoff time.Duration) func() sdk.Retryer {
	return func() sdk.Retryer {
		return retry.NewStandard(func(o *retry.StandardOptions) {
			o.MaxAttempts = cmp.Or(config.Attempts, defaultAttempts)
			o.MaxBackoff = backoff
			o.RateLimiter = ratelimit.None // with a retry quota, a period of throttling leaves later calls without retries
		})
	}
}
