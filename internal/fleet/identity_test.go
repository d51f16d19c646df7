package fleet

import (
	"testing"
	"time"
)

func TestAClusterOnEKSKeepsItsDriverWhileAClusterObjectComesAndGoes(t *testing.T) {
	now, server := time.Unix(1, 0), Fingerprint{Authority: "ca"}
	c := Cluster{Kind: AmazonEKS, EKS: EKSCluster{Name: "prod"}, Report: Report{Version: "v1.33.5-eks-1", Fingerprint: server}}
	c.Discovery.Copies = []Copy{{ManagementID: "m", Source: Source{UID: "a", Refusal: "its control plane is an AWSManagedControlPlane"}, Fingerprint: server}}
	next, due := c.Successor()
	if !due {
		t.Fatal("the object is not followed")
	}
	c.Adopt(next, System, now)
	if !c.Discovered() || !c.Imported() || c.Kind != AmazonEKS || c.UpgradedByClusterAPI() || c.WhyNotUpgradable() != "" {
		t.Errorf("with the object, got %+v", c)
	}
	c.Orphan("it is gone", now)
	if c.Discovered() || c.Missing() || c.Kind != AmazonEKS || c.Version != "v1.33.5-eks-1" {
		t.Errorf("without it, got %+v", c)
	}
}

func TestOfSeveralCopiesTheOneWithTheSameKubeconfigSucceeds(t *testing.T) {
	own := Fingerprint{Authority: "ca", Credentials: "admin"}
	c := Cluster{ManagementID: "east", Discovery: Discovery{Fingerprint: own, Copies: []Copy{
		{ManagementID: "the token alone", Fingerprint: Fingerprint{Credentials: "admin"}},
		{ManagementID: "the CA alone", Fingerprint: Fingerprint{Authority: "ca", Credentials: "tenant"}},
		{ManagementID: "both", Fingerprint: own},
	}}}
	if next, due := c.Successor(); due {
		t.Errorf("%s takes over from an object that works", next.ManagementID)
	}
	c.Orphan("it is gone", time.Unix(1, 0))
	for _, want := range []string{"both", "the CA alone", ""} {
		next, _ := c.Successor()
		if next.ManagementID != want {
			t.Errorf("got %q, want %q", next.ManagementID, want)
		}
		c.DropCopiesIn(want)
	}
}
