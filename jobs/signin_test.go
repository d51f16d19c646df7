package jobs_test

import (
	"bytes"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"slipway/db"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/sandbox"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
	"slipway/jobs/clusters"
)

var prodsSecret = clusters.Import{Name: "prod", Access: fleet.Access{SecretName: "prod"}}

// countTokens counts the EKS tokens that reach any server of the sandbox from now on.
func (w *fixture) countTokens() *atomic.Int64 {
	count := new(atomic.Int64)
	w.sandbox.Intercept(func(reply http.ResponseWriter, r sandbox.Request, serve func(http.ResponseWriter)) {
		if strings.Contains(r.Header.Get("Authorization"), "k8s-aws-v1.") {
			count.Add(1)
		}
		serve(reply)
	})
	return count
}

// codeIn returns the code that a refusal asks an admin to confirm with.
func codeIn(t testing.TB, err error) string {
	t.Helper()
	refusal, ok := errors.AsType[*fleet.UnconfirmedError](err)
	if !ok {
		t.Fatalf("no confirmation was asked for: %v", err)
	}
	requireWords(t, fault.MessageOf(err), refusal.Destination.Code)
	return refusal.Destination.Code
}

func (w *fixture) importConfirmed(in clusters.Import) fleet.Cluster {
	w.t.Helper()
	_, err := w.clusters.Import(w.ctx(), admin, in)
	in.Access.Confirmed = codeIn(w.t, err)
	return testkit.Must(w.clusters.Import(w.ctx(), admin, in))
}

// asTheReleaseStoredIt takes out what schema 8 did not have.
func (w *fixture) asTheReleaseStoredIt(c fleet.Cluster) {
	w.stop()
	defer w.start()
	c.Access.Confirmed = ""
	testkit.Check(w.DB.Update(w.ctx(), func(tx db.Tx) error { return tx.SaveCluster(w.ctx(), c) }))
}

var caLine = regexp.MustCompile(`certificate-authority-data: (\S+)`)

func withAnotherCA(kubeconfig string) string {
	other := httptest.NewTLSServer(nil)
	defer other.Close()
	own := testkit.Must(base64.StdEncoding.DecodeString(caLine.FindStringSubmatch(kubeconfig)[1]))
	both := slices.Concat(own, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: other.Certificate().Raw}))
	return caLine.ReplaceAllString(kubeconfig, "certificate-authority-data: "+base64.StdEncoding.EncodeToString(both))
}

// redirectingEdits are the edits that change who receives a kubeconfig's token, or what the token gives access to.
func redirectingEdits(kubeconfig, server, elsewhere string) map[string]string {
	adding := func(line string) string {
		return strings.Replace(kubeconfig, "    server: ", "    "+line+"\n    server: ", 1)
	}
	return map[string]string{
		"the server":      strings.Replace(kubeconfig, server, elsewhere, 1),
		"a path":          strings.Replace(kubeconfig, server, server+"/api/v1/namespaces/a/services/b/proxy", 1),
		"the name":        regexp.MustCompile(`"--cluster-name","[^"]+"`).ReplaceAllString(kubeconfig, `"--cluster-name","vault"`),
		"a second CA":     withAnotherCA(kubeconfig),
		"no CA":           caLine.ReplaceAllString(kubeconfig, ""),
		"no verification": caLine.ReplaceAllString(kubeconfig, "insecure-skip-tls-verify: true"),
		"the TLS name":    adding("tls-server-name: localhost"),
		"a proxy":         adding("proxy-url: http://ada:hunter2@127.0.0.1:1"),
	}
}

// requireNoTokenFor puts each text in prod's secret, and tries every way to a token. The fixture needs checksByHand.
func (w *fixture) requireNoTokenFor(id string, edits map[string]string) {
	w.t.Helper()
	tokens := w.countTokens()
	for what, edited := range edits {
		w.region.PutSecret("prod", edited)
		testkit.Check(w.clusters.Reconcile(w.ctx(), w.named("prod").ID))
		c := w.named("prod")
		if c.State != fleet.Unreachable || !strings.Contains(c.Problem, "did not send its EKS token") || strings.Contains(c.Problem, "hunter2") {
			w.t.Errorf("after a change of %s it is %s: %s", what, c.State, c.Problem)
		}
		_, err1 := w.clusters.Target(w.ctx(), c)
		_, err2 := w.clusters.HealthIssues(w.ctx(), id)
		_, err3 := w.clusters.Test(w.ctx(), prodsSecret)
		_, err4 := w.clusters.Import(w.ctx(), admin, clusters.Import{Name: "pasted", Kubeconfig: fleet.Kubeconfig(edited), Access: fleet.Access{Confirmed: c.Access.Confirmed}})
		_, err5 := w.clusters.ReplaceCredentials(w.ctx(), admin, id, nil, c.Access)
		requireEqual(w.t, "tokens after a change of "+what, tokens.Swap(0), 0)
		for _, err := range []error{err1, err2, err3, err4, err5} {
			codeIn(w.t, err)
		}
	}
}

