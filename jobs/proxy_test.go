package jobs_test

import (
	"regexp"
	"strings"
	"testing"

	"slipway/db"
	"slipway/internal/aws"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/sandbox"
	awssim "slipway/internal/sandbox/aws"
	"slipway/internal/testkit"
	"slipway/jobs/clusters"
)

// addPrivateEKS adds prod, whose endpoint answers only through the proxy.
func (w *fixture) addPrivateEKS(spec awssim.EKSSpec) (eksFixture, *sandbox.Proxy) {
	f, proxy := w.addEKS(spec), w.sandbox.AddProxy()
	proxy.Hide(f.eks)
	return f, proxy
}

func through(proxy string) clusters.Import {
	return clusters.Import{Name: "prod", Access: fleet.Access{CloudName: "prod", Proxy: fleet.ProxyURL(proxy)}}
}

func (w *fixture) setDefaultProxy(account, proxy string) {
	w.options.EKSProxies = map[string]fleet.ProxyURL{account: fleet.ProxyURL(proxy)}
	w.restart()
}

func TestAWholeUpgradeGoesThroughAProxy(t *testing.T) {
	f, proxy := newFixture(t).addPrivateEKS(awssim.EKSSpec{})
	_, err := f.tryImport()
	requireError(t, err, fault.Invalid, "is unreachable", "the endpoint is private", "proxyUrl", "docs/reference/eks.md")
	if proxy.Bypasses.Swap(0) == 0 {
		t.Fatal("the direct attempt was not counted")
	}

	c := testkit.Must(f.clusters.Import(f.ctx(), admin, through(proxy.URL())))
	requireEqual(t, "the proxy", string(c.Report.Proxy), "http://"+proxy.Address)
	f = f.submit("1.34", fleet.Options{})
	f.restart()
	tunnels, sent := proxy.Tunnels.Load(), proxy.Bytes.Load()
	f.decide(fleet.Approve)
	f.requireSuccess(everyUpdate...)
	if proxy.Tunnels.Load() == tunnels || proxy.Bytes.Load() == sent {
		t.Error("nothing of the upgrade passed the proxy")
	}
	requireEqual(t, "connections past the proxy", proxy.Bypasses.Load(), 0)
}

func TestAProxyOutlivesARotationOfTheCA(t *testing.T) {
	f, proxy := newFixture(t).addPrivateEKS(small)
	id := testkit.Must(f.clusters.Import(f.ctx(), admin, through(proxy.URL()))).ID
	f.stop()
	// Without its CA, the stored kubeconfig fails as one does whose CA was rotated.
	stale := regexp.MustCompile(`certificate-authority-data: \S+\s+`).ReplaceAll(f.storedKubeconfig(id), nil)
	testkit.Check(f.DB.Update(f.ctx(), func(tx db.Tx) error {
		return tx.SetCredential(f.ctx(), fleet.Credential{ClusterID: id, Encrypted: f.options.Clusters.Key.Encrypt(stale, id)})
	}))
	requireEqual(t, "CAs before", len(testkit.Must(kube.ParseReduced(stale)).Cluster.CertificateAuthorityData), 0)
	f.start()

	for range 2 { // the second check has only what the first stored
		requireEqual(t, "the problem", f.checked(id).Problem, "")
	}
	stored := testkit.Must(kube.ParseReduced(f.storedKubeconfig(id)))
	requireEqual(t, "CAs", strings.Count(string(stored.Cluster.CertificateAuthorityData), "BEGIN CERTIFICATE"), 1)
	requireEqual(t, "the proxy", string(stored.Proxy()), proxy.URL())
	requireEqual(t, "connections past the proxy", proxy.Bypasses.Load(), 0)
}

func TestAnAccountsProxyIsTheDefaultAndFollowsTheConfig(t *testing.T) {
	w := newFixture(t)
	f, proxy := w.addPrivateEKS(small)
	w.setDefaultProxy(fleet.DefaultAccount, proxy.URL())
	id := testkit.Must(f.tryImport()).ID

	public, tunnels := w.addEKS(awssim.EKSSpec{Name: "public"}), proxy.Tunnels.Load()
	_, err := public.tryImport()
	requireError(t, err, fault.Invalid, "through the proxy http://"+proxy.Address, "Forbidden")
	direct := testkit.Must(w.clusters.Import(w.ctx(), admin, clusters.Import{Name: "public", Access: fleet.Access{CloudName: "public", Proxy: fleet.NoProxy}}))
	requireEqual(t, "with none, after a restart", w.checked(direct.ID).State, fleet.Stable)
	requireEqual(t, "a kubeconfig's proxy", w.imported(w.sandbox.AddStandalone("lab", oldVersion, 1)).Report.Proxy, "")
	if tunnels == 0 {
		t.Error("the import did not pass the proxy")
	}

	w.setDefaultProxy(fleet.DefaultAccount, "http://slipway:mistyped-password@"+proxy.Address)
	problem := w.checked(id).Problem
	requireWords(t, problem, "Proxy Authentication Required Basic …", "the proxy must let Slipway in")
	if strings.Contains(problem, "mistyped") {
		t.Errorf("the password is in %q", problem)
	}
	testkit.Must(w.clusters.ReplaceCredentials(w.ctx(), admin, id, nil, through(proxy.URL()).Access))
	requireEqual(t, "with a proxy of its own", w.checked(id).State, fleet.Stable)
}

func TestEachAccountHasItsOwnDefaultProxy(t *testing.T) {
	w := newFixture(t, func(w *fixture) {
		partner := aws.Account{Name: "partner", RoleARN: "arn:aws:iam::222222222222:role/slipway"}
		w.options.Cloud = aws.NewAt(w.aws.URL, aws.Config{Regions: []string{"eu-west-1"}, Accounts: []aws.Account{partner}, EKSRate: 1e6})
	})
	proxy := w.sandbox.AddProxy()
	proxy.Hide(w.aws.Region("222222222222", "eu-west-1").AddEKSCluster(awssim.EKSSpec{Name: "theirs"}))
	w.setDefaultProxy("partner", proxy.URL())
	theirs := testkit.Must(w.clusters.Import(w.ctx(), admin, clusters.Import{Name: "theirs", Access: fleet.Access{CloudName: "theirs"}}))
	requireEqual(t, "the partner's proxy", theirs.Report.Proxy.String(), "http://"+proxy.Address)
	requireEqual(t, "the default account's proxy", testkit.Must(w.addEKS(small).tryImport()).Report.Proxy, "")
}

func TestAProxyURLGoesOnlyWithAnEKSName(t *testing.T) {
	w := newFixture(t)
	in := clusters.Import{Name: "lab", Kubeconfig: w.sandbox.AddStandalone("lab", oldVersion, 1).Kubeconfig(), Access: fleet.Access{Proxy: "http://127.0.0.1:1"}}
	_, err := w.clusters.Import(w.ctx(), admin, in)
	requireError(t, err, fault.Invalid, "only to an import by the cluster's name", "proxy-url")
}
