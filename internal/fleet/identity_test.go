package fleet

import (
	"testing"
	"time"
)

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
