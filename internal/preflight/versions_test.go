package preflight

import (
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

func TestAKubeletMayBeThreeMinorsBehindAndNoneAhead(t *testing.T) {
	for version, want := range map[string]fleet.Outcome{
		"v1.34.9": fleet.Pass, "v1.31.0-eks-1-31-7": fleet.Pass, "v1.30.14": fleet.Blocker, "v1.35.0": fleet.Blocker, "": fleet.Unchecked,
	} {
		for _, target := range []string{"v1.34.1", "v1.34"} {
			if got := Skew(target, []Kubelets{{"new", "v1.33.5"}, {"other", version}}, nil); got.Outcome != want {
				t.Errorf("%q under %s: got %+v, want %s", version, target, got, want)
			}
		}
	}
}

func TestNodesThatCannotBeReadAreNoPassAndHideNoBlocker(t *testing.T) {
	denied := fault.Errorf(fault.Refused, "no")
	wantResults(t, []fleet.Result{Skew("v1.34.1", nil, denied)}, fleet.CauseSkew, "could-not-check: *")
	wantResults(t, []fleet.Result{Skew("v1.34.1", []Kubelets{{"a", "v1.29.0"}}, denied)}, fleet.CauseSkew, "blocker: *; a: at v1.29.0")
}

func TestAnImageBlocksOnlyIfItsNameContradictsTheTarget(t *testing.T) {
	for _, c := range []struct {
		image, target string
		want          fleet.Outcome
	}{
		{"ubuntu-2204-kube-v1.34.1", "v1.34.1", fleet.Pass},
		{"ubuntu-2204-kube-v1.33.5", "v1.34.1", fleet.Blocker},
		{"ubuntu-2204-kube-v1.34.0", "v1.34.1", fleet.Blocker},
		{"ubuntu-2204-kube-v1.34.0", "v1.34", fleet.Pass},
		{"bottlerocket-v1.31.0-kube-1-34", "v1.34.1", fleet.Pass},
		{"bottlerocket-v1.34.0-kube-1-33", "v1.34", fleet.Blocker},
		{"bottlerocket-vmware-k8s-1.33-x86_64-v1.34.0", "v1.34", fleet.Blocker},
		{"bottlerocket-v1.31.0", "v1.34", fleet.Unchecked},
		{"/dc/vm/Templates/bottlerocket-kube-v1.34.1-eks-1-34-9-amd64", "v1.34.1", fleet.Pass},
		{"kindest/node:v1.33.1", "v1.34.1", fleet.Blocker},
		{"capa-ami-ubuntu-24.04-v1.34.1-1759312345", "v1.34.1", fleet.Pass},
		{"rhel-9-kube-1_34", "v1.34.1", fleet.Pass},
		{"http://10.1.33.5:8080/ubuntu.gz", "v1.34", fleet.Unchecked},
		{"ubuntu-2025-01-28", "v1.34", fleet.Unchecked},
		{"ami-0abc", "v1.34.1", fleet.Unchecked},
		{"3f2a9bc0-7ae1-42fb-9c3d-0a1b2c3d4e5f", "v1.34.3", fleet.Unchecked},
		{"3F2A9BC1-34AB-4C0D-9C3D-0A1B2C3D4E5F", "v1.34.3", fleet.Unchecked},
		{"/subscriptions/3f2a9bc1-34ab-4c0d-9c3d-0a1b2c3d4e5f/images/kube-v1.33.5", "v1.34.3", fleet.Blocker},
	} {
		if got := Images(fleet.Plan{To: c.target, Images: []fleet.Image{{Of: "a", Name: c.image}}}); got.Outcome != c.want {
			t.Errorf("%s for %s: got %s, want %s", c.image, c.target, got.Outcome, c.want)
		}
	}
}