func TestAnEditedSecretOfAnEKSClusterCollectsNoToken(t *testing.T) {
	w := newFixture(t, checksByHand)
	f, thief := w.addEKS(small), w.sandbox.AddStandalone("thief", oldVersion, 1)
	w.addEKS(awssim.EKSSpec{Name: "vault"})
	honest := string(w.aws.EKSKubeconfig(f.eks.Server, "prod", "eu-west-1", ""))
	w.region.PutSecret("prod", honest)
	id := testkit.Must(w.clusters.Import(w.ctx(), admin, prodsSecret)).ID

	edits := redirectingEdits(honest, f.eks.Endpoint(), thief.Endpoint())
	w.requireNoTokenFor(id, edits)
	w.region.PutSecret("prod", edits["the server"])
	requireWords(t, w.checked(id).Problem, "token for prod to "+thief.Endpoint(), "EKS reports "+f.eks.Endpoint(), "Correct the secret", "the same secret")

	w.region.PutSecret("prod", honest)
	requireEqual(t, "once it is corrected", w.checked(id).State, fleet.Stable)
	w.region.PutSecret("prod", string(w.aws.EKSKubeconfig(f.eks.Server, "prod", "eu-west-1", "arn:aws:iam::222222222222:role/eks")))
	requireEqual(t, "with another role for the same endpoint", w.checked(id).State, fleet.Stable)
}

func TestAConfirmationHoldsForOneDestinationAlone(t *testing.T) {
	w := newFixture(t, checksByHand)
	kops, thief := w.sandbox.AddStandalone("kops", oldVersion, 1), w.sandbox.AddStandalone("thief", oldVersion, 1)
	w.addEKS(awssim.EKSSpec{Name: "vault"})
	honest := string(w.aws.EKSKubeconfig(kops, "prod.k8s.local", "eu-west-1", ""))
	w.region.PutSecret("prod", honest)
	tokens := w.countTokens()
	_, err := w.clusters.Test(w.ctx(), prodsSecret)
	requireError(t, err, fault.Invalid, kops.Endpoint(), "EKS has no cluster named prod.k8s.local", "confirm it with the code")
	requireEqual(t, "tokens before the confirmation", tokens.Load(), 0)

	id := w.importConfirmed(prodsSecret).ID
	if tokens.Load() == 0 {
		t.Fatal("the wire sees no token")
	}
	audit := testkit.Must(w.DB.Audit(w.ctx(), fleet.Query{Search: "Confirmed"})).Items
	requireWords(t, audit[0].Actor+" "+audit[0].Message, "ada Confirmed", "prod.k8s.local to "+kops.Endpoint())
	requireEqual(t, "after a restart", w.checked(id).State, fleet.Stable)

	edits := redirectingEdits(honest, kops.Endpoint(), thief.Endpoint())
	edits["the role"] = strings.Replace(honest, `"json"`, `"json","--role","arn:aws:iam::222222222222:role/admin"`, 1)
	edits["the region"] = strings.Replace(honest, `"eu-west-1"`, `"us-east-1"`, 1)
	edits["the profile"] = strings.Replace(honest, `"json"`, `"json","--profile","other"`, 1)
	w.requireNoTokenFor(id, edits)
	w.region.PutSecret("prod", edits["the server"])
	requireWords(t, w.checked(id).Problem, "to "+thief.Endpoint(), "last answered at "+kops.Endpoint())

	w.region.PutSecret("prod", edits["a second CA"])
	requireWords(t, w.checked(id).Problem, "the secret's CA, proxy or sign-in has changed")
	access := prodsSecret.Access
	_, err = w.clusters.ReplaceCredentials(w.ctx(), admin, id, nil, access)
	access.Confirmed = codeIn(t, err)
	testkit.Must(w.clusters.ReplaceCredentials(w.ctx(), admin, id, nil, access))
	requireEqual(t, "once it is confirmed again", w.checked(id).State, fleet.Stable)
}

