package kube

import (
	"errors"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

// No client is made here, so none of these hosts is dialled.
func TestARegionThatIsNotNamedComesFromAnEKSEndpoint(t *testing.T) {
	for _, c := range []struct{ server, flags, want string }{
		{"https://0A1B.gr7.eu-west-1.eks.amazonaws.com", "", "eu-west-1"},
		{"0A1B.gr7.US-GOV-WEST-1.eks.amazonaws.com:443/", "", "us-gov-west-1"},
		{"https://0a1b.yl4.cn-north-1.eks.amazonaws.com.cn", "", "cn-north-1"},
		{"https://0a1b.yl4.cn-northwest-1.api.amazonwebservices.com.cn", " --role arn:aws-cn:iam::222222222222:role/eks", "cn-northwest-1"},
		{"https://0a1b.gr7.us-gov-east-1.api.aws", " --role-arn arn:aws-us-gov:iam::222222222222:role/eks", "us-gov-east-1"},
		{"https://0a1b.gr7.eu-west-1.api.aws", "", "eu-west-1"},
		{"https://0a1b.gr7.eu-west-1.eks.amazonaws.com", " --region us-east-2", "us-east-2"},
		{"https://0a1b.gr7.eu-west-1.eks.amazonaws.com.invalid", "", ""},
		{"https://proxy.invalid/0a1b.eu-west-1.eks.amazonaws.com", "", ""},
	} {
		t.Run(c.server, func(t *testing.T) {
			wantEqual(t, loginOf(t, kubeconfigWith("server: '"+c.server+"'", running(getToken+c.flags))).Region, c.want)
		})
	}
}

func TestAnExecEntryIsStoredInOneForm(t *testing.T) {
	want := reduced(t, kubeconfigWith(someServer, running(getToken+" --region eu-west-1")), "")
	other := running("/opt/aws-iam-authenticator token --cache -i prod", "AWS_REGION=eu-west-1", "PATH=/opt")
	wantEqual(t, reduced(t, kubeconfigWith(someServer, other), ""), want)
}

func TestOnlySigningInGivesAClientAndNoProgramIsRun(t *testing.T) {
	dir := t.TempDir()
	ran := filepath.Join(dir, "ran")
	testkit.Check(os.WriteFile(filepath.Join(dir, "aws"), []byte("#!/bin/sh\n: > '"+ran+"'\n"), 0o700))
	t.Setenv("PATH", dir)
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if got := r.Header.Get("Authorization"); got != "Bearer k8s-aws-v1.prod" {
			t.Errorf("the server got a request with %q", got)
		}
		reply(w, http.StatusOK, smallCluster[r.URL.Path])
	})
	stored := fleet.Kubeconfig(reduced(t, kubeconfigWith(trusting(server), running(getToken)), ""))

	_, _, err := Inspector{}.Inspect(t.Context(), stored)
	wantError(t, err, fault.Invalid, "only to a cluster that an admin imported")

	signedIn, err := Inspector{}.SignIn(stored, func(login fleet.EKSLogin) (string, error) { return "k8s-aws-v1." + login.Cluster, nil })
	must(t, err)
	report, _, err := Inspector{}.Inspect(t.Context(), signedIn)
	must(t, err)
	wantEqual(t, report.Identity, "1234")

	if _, err := os.Stat(ran); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the program ran: %v", err)
	}
}

func TestAFailureToMintMattersOnlyWithAnExecEntry(t *testing.T) {
	denied := func(fleet.EKSLogin) (string, error) {
		return "", fault.Errorf(fault.Refused, "sts:AssumeRole was denied")
	}
	_, err := Inspector{}.SignIn(kubeconfigWith(someServer, running(getToken)), denied)
	wantError(t, err, fault.Refused, "sts:AssumeRole")

	plain := kubeconfigWith(someServer, someToken)
	same, err := Inspector{}.SignIn(plain, denied)
	must(t, err)
	wantEqual(t, string(same), string(plain))
}
