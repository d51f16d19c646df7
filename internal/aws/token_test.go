package aws

import (
	"encoding/base64"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	smithyhttp "github.com/aws/smithy-go/transport/http"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
)

const adminRole = "arn:aws:iam::333333333333:role/admin"

var blue = Login{Cluster: "blue"}

func (w *world) token(scope fleet.Scope, login Login) string {
	return testkit.Must(w.cloud.Token(w.t.Context(), scope, login))
}

func requestIn(t *testing.T, token string) *url.URL {
	encoded, ok := strings.CutPrefix(token, "k8s-aws-v1.")
	if !ok {
		t.Fatalf("%q is no EKS token", token)
	}
	return testkit.Must(url.Parse(string(testkit.Must(base64.RawURLEncoding.DecodeString(encoded)))))
}

func TestATokenSignsExactlyWhatEKSExpects(t *testing.T) {
	w := newWorld(t)
	w.bareMachine()
	t.Setenv("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "true") // to see the host that is signed; signing sends nothing
	t.Setenv("AWS_ACCESS_KEY_ID", "dummy")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "dummy")
	w.cloud = New(testConfig())
	w.cloud.now = func() time.Time { return time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC) }

	request := requestIn(t, w.token(home, Login{Cluster: "blue", Region: "us-west-2"}))
	equal(t, "server", request.Scheme+"://"+request.Host+request.Path, "https://sts.us-west-2.amazonaws.com/")
	equal(t, "query", request.Query(), url.Values{
		"Action": {"GetCallerIdentity"}, "Version": {"2011-06-15"},
		"X-Amz-Algorithm": {"AWS4-HMAC-SHA256"}, "X-Amz-Credential": {"dummy/20260102/us-west-2/sts/aws4_request"},
		"X-Amz-Date": {"20260102T030405Z"}, "X-Amz-Expires": {"60"}, "X-Amz-SignedHeaders": {"host;x-k8s-aws-id"},
		"X-Amz-Signature": {"0751a9578971d2d5538dd9b4a8ca86a562ff483f11117d96f2041c618110fb50"}, // botocore signs the same
	})
}

func TestWhoSignsAToken(t *testing.T) {
	assumes := func(accountID, region string) awssim.Call {
		return awssim.Call{Action: "sts:AssumeRole", AccountID: accountID, Region: region}
	}
	intoProd := assumes(awssim.DefaultAccountID, prod.Region)
	for name, c := range map[string]struct {
		scope fleet.Scope
		login Login
		calls []awssim.Call
	}{
		"the default account needs no call":       {},
		"a role is assumed in the login's region": {home, Login{RoleARN: adminRole, Region: "us-west-2"}, []awssim.Call{assumes(awssim.DefaultAccountID, "us-west-2")}},
		"a role is assumed from the account's":    {prod, Login{RoleARN: adminRole}, []awssim.Call{intoProd, assumes(prodID, prod.Region)}},
		"a profile picks its account":             {login: Login{Profile: "Prod"}, calls: []awssim.Call{intoProd}},
		"a profile yields to the scope":           {scope: home, login: Login{Profile: "prod"}},
		"an unknown profile is ignored":           {login: Login{Profile: "laptop"}},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			c.login.Cluster = "blue"
			query := requestIn(t, w.token(c.scope, c.login)).Query()
			equal(t, "calls", w.Calls(), c.calls)
			equal(t, "signed in a role", query.Has("X-Amz-Security-Token"), c.calls != nil)
		})
	}
}

func TestATokenIsKeptForTenMinutesAndForItsOwnLogin(t *testing.T) {
	w := newWorld(t)
	first := w.token(home, blue)
	distinct := map[string]bool{first: true, w.token(home, Login{Cluster: "green"}): true, w.token(prod, blue): true}
	equal(t, "distinct tokens", len(distinct), 3)

	w.now = w.now.Add(10*time.Minute - time.Second)
	equal(t, "the token before ten minutes", w.token(home, blue), first)
	w.now = w.now.Add(time.Second)
	if w.token(home, blue) == first {
		t.Error("the token was not renewed")
	}
	if kept := slices.Collect(maps.Keys(w.cloud.tokens)); len(kept) != 1 {
		t.Errorf("old tokens are kept: %v", kept)
	}
}

func TestATokenThatWasSignedWhileTheClockWasAheadIsNotUsedAgain(t *testing.T) {
	w := newWorld(t)
	ahead := w.token(home, blue)
	if w.now = w.now.Add(-time.Hour); w.token(home, blue) == ahead {
		t.Error("the token is from the future")
	}
}

func TestNoTokenOutlastsItsCredentials(t *testing.T) {
	w := newWorld(t)
	w.token(prod, blue)
	w.now = w.now.Add(50 * time.Minute) // of the role's hour
	w.token(prod, blue)
	equal(t, "calls while the credentials last", w.newCalls()["sts:AssumeRole"], 1)

	// The simulation's clock has not moved, so its fresh credentials are no better.
	w.now = w.now.Add(6 * time.Minute)
	_, err := w.cloud.Token(t.Context(), prod, blue)
	fails(t, err, fault.Unavailable, "blue", "end within 5 min")
	equal(t, "calls for fresh credentials", w.newCalls()["sts:AssumeRole"], 1)
}

func TestALoginThatCannotWork(t *testing.T) {
	w := newWorld(t)
	_, err := w.cloud.Token(t.Context(), home, Login{Cluster: "blue", Region: "nowhere"})
	fails(t, err, fault.Invalid, `"nowhere" is not an AWS region`)

	w.Deny("sts:AssumeRole")
	_, err = w.cloud.Token(t.Context(), home, Login{Cluster: "blue", RoleARN: adminRole})
	fails(t, err, fault.Refused, "blue", adminRole, "IAM denies sts:AssumeRole")
}

func TestAHeaderThatTheSDKAddsIsNotSigned(t *testing.T) {
	w := newWorld(t)
	s := testkit.Must(w.cloud.session(t.Context(), home))
	s.settings.APIOptions = append(s.settings.APIOptions, smithyhttp.SetHeaderValue("Amz-Sdk-Request", "attempt=1"))
	equal(t, "signed headers", requestIn(t, w.token(home, blue)).Query().Get("X-Amz-SignedHeaders"), "host;x-k8s-aws-id")
}