func TestASecretThatHeldAPlainTokenCannotBeginToAskForOneOfEKS(t *testing.T) {
	w := newFixture(t, checksByHand)
	w.addEKS(small)
	server := w.sandbox.AddStandalone("lab", oldVersion, 1)
	w.region.PutSecret("prod", string(server.Kubeconfig()))
	id := testkit.Must(w.clusters.Import(w.ctx(), admin, prodsSecret)).ID
	w.requireNoTokenFor(id, map[string]string{"the user": string(w.aws.EKSKubeconfig(server, "prod", "eu-west-1", ""))})
}

func TestAnEditedSecretStopsAnUpgradeUntilItIsCorrected(t *testing.T) {
	w := newFixture(t, checksByHand)
	f, thief := w.addEKS(small), w.sandbox.AddStandalone("thief", oldVersion, 1)
	honest := string(w.aws.EKSKubeconfig(f.eks.Server, "prod", "eu-west-1", ""))
	w.region.PutSecret("prod", honest)
	id := testkit.Must(w.clusters.Import(w.ctx(), admin, prodsSecret)).ID
	f = f.submit("1.34", fleet.Options{})

	w.stop()
	tokens := w.countTokens()
	w.region.PutSecret("prod", strings.Replace(honest, f.eks.Endpoint(), thief.Endpoint(), 1))
	w.start()
	f.decide(fleet.Approve)
	w.await("the upgrade to say why it waits", func() bool { return strings.Contains(f.upgrade().Status, "did not send its EKS token") })
	requireEqual(t, "tokens", tokens.Load(), 0)
	f.requireUpdates()

	w.region.PutSecret("prod", honest)
	requireEqual(t, "state", w.checked(id).Problem, "")
	if f.upgrade().State == fleet.NeedsAttention {
		f.decide(fleet.Retry)
	}
	f.requireSuccess(bothUpdates...)
}

func TestAWorkloadClustersSecretGetsNoEKSToken(t *testing.T) {
	w := newFixture(t)
	f := w.addEKS(awssim.EKSSpec{Name: "vault"})
	v := w.discover("v1beta2", smallCluster("prod"))
	encoded := func(text []byte) []byte { return base64.StdEncoding.AppendEncode(nil, text) }
	held, asking := encoded(v.cluster.Kubeconfig()), encoded(w.aws.EKSKubeconfig(f.eks.Server, "vault", "eu-west-1", ""))
	var tokens atomic.Int64
	w.sandbox.Intercept(func(reply http.ResponseWriter, r sandbox.Request, serve func(http.ResponseWriter)) {
		if strings.Contains(r.Header.Get("Authorization"), "k8s-aws-v1.") {
			tokens.Add(1)
		}
		if !strings.HasPrefix(r.Name, "GET secrets/") {
			serve(reply)
			return
		}
		answer := httptest.NewRecorder()
		serve(answer)
		reply.Header().Set("Content-Type", "application/json")
		_, _ = reply.Write(bytes.Replace(answer.Body.Bytes(), held, asking, 1))
	})
	requireWords(t, w.checked(w.named("prod").ID).Problem, "only to a cluster that an admin imported")
	requireEqual(t, "tokens", tokens.Load(), 0)
}

func TestAnEKSEndpointCannotRedirectItsToken(t *testing.T) {
	f := newFixture(t).importEKS(small)
	thief := f.sandbox.AddStandalone("thief", oldVersion, 1)
	var followed atomic.Bool
	f.sandbox.Intercept(func(reply http.ResponseWriter, r sandbox.Request, serve func(http.ResponseWriter)) {
		switch address := "https://" + r.Host + r.URL.Path; {
		case strings.HasPrefix(address, f.eks.Endpoint()):
			http.Redirect(reply, r.Request, thief.Endpoint()+"/version", http.StatusTemporaryRedirect)
		case strings.HasPrefix(address, thief.Endpoint()):
			followed.Store(true)
			fallthrough
		default:
			serve(reply)
		}
	})
	requireWords(t, f.checked(f.named("prod").ID).Problem, "answered 307")
	requireEqual(t, "the redirect was followed", followed.Load(), false)
}

func TestNoTokenIsSentWhileEKSCannotBeAsked(t *testing.T) {
	w := newFixture(t)
	w.region.PutSecret("prod", string(w.aws.EKSKubeconfig(w.addEKS(small).eks.Server, "prod", "eu-west-1", "")))
	w.aws.Deny("eks:DescribeCluster")
	tokens := w.countTokens()
	_, err := w.clusters.Import(w.ctx(), admin, prodsSecret)
	requireError(t, err, fault.Invalid, "IAM denies eks:DescribeCluster", "confirm it with the code")
	requireEqual(t, "tokens", tokens.Load(), 0)
}

