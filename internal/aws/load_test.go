package aws

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"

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

func TestTheChainsCredentialsAreRenewedBeforeTheyEnd(t *testing.T) {
	dir := newWorld(t).bareMachine()
	source := filepath.Join(dir, "keys.json")
	testkit.Check(os.WriteFile(filepath.Join(dir, "config"), []byte("[default]\ncredential_process = cat "+source+"\n"), 0o600))
	settings := testkit.Must(defaultChain(testConfig())(t.Context()))
	for _, step := range []struct {
		offered, want string
		life          time.Duration
	}{{"ending", "ending", expiryWindow / 2}, {"fresh", "fresh", time.Hour}, {"needless", "fresh", time.Hour}} {
		keys := fmt.Appendf(nil, `{"Version": 1, "AccessKeyId": %q, "SecretAccessKey": "dummy", "Expiration": %q}`, step.offered, time.Now().Add(step.life).Format(time.RFC3339))
		testkit.Check(os.WriteFile(source, keys, 0o600))
		equal(t, "the key in use", testkit.Must(settings.Credentials.Retrieve(t.Context())).AccessKeyID, step.want)
	}
}
