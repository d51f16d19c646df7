package sandbox

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

const (
	maxEKSToken  = 4096 // bytes
	eksTokenLife = 15 * time.Minute
)

var eksTokenParams = []string{
	"Action", "Version", "X-Amz-Algorithm", "X-Amz-Credential", "X-Amz-Date",
	"X-Amz-Expires", "X-Amz-Security-Token", "X-Amz-Signature", "X-Amz-SignedHeaders",
}

// eksLogin checks tokens as aws-iam-authenticator and STS do between them, but dials nothing.
type eksLogin struct {
	aws             *AWS
	cluster, region string
	role            string // empty lets anyone in whose signature is valid
}

// EKSKubeconfig returns a kubeconfig as `aws eks update-kubeconfig` writes it. roleARN may be empty.
// From then on the server also takes the tokens that this kubeconfig's command would print.
func (s *Server) EKSKubeconfig(clusterName, region, roleARN string) []byte {
	s.access.locked(func() { s.access.eks = &eksLogin{s.sandbox.aws, clusterName, region, roleARN} })
	args := []string{"--region", region, "eks", "get-token", "--cluster-name", clusterName, "--output", "json"}
	if roleARN != "" {
		args = append(args, "--role", roleARN)
	}
	name := s.sandbox.aws.Region(DefaultAccountID, region).arn("eks", "cluster/"+clusterName)
	return s.kubeconfig(name, fmt.Sprintf(`exec:
      apiVersion: client.authentication.k8s.io/v1beta1
      command: aws
      args: %s`, encode(args)))
}

func (l *eksLogin) accepts(ctx context.Context, token string) bool {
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

// signed signs the request again. It comes out the same only if the region, the cluster's name,
// the signed headers and the keys were all the expected ones.
func (l *eksLogin) signed(ctx context.Context, presigned *url.URL, at time.Time) bool {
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
	return err == nil && maps.EqualFunc(given, must(url.Parse(again)).Query(), slices.Equal)
}
