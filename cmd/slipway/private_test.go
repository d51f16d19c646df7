package main

import (
	"regexp"
	"strings"
	"testing"

	"slipway/handlers/api"
	"slipway/internal/config"
	"slipway/internal/fleet"
	awssim "slipway/internal/sandbox/aws"
)

func TestTheConfigGivesEachAccountAProxy(t *testing.T) {
	t.Parallel()
	check := slipway("config", "check", "--config", configFile(t, `
aws:
  proxyUrl: " Proxy.internal:3128/"
  accounts:
  - {name: China, roleArn: "arn:aws-cn:iam::222222222222:role/slipway", regions: [cn-north-1, cn-northwest-1], proxyUrlFromEnv: CHINA}
  - {name: gov, roleArn: "arn:aws-us-gov:iam::333333333333:role/slipway", regions: [us-gov-west-1], proxyUrl: none}`))
	check.fails(t, "aws.accounts[0].proxyUrlFromEnv: the environment variable CHINA is not set")
	check.env = map[string]string{"CHINA": "socks5://ada:hush@10.0.0.1:1080"}
	got := check.succeeds(t)
	if !strings.Contains(got, " china (socks5://10.0.0.1:1080), default (http://proxy.internal:3128)\n") || strings.Contains(got, "hush") {
		t.Errorf("it understood:\n%s", got)
	}
	for text, cause := range map[string]string{
		`aws: {proxyUrl: "ftp://ada:hush@proxy"}`:    "aws.proxyUrl: the proxy URL must start with http://, https:// or socks5://",
		`aws: {proxyUrl: "proxy:3128:ada:hush"}`:     "such as proxy.internal:3128",
		`aws: {proxyUrl: proxy, proxyUrlFromEnv: A}`: "exactly one",
	} {
		if _, err := config.Read(configFile(t, text), exampleVariable); err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v, want %q", text, err, cause)
		}
	}
}

func TestTheClientConfirmsAnAddressAndNamesAProxy(t *testing.T) {
	t.Parallel()
	o := newTour(t, "")
	proxy, region := o.simulation.AddProxy(), o.simulation.AWS().Region(awssim.DefaultAccountID, "eu-west-1")
	o.open() // the demo's scene is set without the proxy
	o.close()
	o.config = configFile(t, "aws: {accounts: [{name: partner, roleArn: 'arn:aws:iam::222222222222:role/slipway', proxyUrl: '"+proxy.URL()+"'}]}")
	o.open()
	admin := remoteAt(o.address, o.token)

	kops := o.simulation.AddStandalone("kops", "v1.33.5", 1)
	confirmed := func(words, role string) api.Cluster {
		region.PutSecret("kops", string(o.simulation.AWS().EKSKubeconfig(kops, "kops.k8s.local", "eu-west-1", role)))
		refusal := admin.do(words).start(t).exits(1, "did not send its EKS token for kops.k8s.local")
		return decoded[api.Cluster](t, admin.do(words, "--confirm", regexp.MustCompile(`[0-9a-f]{32}`).FindString(refusal)))
	}
	imported := confirmed("cluster import kops --secret-name kops", "")
	if again := confirmed("cluster credentials kops --secret-name kops", "arn:aws:iam::222222222222:role/admin"); again.ID != imported.ID || again.State != string(fleet.Stable) {
		t.Errorf("it is now %+v", again)
	}

	proxy.Hide(region.AddEKSCluster(awssim.EKSSpec{Name: "private"}))
	proxy.Hide(o.simulation.AWS().Region("222222222222", "eu-west-1").AddEKSCluster(awssim.EKSSpec{Name: "theirs"}))
	for _, words := range []string{
		"cluster import private --dry-run --eks-name private --proxy-url " + proxy.URL(),
		"cluster import private --eks-name private --proxy-url " + proxy.URL(),
		"cluster credentials private --eks-name private --proxy-url " + proxy.URL(),
		"cluster import theirs --eks-name theirs",
	} {
		wantTexts(t, admin.do(words).succeeds(t), "http://"+proxy.Address)
	}
	admin.do("cluster import lab --proxy-url", proxy.URL()).start(t).exits(1, "only with --eks-name")
}
