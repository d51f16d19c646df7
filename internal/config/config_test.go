package config

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"slipway/internal/lifecycle"
	"slipway/internal/testkit"
)

const cleanConfig = `aws:
  owner: platform
  regions: [eu-west-1]
  interval: 30s
  accounts:
    - name: prod
      roleArn: arn:aws:iam::222222222222:role/slipway
      externalId: 0123
      regions: [us-east-1]
utilities: [ingress]
`

func TestAConfigAsPeopleSaveItReadsTheSame(t *testing.T) {
	want := File{Utilities: []string{"ingress"}, AWS: &AWS{
		Owner: "platform", Regions: []string{"eu-west-1"}, Interval: 30 * time.Second,
		Accounts: []Account{{Name: "prod", RoleARN: "arn:aws:iam::222222222222:role/slipway", ExternalID: "0123", Regions: []string{"us-east-1"}}},
	}}
	for _, text := range []string{
		cleanConfig,
		"\ufeff" + strings.ReplaceAll(cleanConfig, "\n", " \r\n"),
		"---\n" + cleanConfig + "---\n",
		strings.NewReplacer("eu-west-1", `" EU-West-1"`, "prod", "Prod", "ingress", "Ingress").Replace(cleanConfig),
	} {
		got, err := parse([]byte(text))
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Errorf("%q: %v (-want +got):\n%s", text, err, diff)
		}
	}
}

func TestTheConfigExtendsWhatIsKnownOfReleases(t *testing.T) {
	got := testkit.Must(parse([]byte(`
releases: [{version: 1.40, endOfSupport: 2028-10-28}]
removedApis: [{removedIn: 1.40, apiVersion: example.com/v1beta1, resources: [widgets], successor: example.com/v1}]`)))
	want := lifecycle.File{
		Releases:    []lifecycle.Release{{Version: "1.40", EndOfSupport: "2028-10-28"}},
		RemovedAPIs: []lifecycle.RemovedAPI{{RemovedIn: "1.40", APIVersion: "example.com/v1beta1", Resources: []string{"widgets"}, Successor: "example.com/v1"}},
	}
	if diff := cmp.Diff(want, got.File); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAnEmptyListInTheConfigIsNotTheDefault(t *testing.T) {
	none := testkit.Must(parse([]byte("utilities: []\naws: {regions: []}")))
	unset := testkit.Must(parse([]byte("# nothing yet")))
	if none.Utilities == nil || none.AWS.Regions == nil || unset.Utilities != nil || unset.AWS != nil {
		t.Errorf("got %+v and %+v", none, unset)
	}
}
