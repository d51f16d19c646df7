package awssim

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"k8s.io/client-go/tools/clientcmd"

	"slipway/internal/sandbox/apiserver"
	kubesim "slipway/internal/sandbox/kube"
	"slipway/internal/testkit"
)

func TestOnlyAnEKSTokenThatSTSWouldAcceptSignsIn(t *testing.T) {
	t.Parallel()
	a, _ := startAWS(t)
	server := kubesim.NewServer(a.host, "prod", EKSBuild("1.33"), apiserver.Builtin)
	testkit.Must(clientcmd.Load(a.EKSKubeconfig(server, "prod", "eu-west-1", otherRole)))
	session := testkit.Must(assuming(a.config(), otherRole).Credentials.Retrieve(t.Context()))
	mistyped := session
	mistyped.SecretAccessKey = "dummy"

	for name, tc := range map[string]struct {
		cluster, region, query, header string
		keys                           aws.Credentials
		age                            time.Duration
		valid                          bool
	}{
		"a token of 14 minutes":   {age: 14 * time.Minute, valid: true},
		"a token of 16 minutes":   {age: 16 * time.Minute},
		"another cluster":         {cluster: "dev"},
		"another region":          {region: "us-east-1"},
		"no expiry":               {query: "Version=2011-06-15"},
		"a long expiry":           {query: "X-Amz-Expires=901"},
		"an unexpected parameter": {query: "X-Amz-Expires=60&Extra=1"},
		"one more signed header":  {header: "Amz-Sdk-Request"},
		"not the role":            {keys: aws.Credentials{AccessKeyID: "dummy", SecretAccessKey: "dummy"}},
		"the wrong secret key":    {keys: mistyped},
	} {
		r := testkit.Must(http.NewRequest(http.MethodGet, a.URL+"/?Action=GetCallerIdentity&"+cmp.Or(tc.query, "X-Amz-Expires=60"), nil))
		r.Header.Set("X-K8s-Aws-Id", cmp.Or(tc.cluster, "prod"))
		if tc.header != "" {
			r.Header.Set(tc.header, "attempt=1")
		}
		signed, _, err := v4.NewSigner().PresignHTTP(t.Context(), cmp.Or(tc.keys, session), r,
			fmt.Sprintf("%x", sha256.Sum256(nil)), "sts", cmp.Or(tc.region, "eu-west-1"), time.Now().Add(-tc.age))
		testkit.Check(err)
		request, answer := httptest.NewRequest(http.MethodGet, server.Endpoint()+"/version", nil), httptest.NewRecorder()
		request.Header.Set("Authorization", "Bearer "+"k8s-aws-v1."+base64.RawURLEncoding.EncodeToString([]byte(signed)))
		a.host.Mux.ServeHTTP(answer, request)
		if strings.Contains(answer.Body.String(), EKSBuild("1.33")) != tc.valid {
			t.Errorf("%s got %s", name, answer.Body)
		}
	}
}
