package aws

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/sandbox"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
	"slipway/internal/vpc"
)

const (
	region   = "eu-west-1"
	prodID   = "222222222222"
	prodRole = "arn:aws:iam::" + prodID + ":role/slipway"
)

var (
	home = fleet.Scope{Account: fleet.DefaultAccount, Region: region}
	prod = fleet.Scope{Account: "prod", Region: "us-east-1"}
)

func testConfig() Config {
	return Config{
		Regions:  []string{region},
		Accounts: []Account{{Name: prod.Account, RoleARN: prodRole, ExternalID: "shibboleth", Regions: []string{prod.Region}}},
		Attempts: 1,
		EKSRate:  1e6,
	}
}

// world is a Cloud on a simulated AWS, with a clock that the test moves.
type world struct {
	*awssim.AWS
	t     *testing.T
	cloud *Cloud
	home  *awssim.Region
	now   time.Time
	seen  int // calls already returned by newCalls
}

func newWorld(t *testing.T) *world {
	box := testkit.Must(sandbox.Start(time.Hour))
	t.Cleanup(box.Close)
	w := &world{AWS: box.AWS(), t: t, home: box.AWS().Region(awssim.DefaultAccountID, region), now: time.Now()}
	w.connect(w.URL)
	return w
}

func (w *world) connect(endpoint string) {
	w.cloud = NewAt(endpoint, testConfig())
	w.cloud.now = func() time.Time { return w.now }
}

func (w *world) allowAttempts(n int) {
	config := testConfig()
	config.Attempts = n
	w.cloud = NewAt(w.URL, config)
}

// answer gives an answer that the simulation would not, to each request whose URL, headers or body hold the words.
func (w *world) answer(words string, status int, body string) {
	simulation := httputil.NewSingleHostReverseProxy(testkit.Must(url.Parse(w.URL)))
	front := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if !bytes.Contains(testkit.Must(httputil.DumpRequest(r, true)), []byte(words)) {
			simulation.ServeHTTP(reply, r)
			return
		}
		reply.WriteHeader(status)
		_, _ = io.WriteString(reply, body)
	}))
	w.t.Cleanup(front.Close)
	w.connect(front.URL)
}

// newCalls counts the calls by action, since it was last asked.
func (w *world) newCalls() map[string]int {
	counts := map[string]int{}
	for _, call := range w.Calls()[w.seen:] {
		counts[call.Action]++
		w.seen++
	}
	return counts
}

func (w *world) survey(vpcID string) []vpc.VPC {
	w.t.Helper()
	vpcs, err := w.cloud.Survey(w.t.Context(), home, vpcID)
	if err != nil {
		w.t.Fatal(err)
	}
	return vpcs
}

// bareMachine hides every AWS setting of the machine, sends all calls to the simulation, and returns an empty folder for AWS's files.
func (w *world) bareMachine() string {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			w.t.Setenv(name, "") // restores it afterwards
			testkit.Check(os.Unsetenv(name))
		}
	}
	dir := w.t.TempDir()
	w.t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	w.t.Setenv("AWS_CONFIG_FILE", filepath.Join(dir, "config"))
	w.t.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(dir, "credentials"))
	w.t.Setenv("AWS_ENDPOINT_URL", w.URL)
	w.t.Setenv("AWS_ENDPOINT_URL_STS", w.URL) // the chain's own STS client ignores the general one
	return dir
}

func ec2Error(code, message string) string {
	return "<Response><Errors><Error><Code>" + code + "</Code><Message>" + message + "</Message></Error></Errors></Response>"
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// fails checks an error's class and words. Tests put "hush" in whatever must not be repeated.
func fails(t *testing.T, err error, code fault.Code, words ...string) {
	t.Helper()
	if fault.CodeOf(err) != code {
		t.Fatalf("want an error of class %s, got %q: %v", code, fault.CodeOf(err), err)
	}
	says(t, err.Error(), words...)
}

func says(t *testing.T, message string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(message, word) {
			t.Errorf("%q does not say %q", message, word)
		}
	}
	if strings.Contains(message, "hush") {
		t.Errorf("%q gives away a secret", message)
	}
}
