package addons

import (
	"strings"
	"testing"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

func TestAnImageNamesItsAddonAndVersionWhereverItIsMirrored(t *testing.T) {
	catalog, digest := testkit.Must(Load(nil)), "@sha256:"+strings.Repeat("ab", 32)
	for image, want := range map[string]string{
		"quay.io/jetstack/cert-manager-controller:v1.12.3":                         "cert-manager 1.12.3",
		"cert-manager-controller:1.12":                                             "cert-manager 1.12",
		"Mirror.Example.com:5000/quay.io/jetstack/cert-manager-controller:v1.12.3": "cert-manager 1.12.3",
		"localhost/quay-io-jetstack-cert-manager-controller:v1.12.3":               "cert-manager 1.12.3",
		"[fd00::1]:5000/jetstack/cert-manager-controller:v1.12.3":                  "cert-manager 1.12.3",
		"registry.k8s.io/ingress-nginx/controller:v1.15.1" + digest:                "ingress-nginx 1.15.1",
		"mirror:5000/ingress-nginx-controller:v1.15.1":                             "ingress-nginx 1.15.1",
		"rancher/nginx-ingress-controller:v1.12.4-hardened7":                       "ingress-nginx 1.12.4",
		"rancher/nginx-ingress-controller:nginx-1.0.2-hardened4":                   "ingress-nginx 1.0.2",
		"docker.io/istio/pilot:1.30.2-distroless":                                  "istio 1.30.2",
		"registry.istio.io/release/pilot:1.31.0-rc.0":                              "istio 1.31.0",
		"rancher/mirrored-istio-pilot:1.18.2":                                      "istio 1.18.2",
		"public.ecr.aws/karpenter/controller:1.6.3" + digest:                       "karpenter 1.6.3",
		"registry.k8s.io/autoscaling/cluster-autoscaler:v1.33.0":                   "cluster-autoscaler 1.33.0",
		"quay.io/cilium/cilium:v1.18.2":                                            "cilium 1.18.2",
		"public.ecr.aws/isovalent/cilium:v1.15.16-eksa.1":                          "cilium 1.15.16",
		"rancher/mirrored-calico-node:v3.30.2":                                     "calico 3.30.2",
		"bitnami/argo-cd:2.9.0-debian-11-r5":                                       "argo-cd 2.9.0",
		"ghcr.io/fluxcd/kustomize-controller:v1.4.3":                               "flux 2.4",
		"registry.k8s.io/external-dns/external-dns:v0.19.0":                        "external-dns 0.19.0",
		"ghcr.io/kedacore/keda:2.17.2":                                             "keda 2.17.2",
		"reg.kyverno.io/kyverno/kyverno:v1.15.2":                                   "kyverno 1.15.2",
		"rancher/hardened-k8s-metrics-server:v0.8.1-build20260513":                 "metrics-server 0.8.1",
		"1.dkr.ecr.eu-west-1.amazonaws.com/eks/metrics-server:v0.7.2-eksbuild.1":   "metrics-server 0.7.2",
		"public.ecr.aws/eks/aws-load-balancer-controller:v2.14.1":                  "aws-load-balancer-controller 2.14.1",

		"mcr.microsoft.com/oss/kubernetes/ingress/nginx-ingress-controller:v1.11.2": "ingress-nginx 1.11.2",
		"cgr.dev/acme/cert-manager-controller-fips:1.12.3":                          "cert-manager 1.12.3", "cgr.dev/acme/karpenter:1.0.8": "karpenter 1.0.8",

		// The add-on is known, and its version is not.
		"istio/pilot": "istio ", "istio/pilot:latest": "istio ", "mirror:5000/istio/pilot" + digest: "istio ",
		"istio/pilot:4f2a9c1": "istio ", "istio/pilot:1234567": "istio ", "istio/pilot:20260513": "istio ", "istio/pilot:2026.05.13": "istio ",
		"istio/pilot:1": "istio ", "istio/pilot:1.2.3.4": "istio ", "istio/pilot:1.99999": "istio ", "fluxcd/kustomize-controller:v0.35.1": "flux ",

		// These only look like one.
		"rancher/hardened-cluster-autoscaler:v1.10.2": "", "rancher/mirrored-calico-node-driver-registrar:v3.30.2": "",
		"calico/node-driver-registrar:v3.30.2": "", "nginx/nginx-ingress:5.1.0": "", "quay.io/jetstack/cert-manager-webhook:v1.12.3": "",
		"acme/pilot:1.18.0": "", "acme/pre-release-pilot:1.18.0": "", "acme/restart-calico-node:3.24.0": "", "acme/studio-istio-pilot:1.18.0": "",
		"acme/controller:1.0.0": "", "node:22.1.0": "", "quay.io/cilium/operator:v1.18.2": "", "ghcr.io/kedacore/keda-metrics-apiserver:2.17.2": "",
		"keda.example.com/shop:2.17.2": "", "": "",
	} {
		got, parsed := "", parseReference(image)
		if a, found := identify(catalog, parsed, "controller"); found {
			got = a.Name + " " + versionOf(a, parsed.tag)
		}
		if got != want {
			t.Errorf("%s is %q, want %q", image, got, want)
		}
	}
}

func TestAVagueLastElementCountsInAWorkloadThatIsNamedAfterTheAddon(t *testing.T) {
	catalog := testkit.Must(Load(nil))
	for _, c := range []struct{ image, workload, want string }{
		{"registry.corp/mesh/pilot:1.18.2", "istiod-1-18", "istio"},
		{"registry.corp/controller:v1.11.2", "edge-ingress-nginx-controller", "ingress-nginx"},
		{"registry.corp/node:v3.30.2", "calico-node", "calico"},
		{"registry.corp/pilot:1.18.2", "autopilot", ""},
		{"registry.corp/proxyv2:1.18.2", "istio-ingressgateway", ""},
	} {
		a, _ := identify(catalog, parseReference(c.image), c.workload)
		testkit.WantEqual(t, a.Name, c.want)
	}
}

func TestADateIsAVersionOnlyOfAnAddonThatListsIt(t *testing.T) {
	a := testkit.Must(Load(entries(`[{name: own, images: [own], releases: [{version: 2026.05, supported: 1.33+}]}]`))).Find("own")
	testkit.WantEqual(t, []string{versionOf(a, "2026.05.13"), versionOf(a, "2026.06.01")}, []string{"2026.5.13", ""})
}

func TestOnlyADistributionsOwnBuildMovesWithTheCluster(t *testing.T) {
	onEKS := fleet.Cluster{Hosted: fleet.HostedCluster{Kind: "eks", Name: "prod"}}
	testkit.WantEqual(t, movedBy("metrics-server", parseReference("eks/metrics-server:v0.7.2-eksbuild.1"), onEKS), "the plan for Amazon EKS")
	for _, c := range []struct{ addon, image, cluster, want string }{
		{"metrics-server", "eks/metrics-server:v0.7.2-eksbuild.1", "v1.33.5-eks-113cf36", ""}, // only imported, so no plan moves it
		{"metrics-server", "metrics-server/metrics-server:v0.7.2", "v1.33.5-eks-113cf36", ""},
		{"cilium", "isovalent/cilium:v1.15.16-eksa.1", "v1.33.5-eks-1-33-9", "EKS Anywhere"},
		{"ingress-nginx", "rancher/nginx-ingress-controller:v1.12.4-hardened7", "v1.32.9+rke2r1", "RKE2"},
		{"ingress-nginx", "rancher/nginx-ingress-controller:v1.12.4-hardened7", "v1.32.9", ""},
		{"ingress-nginx", "ingress-nginx/controller:v1.12.4", "v1.32.9+rke2r1", ""},
		{"istio", "rancher/mirrored-istio-pilot:1.18.2", "v1.32.9+rke2r1", ""},
		{"metrics-server", "rancher/mirrored-metrics-server:v0.7.2", "v1.32.9+k3s1", "k3s"},
		{"cilium", "rancher/mirrored-cilium-cilium:v1.17.6", "v1.32.9+k3s1", ""},
	} {
		if got := movedBy(c.addon, parseReference(c.image), fleet.Cluster{Version: c.cluster}); got != c.want {
			t.Errorf("%s on %s is moved by %q, want %q", c.image, c.cluster, got, c.want)
		}
	}
}
