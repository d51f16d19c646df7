package aws

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sts"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
)

func TestAnAnswerIsClassedByWhetherTheCallMayHaveHadAnEffect(t *testing.T) {
	for name, c := range map[string]struct {
		status int
		body   string
		code   fault.Code
		words  string
	}{
		"a denial":               {403, ec2Error("UnauthorizedOperation", "Encoded authorization failure message: hush"), fault.Refused, "IAM denies ec2:DescribeVpcs"},
		"a wrong signature":      {400, ec2Error("InvalidSignatureException", "x-amz-security-token:hush"), fault.Refused, "rejected the credentials"},
		"another kind of 403":    {403, ec2Error("Blocked", "hush"), fault.Refused, "Blocked"},
		"a bad request":          {400, ec2Error("InvalidParameterValue", "two\nlines"), fault.Refused, "two lines"},
		"throttling by code":     {400, ec2Error("Throttling", ""), fault.Unavailable, "throttling ec2:DescribeVpcs"},
		"throttling by status":   {429, ec2Error("Slow", ""), fault.Unavailable, "throttling"},
		"a timeout in AWS":       {400, ec2Error("RequestTimeout", ""), fault.Unavailable, "RequestTimeout"},
		"a failure in AWS":       {500, ec2Error("InternalError", "hush"), fault.Unavailable, "500"},
		"a body that is cut off": {200, "<DescribeVpcsResponse><vpcSet><hush></vpcSet>", fault.Unavailable, "cut short"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			w.answer("DescribeVpcs", c.status, c.body)
			_, err := w.cloud.Survey(t.Context(), home, "")
			fails(t, err, c.code, "the VPCs in default/eu-west-1", c.words)
		})
	}
}

func TestNoAnswerIsUnavailable(t *testing.T) {
	w := newWorld(t)
	late, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	for _, scope := range []fleet.Scope{home, prod} {
		_, err := w.cloud.Survey(late, scope, "")
		fails(t, err, fault.Unavailable, "in time")
	}

	hangsUp := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	defer hangsUp.Close()
	w.connect(hangsUp.URL)
	_, err := w.cloud.Survey(t.Context(), home, "")
	fails(t, err, fault.Unavailable, "AWS is unreachable")
}

func TestARoleThatCannotBeAssumedIsNamed(t *testing.T) {
	w := newWorld(t)
	w.Deny("sts:AssumeRole")
	_, err := w.cloud.Survey(t.Context(), prod, "")
	fails(t, err, fault.Refused, "prod/us-east-1", prodRole, "IAM denies sts:AssumeRole")

	w.Deny()
	w.Intercept(func(awssim.Call) awssim.Outcome { return awssim.Fail })
	_, err = w.cloud.Survey(t.Context(), prod, "")
	fails(t, err, fault.Unavailable, prodRole, "500")
}

func TestCredentialsThatFailAreNotTakenForMissing(t *testing.T) {
	w := newWorld(t)
	w.Deny("sts:AssumeRole")
	client := sts.NewFromConfig(testkit.Must(w.cloud.session(t.Context(), home)).settings)
	_, denied := client.AssumeRole(t.Context(), &sts.AssumeRoleInput{RoleArn: new(prodRole), RoleSessionName: new("profile")})
	fails(t, noCredentials(t.Context(), denied), fault.Refused, "cannot get its AWS credentials", "IAM denies sts:AssumeRole")

	late, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	fails(t, noCredentials(late, late.Err()), fault.Unavailable, "in time")
}
