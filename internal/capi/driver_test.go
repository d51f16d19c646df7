package capi

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/sandbox/apiserver"
	capisim "slipway/internal/sandbox/capi"
)

const (
	newImage = "ubuntu-" + newVersion

	patchControlPlane = "patch kubeadmcontrolplanes"
	patchWorkers      = "patch machinedeployments"
	createTemplate    = "create vspheremachinetemplates"
)

func (s *simulation) expectUpgraded(want int) {
	s.t.Helper()
	_, nodes, err := kube.Inspector{}.Inspect(s.t.Context(), fleet.Target{Kubeconfig: s.prod.Kubeconfig()})
	check(s.t, err)
	if len(nodes) != want || slices.ContainsFunc(nodes, func(n fleet.Node) bool { return n.Version != newVersion || !n.Ready }) {
		s.t.Errorf("got %+v, want %d Nodes ready at %s", nodes, want, newVersion)
	}
	if s.prod.WorkersStartedEarly() {
		s.t.Error("the workers started before the control plane was done")
	}
}

func TestAnUpgradeEndsWithEveryNodeAtTheNewVersion(t *testing.T) {
	inBothVersions(t, func(t *testing.T, apiVersion string) {
		s := simulate(t, apiVersion)
		s.run(s.plan("").Steps...)
		s.expectWrites(patchControlPlane, patchWorkers)
		s.expectUpgraded(6)
	})
}

func TestANewImageTakesOneCopyAndOnePatchPerGroup(t *testing.T) {
	inBothVersions(t, func(t *testing.T, apiVersion string) {
		s := simulate(t, apiVersion, small, pinned)
		s.run(s.plan(newImage).Steps...)
		s.expectWrites(createTemplate, patchControlPlane, createTemplate, patchWorkers)
		s.expectUpgraded(2)
	})
}

func TestAnImageWithTheOldKubeletNeverReleasesTheWorkers(t *testing.T) {
	inBothVersions(t, func(t *testing.T, apiVersion string) {
		s := simulate(t, apiVersion, small, pinned)
		steps := s.plan("debian-" + oldVersion).Steps
		s.run(steps[0])
		check(t, s.apply(steps[1]))
		s.await(steps[1], fleet.Waiting, "runs kubelet v1.33.5 instead of v1.34.1")
		for _, workers := range steps[3:5] {
			expect(t, s.observe(workers), fleet.Waiting, "Waiting for the control plane")
		}
	})
}

func TestPlanAndObserveOnlyRead(t *testing.T) {
	inBothVersions(t, func(t *testing.T, apiVersion string) {
		s := simulate(t, apiVersion, small, pinned)
		s.intercept(func(r *http.Request) int {
			if r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") {
				t.Errorf("sent %s %s", r.Method, r.URL)
			}
			return 0
		})
		for _, step := range s.plan(newImage).Steps {
			s.observe(step)
		}
		s.expectWrites()
	})
}

func TestOwnersAreReadBeforeWhatTheyOwnAndNeverFromACache(t *testing.T) {
	t.Parallel()
	s := simulate(t, "v1beta2", small)
	step := s.plan("").Steps[0]
	read := make(chan string, 100)
	s.intercept(func(r *http.Request) int {
		if r.URL.Query().Has("resourceVersion") {
			t.Errorf("%s may be answered from a cache", r.URL)
		}
		read <- path.Base(strings.TrimSuffix(r.URL.Path, "/prod"))
		return 0
	})
	s.observe(step)

	var got []string
	for len(read) > 0 {
		if resource := <-read; resource == "clusters" || strings.Contains(resource, "machine") || strings.Contains(resource, "controlplanes") {
			got = append(got, resource)
		}
	}
	for _, level := range [][]string{{"clusters", "kubeadmcontrolplanes"}, {"kubeadmcontrolplanes", "machinedeployments", "machinepools"}, {"machines", "machinesets"}} {
		if len(got) < len(level) || !slices.Equal(slices.Sorted(slices.Values(got[:len(level)])), level) {
			t.Fatalf("read %q, want %q next", got, level)
		}
		got = got[len(level):]
	}
}

