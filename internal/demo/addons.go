package demo

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"hash/crc32"
	"maps"
	"strings"
	"time"

	"slipway/internal/addons"
	"slipway/internal/sandbox/k8s"
	kubesim "slipway/internal/sandbox/kube"
)

// ownAddons is what the team's config says about its own operator.
func ownAddons(now time.Time) []addons.Entry {
	return []addons.Entry{{
		Name: "tenant-operator", Images: []string{"platform/tenant-operator"},
		Source: "The platform team's release notes", AsOf: now.AddDate(0, 0, -9).Format(time.DateOnly), NewestMinor: "1.35",
		Releases: []addons.Release{{Version: "2.4", Supported: "1.31-1.35"}, {Version: "2.3", Supported: "1.29-1.33"}},
	}}
}

const mirror = "registry.example.com:5000/"

// addonWorkloads says where each add-on's chart puts it.
var addonWorkloads = map[string]struct{ namespace, name, repository string }{
	"argo-cd":                      {"argocd", "argocd-server", "quay.io/argoproj/argocd"},
	"aws-load-balancer-controller": {"kube-system", "aws-load-balancer-controller", "public.ecr.aws/eks/aws-load-balancer-controller"},
	"cert-manager":                 {"cert-manager", "cert-manager", "quay.io/jetstack/cert-manager-controller"},
	"external-dns":                 {"external-dns", "external-dns", "registry.k8s.io/external-dns/external-dns"},
	"flux":                         {"flux-system", "kustomize-controller", "ghcr.io/fluxcd/kustomize-controller"},
	"ingress-nginx":                {"ingress-nginx", "ingress-nginx-controller", "registry.k8s.io/ingress-nginx/controller"},
	"istio":                        {"istio-system", "istiod", "docker.io/istio/pilot"},
	"keda":                         {"keda", "keda-operator", "ghcr.io/kedacore/keda"},
	"kyverno":                      {"kyverno", "kyverno-admission-controller", "reg.kyverno.io/kyverno/kyverno"},
	"metrics-server":               {"kube-system", "metrics-server", "registry.k8s.io/metrics-server/metrics-server"},
	"tenant-operator":              {"platform", "tenant-operator", mirror + "platform/tenant-operator"},
}

// tags maps an add-on to the tag of its image.
type tags map[string]string

// stacks are the sets of add-ons that the teams run. Every release supports 1.32 to 1.35, so none stops an upgrade.
var stacks = []tags{
	{"cert-manager": "v1.19.2", "metrics-server": "v0.8.0", "external-dns": "v0.19.0", "argo-cd": "v3.3.2"},
	{"cert-manager": "v1.19.4", "metrics-server": "v0.8.1", "istio": "1.29.1-distroless", "tenant-operator": "2.4.1"},
	{"cert-manager": "v1.19.4", "metrics-server": "v0.7.2", "ingress-nginx": "v1.15.1", "external-dns": "v0.20.0"},
	{"cert-manager": "v1.20.1", "metrics-server": "v0.8.1", "kyverno": "v1.17.1", "tenant-operator": "2.4.1"},
}

// backlog is the work that is left, by cluster. No scene upgrades a cluster that it blocks. Each of those has another
// obstacle too, so that a rollout of the fleet gets far, except chat-prod-us, which gives the smallest fleet a blocker.
var backlog = map[string]tags{
	"chat-prod-us":        {"cert-manager": "v1.17.2"},
	"chat-staging-eu":     {"cert-manager": "v1.17.4", "tenant-operator": "2.3.7"},
	"tools-eu-1":          {"cert-manager": "v1.17.2", "ingress-nginx": "v1.13.3"},
	"factory-dev-us":      {"cert-manager": "v1.17.2"},
	"identity-staging-us": {"istio": "1.26.3", "tenant-operator": "2.3.7"},
	"billing-staging-eu":  {"ingress-nginx": "v1.12.3"},
	"mgmt-us":             {"istio": "1.28.2"},
	"warehouse-prod-us":   {"kyverno": "v1.13.4"},
	"sensors-prod-eu":     {"istio": "1.28.2"},
	"media-prod-ap":       {"external-dns": "latest"},
	"batch-staging-ap":    {"keda": "2.17.2"},
	"search-prod-eu":      {"keda": "2.17.2"},
	"ledger-staging-us":   {"keda": "2.18.1"},
	"platform-prod-ap":    {"flux": "v1.7.3"},
}

// staleReleases are Helm releases whose manifests have an API that their cluster's next minor removes.
var staleReleases = map[string]k8s.HelmRelease{
	"reports-dev-ap":    trafficShaper,
	"warehouse-prod-us": trafficShaper,
	"chat-staging-eu": {
		Namespace: "policies", Name: "guardrails", Chart: "guardrails", ChartVersion: "1.6.0", Revision: 4,
		Manifest: k8s.HelmObject("admissionregistration.k8s.io/v1beta1", "ValidatingAdmissionPolicy", "require-owner"),
	},
}

var trafficShaper = k8s.HelmRelease{
	Namespace: "kube-system", Name: "traffic-shaper", Chart: "traffic-shaper", ChartVersion: "0.9.2", Revision: 11,
	Manifest: k8s.HelmObject("flowcontrol.apiserver.k8s.io/v1beta3", "FlowSchema", "batch-jobs"),
}

// pick returns a number below n that depends only on the name.
func pick(name string, n int) int { return int(crc32.ChecksumIEEE([]byte(name))>>8) % n }

// installAddons gives a cluster its stack, and its share of the backlog. The clusters in Europe pull from a mirror.
func installAddons(s *kubesim.Server, extra tags) {
	all := maps.Clone(stacks[pick(s.Name, len(stacks))])
	maps.Copy(all, extra)
	maps.Copy(all, backlog[s.Name])
	for addon, tag := range all {
		w := addonWorkloads[addon]
		image := w.repository + ":" + tag
		if strings.Contains(s.Name, "-eu") && !strings.HasPrefix(image, mirror) {
			image = mirror + image
		}
		if addon == "ingress-nginx" { // its chart pins a digest
			image += fmt.Sprintf("@sha256:%x", sha256.Sum256([]byte(tag)))
		}
		s.DeployImage(w.namespace, w.name, image, 2, 2)
	}
	if release, ok := staleReleases[s.Name]; ok {
		s.Recreate(release.Secret())
	}
}

// awsAddons is what the EKS clusters run beside their stacks.
var awsAddons = tags{"aws-load-balancer-controller": "v2.14.1"}

// ciliumAt returns a Cilium that is tested on a version of Kubernetes and on the next.
func ciliumAt(version string) string {
	older := map[string]string{"v1.31.13": "v1.18.6", "v1.32.9": "v1.18.6"}
	return "quay.io/cilium/cilium:" + cmp.Or(older[version], "v1.19.3")
}
