package awssim

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	kubesim "slipway/internal/sandbox/kube"
	"slipway/internal/sandbox/sim"
)

// identity is the owner of an access key.
type identity struct {
	accountID, arn string
	role           string // the ARN of the role that it assumed, if any
	keys           accessKeys
}

// principal returns the ARN of the role or the user.
func (i identity) principal() string { return cmp.Or(i.role, i.arn) }

type accessKeys struct {
	ID         string `xml:"AccessKeyId"`
	Secret     string `xml:"SecretAccessKey"`
	Token      string `xml:"SessionToken"`
	Expiration time.Time
}

func (a *AWS) identify(accessKey string) identity {
	a.mu.Lock()
	defer a.mu.Unlock()
	if session, ok := a.sessions[accessKey]; ok {
		return session
	}
	return identity{
		accountID: DefaultAccountID,
		arn:       "arn:aws:iam::" + DefaultAccountID + ":user/sandbox",
		keys:      accessKeys{ID: accessKey, Secret: "dummy"},
	}
}

// roleARN captures the account and the role's name.
var roleARN = regexp.MustCompile(`^arn:[\w-]+:iam::(\d{12}):role/(?:.+/)?([^/]+)$`)

func assumeRole(r awsRequest) reply {
	role := roleARN.FindStringSubmatch(r.params.Get("RoleArn"))
	if role == nil {
		return queryError(badRequest("ValidationError"), r.params.Get("RoleArn")+" is invalid")
	}
	session := identity{
		accountID: role[1],
		arn:       fmt.Sprintf("arn:aws:sts::%s:assumed-role/%s/%s", role[1], role[2], r.params.Get("RoleSessionName")),
		role:      role[0],
		keys:      accessKeys{"ASIA" + rand.Text()[:16], rand.Text(), rand.Text(), time.Now().Add(time.Hour).UTC().Truncate(time.Second)},
	}
	r.region.aws.sessions[session.keys.ID] = session
	return xmlReply("AssumeRoleResponse", struct {
		Keys accessKeys `xml:"AssumeRoleResult>Credentials"`
		ARN  string     `xml:"AssumeRoleResult>AssumedRoleUser>Arn"`
	}{session.keys, session.arn})
}

func getCallerIdentity(r awsRequest) reply {
	return xmlReply("GetCallerIdentityResponse", struct {
		Account string `xml:"GetCallerIdentityResult>Account"`
		ARN     string `xml:"GetCallerIdentityResult>Arn"`
	}{r.caller.accountID, r.caller.arn})
}

const (
	maxEKSToken  = 4096 // bytes
	eksTokenLife = 15 * time.Minute
)

var eksTokenParams = []string{
	"Action", "Version", "X-Amz-Algorithm", "X-Amz-Credential", "X-Amz-Date",
	"X-Amz-Expires", "X-Amz-Security-Token", "X-Amz-Signature", "X-Amz-SignedHeaders",
}

// eksLogin validates tokens as aws-iam-authenticator and STS do, without a network call.
type eksLogin struct {
	aws             *AWS
	cluster, region string
	role            string // the required role; empty accepts any valid signature
}

// EKSKubeconfig returns a kubeconfig for s as `aws eks update-kubeconfig` writes it. roleARN may be empty.
// From then on, s also accepts the tokens that this kubeconfig's command would print.
func (a *AWS) EKSKubeconfig(s *kubesim.Server, clusterName, region, roleARN string) []byte {
	s.AcceptTokens(eksLogin{a, clusterName, region, roleARN}.accepts)
	args := []string{"--region", region, "eks", "get-token", "--cluster-name", clusterName, "--output", "json"}
	if roleARN != "" {
		args = append(args, "--role", roleARN)
	}
	name := a.Region(DefaultAccountID, region).arn("eks", "cluster/"+clusterName)
	return s.KubeconfigFor(name, fmt.Sprintf(`exec:
      apiVersion: client.authentication.k8s.io/v1beta1
      command: aws
      args: %s`, sim.Encode(args)))
}

func (l eksLogin) accepts(ctx context.Context, token string) bool {
	encoded, prefixed := strings.CutPrefix(token, "k8s-aws-v1.")
	decoded, err := base64.RawURLEncoding.DecodeString(encoded)
	if !prefixed || err != nil || len(token) > maxEKSToken {
		return false
	}
	presigned, err := url.Parse(string(decoded))
	if err != nil {
		return false
	}
	host, query := presigned.Scheme+"://"+presigned.Host, presigned.Query()
	if host != l.aws.URL && host != "https://sts."+l.region+".amazonaws.com" {
		return false
	}
	for name, values := range query {
		if len(values) != 1 || !slices.Contains(eksTokenParams, name) {
			return false
		}
	}
	if expires, err := strconv.ParseUint(query.Get("X-Amz-Expires"), 10, 16); err != nil || expires > 900 {
		return false
	}
	signedAt, err := time.Parse("20060102T150405Z", query.Get("X-Amz-Date"))
	return err == nil && time.Since(signedAt).Abs() <= eksTokenLife &&
		query.Get("Action") == "GetCallerIdentity" && l.signed(ctx, presigned, signedAt)
}

// signed verifies the signature by signing the request again with the expected region, cluster name, headers and keys.
func (l eksLogin) signed(ctx context.Context, presigned *url.URL, at time.Time) bool {
	given, unsigned := presigned.Query(), presigned.Query()
	accessKey, _, _ := strings.Cut(given.Get("X-Amz-Credential"), "/")
	caller := l.aws.identify(accessKey)
	if l.role != "" && caller.role != l.role {
		return false
	}
	unsigned.Del("X-Amz-Signature")
	unsigned.Del("X-Amz-Security-Token")
	presigned.RawQuery = unsigned.Encode()
	request := &http.Request{Method: http.MethodGet, URL: presigned, Header: http.Header{"X-K8s-Aws-Id": {l.cluster}}}

	keys := aws.Credentials{AccessKeyID: accessKey, SecretAccessKey: caller.keys.Secret, SessionToken: caller.keys.Token}
	noBody := fmt.Sprintf("%x", sha256.Sum256(nil))
	again, _, err := v4.NewSigner().PresignHTTP(ctx, keys, request, noBody, "sts", l.region, at)
	return err == nil && maps.EqualFunc(given, sim.Must(url.Parse(again)).Query(), slices.Equal)
}
