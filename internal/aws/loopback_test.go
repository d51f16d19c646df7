package aws

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sts"

	"slipway/internal/loopback"
	"slipway/internal/testkit"
)

func TestAConfinedProcessReachesNoServiceOrSourceOfCredentialsBeyondLoopback(t *testing.T) {
	far := "https://" + testkit.Beyond[0]
	token := filepath.Join(t.TempDir(), "token")
	testkit.Check(os.WriteFile(token, []byte("dummy"), 0o600))
	config := testConfig()
	config.Attempts = 1
	for name, c := range map[string]struct {
		load loader
		env  map[string]string
	}{
		"a simulated service": {load: simulated(far, config)},
		"a service":           {defaultChain(config), map[string]string{"AWS_ACCESS_KEY_ID": "dummy", "AWS_SECRET_ACCESS_KEY": "dummy", "AWS_ENDPOINT_URL_STS": far}},
		"the chain's STS":     {defaultChain(config), map[string]string{"AWS_WEB_IDENTITY_TOKEN_FILE": token, "AWS_ROLE_ARN": "arn:aws:iam::222222222222:role/slipway", "AWS_ENDPOINT_URL_STS": far}},
		"instance metadata":   {defaultChain(config), map[string]string{"AWS_EC2_METADATA_DISABLED": "false", "AWS_EC2_METADATA_SERVICE_ENDPOINT": far}},
		"a container's agent": {defaultChain(config), map[string]string{"AWS_CONTAINER_CREDENTIALS_FULL_URI": far}},
	} {
		t.Run(name, func(t *testing.T) {
			newWorld(t).bareMachine()
			t.Setenv("AWS_REGION", "eu-west-1")
			t.Setenv("AWS_MAX_ATTEMPTS", "1")
			for variable, value := range c.env {
				t.Setenv(variable, value)
			}
			_, err := sts.NewFromConfig(testkit.Must(c.load(t.Context()))).GetCallerIdentity(t.Context(), nil)
			if err == nil || !strings.Contains(err.Error(), loopback.ErrRefused.Error()) {
				t.Errorf("got %v", err)
			}
		})
	}
}