func TestAFailureOfAnyOneRequestIsAnOutageAndNoVerdict(t *testing.T) {
	t.Parallel()
	s := simulate(t, "v1beta2", small, pinned)
	calls := []func() error{func() error {
		_, err := Driver{}.Plan(t.Context(), s.target, fleet.Request{Version: version(t, newVersion), Images: fleet.Images{Default: newImage}})
		return err
	}}
	steps := s.plan(newImage).Steps
	for _, step := range steps {
		calls = append(calls, func() error {
			_, err := Driver{}.Observe(t.Context(), s.target, step)
			return err
		})
	}
	calls = append(calls, func() error { return s.apply(steps[0]) }, func() error { return s.apply(steps[1]) })
	var countdown atomic.Int64
	s.intercept(func(*http.Request) int {
		if countdown.Add(-1) == 0 {
			return http.StatusServiceUnavailable
		}
		return 0
	})
	for i, call := range calls {
		for nth := int64(1); ; nth++ {
			countdown.Store(nth)
			err := call()
			if countdown.Load() > 0 {
				check(t, err)
				break
			}
			if fault.CodeOf(err) != fault.Unavailable {
				t.Errorf("call %d with request %d failing: got %v, want it unavailable", i, nth, err)
			}
		}
	}
}

func TestAnOutageIsUnavailable(t *testing.T) {
	t.Parallel()
	s := simulate(t, "v1beta2", small)
	steps := s.plan("").Steps

	s.prod.SetFault(apiserver.Down)
	for _, step := range []fleet.Step{steps[1], steps[3]} {
		_, err := Driver{}.Observe(t.Context(), s.target, step)
		expectError(t, err, fault.Unavailable, "503")
	}
	s.mgmt.SetFault(apiserver.Down)
	expectError(t, s.apply(steps[0]), fault.Unavailable, "503")
	expectError(t, Driver{}.Watch(t.Context(), s.target, steps[0], func() {}), fault.Unavailable, "503")

	s.mgmt.SetFault(apiserver.Hang)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := Driver{}.Observe(ctx, s.target, steps[0])
	expectError(t, err, fault.Unavailable, "did not answer in time")
	s.expectWrites()
}

func TestThrottlingOnlyDelaysAWrite(t *testing.T) {
	t.Parallel()
	s := simulate(t, "v1beta2", small, pinned)
	step := s.plan(newImage).Steps[0]
	s.mgmt.SetFault(apiserver.Throttle)
	check(t, s.apply(step))
	s.expectWrites(createTemplate)
}

func TestWatchDoesNotBeginWithoutTheControlPlane(t *testing.T) {
	t.Parallel()
	s := simulate(t, "v1beta2", small)
	s.intercept(func(r *http.Request) int {
		if path.Dir(r.URL.Path) == "/apis/"+controlPlaneGroup {
			return http.StatusServiceUnavailable
		}
		return 0
	})
	expectError(t, Driver{}.Watch(t.Context(), s.target, fleet.Step{}, func() {}), fault.Unavailable, "503")
}

func TestTheClustersOwnersAreReadFromBothVersions(t *testing.T) {
	inBothVersions(t, func(t *testing.T, apiVersion string) {
		for want, edit := range map[string]func(*capisim.ClusterSpec){
			"Cluster prod":                     func(c *capisim.ClusterSpec) { c.ClusterClass = true },
			"EtcdadmCluster prod-etcd":         func(c *capisim.ClusterSpec) { c.ManagedEtcd = true },
			"Flux KubeadmControlPlane prod-cp": func(c *capisim.ClusterSpec) { c.Flux = true },
		} {
			first := simulate(t, apiVersion, small, edit).plan("").Steps[0]
			if got := strings.TrimSpace(string(first.Tool) + " " + first.Object.String()); got != want {
				t.Errorf("the plan begins with %s, want %s", got, want)
			}
		}
	})
}