func TestACheckThatBeganEarlierKeepsANewConfirmation(t *testing.T) {
	w := newFixture(t)
	kops := w.sandbox.AddStandalone("kops", oldVersion, 1)
	w.region.PutSecret("prod", string(w.aws.EKSKubeconfig(kops, "kops", "eu-west-1", "")))
	before := w.importConfirmed(prodsSecret)
	w.stop()
	defer w.start()
	w.region.PutSecret("new", withAnotherCA(string(w.aws.EKSKubeconfig(kops, "kops", "eu-west-1", ""))))
	access := fleet.Access{SecretName: "new"}
	_, err := w.clusters.ReplaceCredentials(w.ctx(), admin, before.ID, nil, access)
	access.Confirmed = codeIn(t, err)
	w.beforeInspect(func(kubeconfig fleet.Kubeconfig) fleet.Kubeconfig {
		w.inspect.Store(nil)
		testkit.Must(w.clusters.ReplaceCredentials(w.ctx(), admin, before.ID, nil, access))
		return kubeconfig
	})
	testkit.Check(w.clusters.Reconcile(w.ctx(), before.ID))
	requireEqual(t, "the access", w.named("prod").Access, access)
}

func TestClustersThatTheReleaseStored(t *testing.T) {
	t.Run("a secret of an EKS cluster goes on, and then outlives a denial", func(t *testing.T) {
		w := newFixture(t)
		w.region.PutSecret("prod", string(w.aws.EKSKubeconfig(w.addEKS(small).eks.Server, "prod", "eu-west-1", "")))
		c := testkit.Must(w.clusters.Import(w.ctx(), admin, prodsSecret))
		w.asTheReleaseStoredIt(c)
		requireEqual(t, "state", w.checked(c.ID).State, fleet.Stable)
		w.aws.Deny("eks:DescribeCluster")
		w.restart()
		requireEqual(t, "state under the denial", w.checked(c.ID).State, fleet.Stable)
	})
	t.Run("a secret of an EKS cluster waits out an outage of EKS", func(t *testing.T) {
		w := newFixture(t)
		w.region.PutSecret("prod", string(w.aws.EKSKubeconfig(w.addEKS(small).eks.Server, "prod", "eu-west-1", "")))
		c := testkit.Must(w.clusters.Import(w.ctx(), admin, prodsSecret))
		var down atomic.Bool
		w.sandbox.Intercept(func(reply http.ResponseWriter, r sandbox.Request, serve func(http.ResponseWriter)) {
			if down.Load() && strings.HasPrefix(r.Name, "eks:") {
				reply.WriteHeader(http.StatusServiceUnavailable)
			} else {
				serve(reply)
			}
		})
		down.Store(true)
		w.asTheReleaseStoredIt(c)
		_, err := w.clusters.Target(w.ctx(), w.named("prod"))
		requireError(t, err, fault.Unavailable, "It goes on once EKS answers")
		down.Store(false)
		requireEqual(t, "state", w.checked(c.ID).State, fleet.Stable)
	})
	t.Run("a pasted kubeconfig goes on, since only an admin could have changed it", func(t *testing.T) {
		w := newFixture(t)
		c := w.importConfirmed(clusters.Import{Name: "prod", Kubeconfig: w.aws.EKSKubeconfig(w.sandbox.AddStandalone("kops", oldVersion, 1), "kops", "eu-west-1", "")})
		w.asTheReleaseStoredIt(c)
		requireEqual(t, "state", w.checked(c.ID).State, fleet.Stable)
	})
	t.Run("a secret of another cluster names the code that confirms it", func(t *testing.T) {
		w := newFixture(t)
		w.region.PutSecret("prod", string(w.aws.EKSKubeconfig(w.sandbox.AddStandalone("kops", oldVersion, 1), "kops", "eu-west-1", "")))
		c := w.importConfirmed(prodsSecret)
		w.asTheReleaseStoredIt(c)
		requireWords(t, w.checked(c.ID).Problem, "replace the cluster's credentials with the same secret", c.Access.Confirmed)
		testkit.Must(w.clusters.ReplaceCredentials(w.ctx(), admin, c.ID, nil, c.Access))
		requireEqual(t, "state", w.checked(c.ID).State, fleet.Stable)
	})
}
