package fleet

import (
	"maps"
	"slices"
	"strings"
)

// toolDomains are the prefixes, with their subdomains, under which tools keep labels for themselves.
var toolDomains = []string{
	"x-k8s.io", "k8s.io", "app.kubernetes.io", "fluxcd.io", "argoproj.io", "helm.sh", "cattle.io",
	"eks.amazonaws.com", "eksctl.io", "karpenter.sh", "crossplane.io", "kapp.k14s.io",
}

// TeamLabels returns the cluster's labels without those that tools set for their own use. Selectors still see them all.
func (c Cluster) TeamLabels() map[string]string {
	labels := maps.Clone(c.Labels)
	maps.DeleteFunc(labels, isToolLabel)
	return labels
}

func isToolLabel(key, value string) bool {
	prefix, _, _ := strings.Cut(key, "/")
	within := func(domain string) bool { return strings.HasSuffix("."+prefix, "."+domain) }
	return slices.ContainsFunc(toolDomains, within) ||
		strings.HasPrefix(key, "kubernetes.io/cluster/") || strings.HasPrefix(key, "crossplane-") ||
		OwnerByTags(map[string]string{key: value}).Tool != ""
}
