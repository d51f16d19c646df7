package aws

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

// anySTS grants every role, and notes at which host it was asked. It dials nothing.
type anySTS struct{ asked []string }

func (s *anySTS) Do(r *http.Request) (*http.Response, error) {
	form := testkit.Must(url.ParseQuery(string(testkit.Must(io.ReadAll(r.Body)))))
	s.asked = append(s.asked, r.URL.Host+" "+form.Get("RoleArn"))
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(bytes.NewBufferString(`<AssumeRoleResponse><AssumeRoleResult><Credentials>
		<AccessKeyId>dummy</AccessKeyId><SecretAccessKey>dummy</SecretAccessKey><SessionToken>dummy</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration>
		</Credentials></AssumeRoleResult></AssumeRoleResponse>`))}, nil
}

func TestATokenAndItsRolesUseTheSTSOfTheirPartition(t *testing.T) {
	for _, c := range []struct{ partition, region, host string }{
		{"aws-cn", "cn-north-1", "sts.cn-north-1.amazonaws.com.cn"},
		{"aws-cn", "cn-northwest-1", "sts.cn-northwest-1.amazonaws.com.cn"},
		{"aws-us-gov", "us-gov-west-1", "sts.us-gov-west-1.amazonaws.com"},
	} {
		t.Run(c.region, func(t *testing.T) {
			sts, role := new(anySTS), "arn:"+c.partition+":iam::222222222222:role/"
			cloud := newCloud(Config{Accounts: []Account{{Name: "far", RoleARN: role + "slipway", Regions: []string{c.region}}}}, func(context.Context) (sdk.Config, error) {
				return sdk.Config{Credentials: sdk.NewCredentialsCache(credentials.NewStaticCredentialsProvider("dummy", "dummy", "")), HTTPClient: sts}, nil
			})
			request := requestIn(t, testkit.Must(cloud.Token(t.Context(), fleet.Scope{Account: "far"}, Login{Cluster: "blue", RoleARN: role + "eks"})))
			equal(t, "the token's host", request.Host, c.host)
			equal(t, "the token's region", strings.Split(request.Query().Get("X-Amz-Credential"), "/")[2], c.region)
			equal(t, "roles", sts.asked, []string{c.host + " " + role + "slipway", c.host + " " + role + "eks"})
		})
	}
}
