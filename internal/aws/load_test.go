package aws

import (
	"io"
	"net/http"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"slipway/internal/testkit"
)

func TestARequestsBodyEndsCleanlyAfterTheSDKHasClosedIt(t *testing.T) {
	w := newWorld(t)
	settings := testkit.Must(simulated(w.URL, testConfig())(t.Context()))
	var body io.Reader
	settings.HTTPClient = plainBodies{smithyhttp.ClientDoFunc(func(r *http.Request) (*http.Response, error) {
		body = r.Body
		return http.DefaultClient.Do(r)
	})}
	testkit.Must(ec2.NewFromConfig(settings).DescribeVpcs(t.Context(), nil))
	if _, err := io.Copy(io.Discard, body); err != nil {
		t.Errorf("net/http would drop the connection: %v", err)
	}
}