func TestAPlanNamesAMissingTemplate(t *testing.T) {
	t.Parallel()
	s := simulate(t, "v1beta2", small)
	s.remove("awsmachinetemplates", "prod-md")
	_, err := Driver{}.Plan(t.Context(), s.target, fleet.Request{Version: version(t, newVersion)})
	expectError(t, err, fault.Conflict, "prod-md makes its machines from AWSMachineTemplate prod-md, which does not exist")
}

func TestEveryStepHasDriftedOnceTheClusterIsGone(t *testing.T) {
	t.Parallel()
	s := simulate(t, "v1beta2", small, pinned)
	steps := s.plan(newImage).Steps
	s.prod.Freeze(true)

	s.recreate("clusters", "prod")
	for _, step := range steps {
		expect(t, s.observe(step), fleet.Drifted, "Cluster default/prod was deleted and created again")
	}
	s.remove("clusters", "prod")
	for _, step := range steps {
		expect(t, s.observe(step), fleet.Drifted, "Cluster default/prod no longer exists")
	}
}

func TestABrokenCNIHoldsUpItsOwnStepAndTheLast(t *testing.T) {
	t.Parallel()
	s := simulate(t, "v1beta2", small)
	steps := s.plan("").Steps
	s.run(steps...)

	s.prod.BreakCNI(true)
	s.await(steps[1], fleet.Waiting, "CNI pod kube-system/cilium-")
	s.await(steps[3], fleet.Waiting, "CNI pod kube-system/cilium-")

	s.prod.Freeze(true)
	s.patch("machinedeployments", "prod-md", `{"spec": {"template": {"spec": {"version": "v1.34.0"}}}}`)
	expect(t, s.observe(steps[3]), fleet.Drifted, "prod-md is at v1.34.0")
}

func TestAnUnknownCNIIsSkippedAndHoldsNothingUp(t *testing.T) {
	t.Parallel()
	s := simulate(t, "v1beta2", small, func(c *capisim.ClusterSpec) { c.CNI = "" })
	steps := s.plan("").Steps
	s.run(steps[0], steps[2], steps[3])
	expect(t, s.observe(steps[1]), fleet.Skipped, "not checked")
}

func TestAWorkloadKubeconfigThatNamesAProgramOrAFileIsRefused(t *testing.T) {
	t.Parallel()
	s := simulate(t, "v1beta2", small)
	cni, mark := s.plan("").Steps[1], filepath.Join(t.TempDir(), "ran")
	token := filepath.Join(t.TempDir(), "token")
	check(t, os.WriteFile(token, []byte("secret"), 0o600))
	config, err := clientcmd.RESTConfigFromKubeConfig(s.prod.Kubeconfig())
	check(t, err)

	for text, user := range map[string]string{
		"exec plugin":   fmt.Sprintf("{exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: touch, args: [%q]}}", mark),
		"tokenFile":     fmt.Sprintf("{tokenFile: %q}", token),
		"client-key":    fmt.Sprintf("{client-key: %q}", token),
		"auth-provider": "{auth-provider: {name: oidc}}",
	} {
		s.setSecret(kubeconfigWith(config.Host, user))
		_, observeErr := Driver{}.Observe(t.Context(), s.target, cni)
		_, kubeconfigErr := Discoverer{}.Kubeconfig(t.Context(), s.target)
		for _, err := range []error{observeErr, kubeconfigErr, Driver{}.Watch(t.Context(), s.target, cni, func() {})} {
			expectError(t, err, fault.Refused, "cannot use Secret default/prod-kubeconfig")
			expectError(t, err, fault.Refused, text)
		}
	}
	if _, err := os.Stat(mark); err == nil {
		t.Error("the exec plugin was run")
	}
}
