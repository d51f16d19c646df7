package aws

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/resourcegroupstaggingapi"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/smithy-go"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"slipway/internal/display"
	"slipway/internal/fault"
)

const signInAdvice = "set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or give Slipway an IAM role"

// The messages of these errors are never shown whole: they hold an encoded authorization message, or echo the session token.
var (
	denials    = []string{"UnauthorizedOperation", "AccessDenied", "AccessDeniedException"}
	rejections = []string{
		"AuthFailure", "InvalidClientTokenId", "UnrecognizedClientException", "ExpiredToken", "ExpiredTokenException", "RequestExpired",
		"SignatureDoesNotMatch", "InvalidSignatureException", "IncompleteSignature", "IncompleteSignatureException",
	}
)

// explain turns the SDK's error into one that says what could not be done, where, and why.
func (s *session) explain(err error, task string) error {
	if err == nil {
		return nil
	}
	code, cause := classify(err)
	return fault.Errorf(code, "cannot %s in %s: %s", task, s.scope, cause)
}

func classify(err error) (code fault.Code, cause string) {
	if known, ok := errors.AsType[*fault.Error](err); ok {
		return known.Code, known.Message // getting the credentials failed, so the request was never sent
	}
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		return classifyResponse(err, answer)
	}
	return fault.Unavailable, explainNoResponse(err)
}

// classifyResponse classifies an error response from AWS.
func classifyResponse(err error, answer smithy.APIError) (fault.Code, string) {
	status, code, denied := statusOf(err), display.Sanitize(answer.ErrorCode()), describeDenial(answer.ErrorMessage())
	switch {
	case throttled(err):
		return fault.Unavailable, "AWS is throttling " + actionOf(err)
	case status >= http.StatusInternalServerError, status == http.StatusRequestTimeout, strings.HasPrefix(code, "RequestTimeout"):
		return fault.Unavailable, fmt.Sprintf("AWS answered %d (%s)", status, code)
	case slices.Contains(rejections, code):
		return fault.Refused, fmt.Sprintf("AWS rejected the credentials (%s): they are wrong or have expired, or the region is not enabled", code)
	case code == "DecryptionFailure":
		return fault.Refused, "its KMS key is disabled, or IAM denies kms:Decrypt"
	case denied != "":
		return fault.Refused, denied
	case slices.Contains(denials, code) && actionOf(err) == "secretsmanager:GetSecretValue":
		// Both denials come with the same code, and this message names neither.
		return fault.Refused, "IAM denies secretsmanager:GetSecretValue, or kms:Decrypt on the secret's key"
	case slices.Contains(denials, code):
		return fault.Refused, "IAM denies " + actionOf(err)
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		return fault.Refused, fmt.Sprintf("AWS refused %s (%s)", actionOf(err), code)
	default:
		return fault.Refused, fmt.Sprintf("AWS refused %s (%s): %s", actionOf(err), code, display.Sanitize(answer.ErrorMessage()))
	}
}

// explainNoResponse explains an error that came without a usable response.
func explainNoResponse(err error) string {
	failed, unreachable := errors.AsType[*url.Error](err)
	switch {
	case errors.Is(err, context.Canceled):
		return "the call was cancelled"
	case errors.Is(err, context.DeadlineExceeded):
		return "AWS did not answer in time"
	case unreachable:
		return "AWS is unreachable: " + display.Sanitize(failed.Err.Error())
	default:
		// Decoding errors quote the body, which may be a secret.
		return "the answer is cut short, or is not from AWS"
	}
}

// noCredentials explains a failure of the default credential chain. It does not quote the error,
// which may repeat what a credential_process printed.
func noCredentials(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return fault.Errorf(fault.Unavailable, "Slipway did not get its AWS credentials in time")
	}
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		code, cause := classifyResponse(err, answer)
		return fault.Errorf(code, "Slipway cannot get its AWS credentials: %s", cause)
	}
	return fault.Errorf(fault.Refused, "Slipway has no AWS credentials, or they have expired: %s", signInAdvice)
}

func throttled(err error) bool {
	return statusOf(err) == http.StatusTooManyRequests || retry.IsErrorThrottles(retry.DefaultThrottles).IsErrorThrottle(err).Bool()
}

// statusOf returns the HTTP status of the response, or zero if there was none.
func statusOf(err error) int {
	if answer, ok := errors.AsType[*smithyhttp.ResponseError](err); ok {
		return answer.HTTPStatusCode()
	}
	return 0
}

// codeOf returns AWS's code for the error, or "" if it is not from AWS.
func codeOf(err error) string {
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		return answer.ErrorCode()
	}
	return ""
}

// notFound reports whether EKS says that a resource does not exist. For a cluster it has two such errors.
func notFound(err error) bool {
	answer, ok := errors.AsType[smithy.APIError](err)
	return ok && (answer.ErrorCode() == "ResourceNotFoundException" ||
		answer.ErrorCode() == "ClientException" && strings.Contains(answer.ErrorMessage(), "No cluster found for name"))
}

// actionOf returns the IAM action of the call that failed.
func actionOf(err error) string {
	call, ok := errors.AsType[*smithy.OperationError](err)
	switch {
	case !ok:
		return "the call"
	case call.ServiceID == secretsmanager.ServiceID:
		return "secretsmanager:" + call.OperationName
	case call.ServiceID == resourcegroupstaggingapi.ServiceID:
		return "tag:" + call.OperationName
	default:
		return strings.ToLower(call.ServiceID) + ":" + call.OperationName
	}
}

// The parts of IAM's denial message that are shown. The rest may hold an encoded authorization message.
var (
	deniedAction = regexp.MustCompile(`not authorized to perform:? ([a-z0-9-]+:[A-Za-z0-9]+)(?: on resource:? "?(arn:[\w:/+=,.@*-]*[\w*]))?`)
	deniedBy     = regexp.MustCompile(`(with an explicit deny in an?|because no) ` +
		`((?:identity-based|resource-based|service control|resource control|session|role trust|VPC endpoint) policy|permissions boundary)`)
)

// describeDenial summarizes what an AWS error message says was denied, or returns "". The action may differ from the call's own.
func describeDenial(message string) string {
	named := deniedAction.FindStringSubmatch(message)
	switch {
	case named == nil && strings.Contains(message, "not authorized to launch instances with this launch template"):
		return "IAM denies ec2:RunInstances or ec2:CreateTags with the group's launch template" // EKS gives no more detail
	case named == nil:
		return ""
	}
	text := "IAM denies " + display.Sanitize(named[1])
	if named[2] != "" {
		text += " on " + display.Sanitize(named[2])
	}
	switch by := deniedBy.FindStringSubmatch(message); {
	case by == nil:
		return text
	case by[1] == "because no":
		return text + ": no " + by[2] + " allows it"
	default:
		return text + " " + by[0]
	}
}
