package aws

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/eks"

	"slipway/internal/fault"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
)

// describeAnswered returns the error of a call to EKS that gets this answer.
func describeAnswered(t *testing.T, status int, code, message string) error {
	w := newWorld(t)
	w.answer("/clusters/a", status, fmt.Sprintf(`{"__type": %q, "message": %q}`, code, message))
	r := testkit.Must(w.cloud.Region(t.Context(), home))
	_, err := r.EKS.DescribeCluster(t.Context(), &eks.DescribeClusterInput{Name: new("a")})
	return r.Explain(err, "go on")
}

func TestADenialNamesWhatAWSDeniedAndNothingElseOfItsMessage(t *testing.T) {
	const (
		user    = "User: arn:aws:sts::111111111111:assumed-role/slipway/hush is not authorized to perform: "
		role    = "arn:aws-us-gov:iam::111111111111:role/team/AmazonEKS_EBS_CSI_DriverRole"
		encoded = " Encoded authorization failure message: hush-hush_hush"
	)
	for name, c := range map[string]struct{ code, message, want string }{
		"another action than the call's": {
			"AccessDeniedException", user + "iam:PassRole on resource: " + role + " because no identity-based policy allows the iam:PassRole action",
			"IAM denies iam:PassRole on " + role + ": no identity-based policy allows it",
		},
		"a service control policy": {
			"AccessDeniedException", user + `eks:UpdateAddon on resource: "arn:aws:eks:eu-west-1:1:addon/a/b" with an explicit deny in a service control policy: arn:hush`,
			"IAM denies eks:UpdateAddon on arn:aws:eks:eu-west-1:1:addon/a/b with an explicit deny in a service control policy",
		},
		"a boundary, and no resource": {
			"UnauthorizedOperation", user + "ec2:DescribeImages because no permissions boundary allows the ec2:DescribeImages action." + encoded,
			"IAM denies ec2:DescribeImages: no permissions boundary allows it",
		},
		"a resource that ends the sentence": {"AccessDenied", user + "sts:TagSession on resource: " + role + "." + encoded, "IAM denies sts:TagSession on " + role},
		"a resource that is no ARN":         {"AccessDenied", user + "iam:GetRole on resource: role <hush>", "IAM denies iam:GetRole"},
		"a message that names nothing":      {"AccessDeniedException", "hush", "IAM denies eks:DescribeCluster"},
		"a launch template, which comes as a bad request": {
			"InvalidRequestException", "You are not authorized to launch instances with this launch template." + encoded,
			"IAM denies ec2:RunInstances or ec2:CreateTags with the group's launch template",
		},
		"an encoded message in any other error": {
			"InvalidRequestException", "No." + encoded, "AWS refused eks:DescribeCluster (InvalidRequestException): No. Encoded authorization failure message: …",
		},
	} {
		t.Run(name, func(t *testing.T) {
			err := describeAnswered(t, http.StatusBadRequest, c.code, c.message)
			fails(t, err, fault.Refused)
			equal(t, "message", strings.TrimPrefix(err.Error(), "cannot go on in default/eu-west-1: "), c.want)
		})
	}
}

func TestAMissingClusterIsNotFoundInBothOfItsForms(t *testing.T) {
	const missing = "No cluster found for name: a."
	fails(t, describeAnswered(t, http.StatusNotFound, "ResourceNotFoundException", missing), fault.NotFound)
	fails(t, describeAnswered(t, http.StatusBadRequest, "ClientException", missing), fault.NotFound)
	fails(t, describeAnswered(t, http.StatusBadRequest, "ClientException", "Something else"), fault.Refused)

	w := newWorld(t)
	w.home.AddVPC(awssim.VPCSpec{}).AddEKS("a", "https://a")
	w.answer("/clusters/a", http.StatusBadRequest, `{"__type": "ClientException", "message": "`+missing+`"}`)
	equal(t, "a survey's problem", w.survey("")[0].OccupantsProblem, "")
}

func FuzzADenialKeepsNothingOfAnEncodedMessage(f *testing.F) {
	f.Add("User: a is not authorized to perform: iam:PassRole on resource: arn:aws:iam::1:role/a.")
	f.Add(`not authorized to perform ec2:RunInstances on resource "arn:a" with an explicit deny in a session policy` + "\n")
	f.Fuzz(func(t *testing.T, message string) {
		const secret = "hunter2"
		got := describeDenial(message + " Encoded authorization failure message: " + secret)
		if !testkit.IsOneLine(got) || strings.Contains(got, secret) && !strings.Contains(message, secret) {
			t.Errorf("got %q", got)
		}
	})
}
