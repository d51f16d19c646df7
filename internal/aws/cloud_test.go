package aws

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
	"slipway/internal/vpc"
)

func TestScopes(t *testing.T) {
	own, inherits := Account{Name: "own", Regions: []string{"us-west-2", "us-east-1"}}, Account{Name: "inherits"}
	for name, c := range map[string]struct {
		config    Config
		sdkRegion string
		want      []string
		problem   []string
	}{
		"the SDK's region serves when the config has none": {
			config: Config{Accounts: []Account{inherits}}, sdkRegion: "eu-north-1", want: []string{"default/eu-north-1", "inherits/eu-north-1"},
		},
		"the config's order is kept": {
			config: Config{Regions: []string{region}, Accounts: []Account{own, inherits}}, sdkRegion: "eu-north-1",
			want: []string{"default/eu-west-1", "own/us-west-2", "own/us-east-1", "inherits/eu-west-1"},
		},
		"an empty list leaves the default account out": {
			config: Config{Regions: []string{}, Accounts: []Account{inherits}}, sdkRegion: "eu-north-1", want: []string{"inherits/eu-north-1"},
		},
		"only the named account needs regions":            {config: Config{Accounts: []Account{own}}, want: []string{"own/us-west-2", "own/us-east-1"}},
		"a named account does need them":                  {config: Config{Accounts: []Account{inherits}}, problem: []string{"account inherits"}},
		"with nothing set up it says all that is missing": {problem: []string{"AWS_REGION", "aws.regions", "AWS_PROFILE"}},
		"the SDK's region must be one":                    {sdkRegion: "Ireland", problem: []string{`"Ireland" is not an AWS region`}},
	} {
		t.Run(name, func(t *testing.T) {
			newWorld(t).bareMachine()
			t.Setenv("AWS_REGION", c.sdkRegion)
			scopes, err := New(c.config).Scopes(t.Context())
			if c.problem != nil {
				fails(t, err, fault.Refused, c.problem...)
			}
			var got []string
			for _, scope := range scopes {
				got = append(got, scope.String())
			}
			equal(t, "scopes", got, c.want)
		})
	}
}

func TestSettingsAreLoadedAtFirstUseAndAgainAfterAFailure(t *testing.T) {
	w := newWorld(t)
	dir := w.bareMachine()
	w.home.AddVPC(awssim.VPCSpec{})
	cloud := New(Config{})

	t.Setenv("AWS_PROFILE", "late")
	_, err := cloud.Scopes(t.Context())
	fails(t, err, fault.Refused, "cannot be loaded", "late")

	profile := "[profile late]\nregion = " + region + "\naws_access_key_id = dummy\naws_secret_access_key = dummy\n"
	testkit.Check(os.WriteFile(filepath.Join(dir, "config"), []byte(profile), 0o600))
	equal(t, "calls before any use", len(w.Calls()), 0)
	equal(t, "VPCs", len(testkit.Must(cloud.Survey(t.Context(), fleet.Scope{}, ""))), 1)
}

func TestWithoutCredentialsNothingIsSentAndEachCallSaysWhatToSet(t *testing.T) {
	w := newWorld(t)
	w.bareMachine()
	cloud := New(testConfig())
	for _, scope := range []fleet.Scope{home, prod} {
		_, surveyErr := cloud.Survey(t.Context(), scope, "")
		_, secretErr := cloud.Secret(t.Context(), scope, "kubeconfig")
		_, tokenErr := cloud.Token(t.Context(), scope, Login{Cluster: "blue"})
		tagsErr := cloud.WriteTags(t.Context(), scope, vpc.TagWrite{Resources: []string{"vpc-1"}, Tags: vpc.Tags{"a": "b"}})
		for _, err := range []error{surveyErr, secretErr, tokenErr, tagsErr} {
			fails(t, err, fault.Refused, scope.String(), "AWS_PROFILE", "AWS_ACCESS_KEY_ID")
		}
	}
	_, err := New(Config{}).Secret(t.Context(), fleet.Scope{}, "kubeconfig")
	fails(t, err, fault.Refused, "AWS_REGION")
	equal(t, "calls", len(w.Calls()), 0)
}

func TestWhatACredentialProcessPrintsIsNotRepeated(t *testing.T) {
	dir := newWorld(t).bareMachine()
	testkit.Check(os.WriteFile(filepath.Join(dir, "config"), []byte("[default]\ncredential_process = echo hush\n"), 0o600))
	_, err := New(testConfig()).Survey(t.Context(), home, "")
	fails(t, err, fault.Refused, "no AWS credentials")
}

func TestNewAtIgnoresTheEnvironment(t *testing.T) {
	w, elsewhere := newWorld(t), newWorld(t)
	elsewhere.bareMachine()
	t.Setenv("AWS_ENDPOINT_URL_EC2", elsewhere.URL)
	t.Setenv("AWS_PROFILE", "missing")
	t.Setenv("AWS_REGION", "eu-north-1")
	testkit.Must(w.cloud.Survey(t.Context(), fleet.Scope{}, ""))
	equal(t, "calls", w.Calls(), []awssim.Call{{Action: "ec2:DescribeVpcs", AccountID: awssim.DefaultAccountID, Region: region}})
}

func TestANamedAccountIsEnteredOnceThroughItsRole(t *testing.T) {
	w := newWorld(t)
	w.home.AddVPC(awssim.VPCSpec{})
	vpc := w.Region(prodID, prod.Region).AddVPC(awssim.VPCSpec{})
	for _, scope := range []fleet.Scope{prod, {Account: "prod"}} {
		got := testkit.Must(w.cloud.Survey(t.Context(), scope, ""))
		if len(got) != 1 || got[0].ID != vpc.ID || got[0].AccountID != prodID || got[0].Scope != scope {
			t.Errorf("%s has %+v", scope, got)
		}
	}
	equal(t, "calls of AssumeRole", w.newCalls()["sts:AssumeRole"], 1)

	w.answer("ExternalId=shibboleth", http.StatusBadRequest, "<ErrorResponse><Error><Code>SawTheExternalID</Code></Error></ErrorResponse>")
	_, err := w.cloud.Survey(t.Context(), prod, "")
	fails(t, err, fault.Refused, "SawTheExternalID")
}

func TestAnUnknownAccountListsTheKnownOnes(t *testing.T) {
	_, err := newWorld(t).cloud.Survey(t.Context(), fleet.Scope{Account: "staging"}, "")
	fails(t, err, fault.Invalid, `"staging"`, "default and prod")
}
