package sandbox

import "fmt"

// FleetEKS is an EKS cluster for the demo to import by name.
type FleetEKS struct {
	Name, AccountID, Region string
	Cluster                 *EKSCluster
}

// eksPart describes one of the demo's EKS clusters. Its name is made of its tags.
type eksPart struct {
	at     place
	spec   EKSSpec
	affect func(*Fleet, *EKSCluster)
}

// eksParts has first those that a small fleet shows.
var eksParts = []eksPart{
	{at: homeEU, spec: EKSSpec{Name: "api-prod-eu"}},
	{at: homeUS, spec: EKSSpec{Name: "api-prod-us"}},
	{at: homeEU, spec: EKSSpec{Name: "api-staging-eu"}},
	{at: partnerEU, spec: EKSSpec{Name: "portal-prod-eu"}},
	{at: homeUS, affect: neglectEKS, spec: EKSSpec{
		Name: "warehouse-prod-us", Version: "1.31",
		Groups: []EKSGroup{{Name: "general", Nodes: 3, AMIType: "AL2_x86_64"}, {Name: "memory", Nodes: 2}},
	}},
	{at: homeUS, affect: func(_ *Fleet, c *EKSCluster) { c.AddTemplateVersion("hardened", "1.33") }, spec: EKSSpec{
		Name: "inference-prod-us", Version: "1.32", Nodes: map[NodeKind]int{Karpenter: 3, Fargate: 2}, Alias: "al2023@v20250610",
		Groups: []EKSGroup{{Name: "general", Nodes: 2}, {Name: "hardened", Nodes: 2, AMIType: amiCustom}},
		Addons: []EKSAddon{{Name: addonCNI}, {Name: addonDNS}, {Name: addonProxy}, {Name: addonEBS}},
	}},
	{at: homeEU, spec: EKSSpec{Name: "orders-prod-eu"}, affect: func(f *Fleet, c *EKSCluster) { f.EKSBlocked = c }},
}

// eksToImport are left for the visitor to find.
var eksToImport = []eksPart{
	{at: homeEU, spec: EKSSpec{Name: "mobile-dev-eu"}},
	{at: homeUS, spec: EKSSpec{Name: "mobile-staging-us", Version: "1.34"}},
	{at: partnerEU, spec: EKSSpec{Name: "portal-dev-eu"}},
}

func neglectEKS(_ *Fleet, c *EKSCluster) {
	c.SetInsights(
		EKSInsight{Name: "Deprecated APIs removed in Kubernetes v1.32", Status: "ERROR", Reason: "Deprecated API usage detected within last 30 days and your cluster is on Kubernetes v1.31."},
		EKSInsight{Name: "Amazon Linux 2 compatibility", Status: "WARNING", Reason: "Amazon Linux 2 nodes detected. EKS publishes no AL2 AMIs after Kubernetes 1.32."},
	)
}

// populateEKS adds the first n parts to the fleet, and the clusters that are not in it.
func (s *Sandbox) populateEKS(fleet *Fleet, n int) {
	blocks := 200
	add := func(part eksPart) *EKSCluster {
		blocks++
		region := s.aws.Region(part.at.accountID, part.at.region)
		part.spec.Tags = labelsOf(part.spec.Name)
		part.spec.VPC = region.AddVPC(VPCSpec{Name: part.spec.Name, CIDR: fmt.Sprintf("10.%d.0.0/16", blocks), Tags: map[string]string{}})
		c := region.AddEKSCluster(part.spec)
		if part.affect != nil {
			part.affect(fleet, c)
		}
		return c
	}
	for _, part := range eksParts[:n] {
		fleet.EKS = append(fleet.EKS, FleetEKS{part.spec.Name, part.at.accountID, part.at.region, add(part)})
	}
	for _, part := range eksToImport {
		add(part)
	}
}
