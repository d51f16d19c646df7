package preflight

import (
	"slices"
	"testing"

	"sigs.k8s.io/yaml"

	"slipway/internal/fleet"
	"slipway/internal/lifecycle"
	"slipway/internal/testkit"
)

var (
	known        = testkit.Must(lifecycle.Load(lifecycle.File{}))
	controlPlane = fleet.Ref{Kind: "KubeadmControlPlane", Name: "cp", UID: "1"}
)

func minor(n int) fleet.Version { return fleet.Version{Major: 1, Minor: n, Patch: 5} }

// configWith returns a config at a minor, with one field named "args".
func configWith(from int, component fleet.Component, args string) Config {
	field := FlagField{Path: "args", Component: component, Gates: component == fleet.Kubeadm}
	testkit.Check(yaml.Unmarshal([]byte(args), &field.Args))
	return Config{Object: controlPlane, From: minor(from), Fields: []FlagField{field}}
}

func TestARemovedFlagIsDroppedOnlyWhereThatChangesNothing(t *testing.T) {
	const api, kubelet = fleet.APIServer, fleet.Kubelet
	for _, c := range []struct {
		name      string
		from      int
		component fleet.Component
		args      string
		drop      string // the plan's one change
		blocker   string
	}{
		{"in a list", 32, api, `[{name: v, value: "2"}, {name: cloud-provider, value: external}]`, "args[name=cloud-provider] external → (unset)", ""},
		{"in a map", 32, api, `{cloud-provider: external}`, `args["cloud-provider"] external → (unset)`, ""},
		{"as people type it", 32, api, `{cloud_provider: " external"}`, `args["cloud_provider"]  external → (unset)`, ""},
		{"with no value", 32, api, `[{name: cloud-config, value: ""}]`, `args[name=cloud-config] "" → (unset)`, ""},
		{"with another value", 32, api, `{cloud-provider: aws}`, "", "the flag --cloud-provider in args: v1.33 removes it"},
		{"twice", 32, api, `[{name: cloud-config, value: a}, {name: cloud-config, value: b}]`, "", "the flag --cloud-config*"},
		{"with a credential", 32, api, `{cloud-config: "https://u:secret@example.com"}`, "", "the flag --cloud-config in args: v1.33 removes it"},
		{"of another component", 32, kubelet, `{cloud-provider: external}`, "", ""},
		{"of a later minor", 31, api, `{cloud-provider: external}`, "", ""},
		{"that did something", 33, kubelet, `{register-schedulable: "false"}`, "", "the flag --register-schedulable*"},
		{"a gate among others", 32, kubelet, `[{name: feature-gates, value: "A=true, CPUManager=True,AppArmor=true,B=false"}]`,
			"args[name=feature-gates].value A=true, CPUManager=True,AppArmor=true,B=false → A=true,B=false", ""},
		{"the only gate", 32, fleet.Scheduler, `{feature-gates: "kube:AppArmor=true,"}`, `args["feature-gates"] kube:AppArmor=true, → (unset)`, ""},
		{"a gate that was not locked", 32, api, `{feature-gates: "AppArmor=true,VolumeCapacityPriority=true"}`, "", "the feature gate AppArmor*; *gate VolumeCapacityPriority*"},
		{"a gate that stays", 32, api, `{feature-gates: "CPUManagerPolicyOptions=true"}`, "", ""},
		{"a gate that gets locked", 33, kubelet, `{feature-gates: "NodeSwap=false"}`, "", "the feature gate NodeSwap in args: v1.34 refuses the value false"},
		{"kubeadm's gate", 32, fleet.Kubeadm, `{EtcdLearnerMode: true}`, `args["EtcdLearnerMode"] true → (unset)`, ""},
		{"kubeadm's gate with a successor", 36, fleet.Kubeadm, `{PublicKeysECDSA: true}`, "", "the feature gate PublicKeysECDSA*"},
		{"a shape that no schema has", 32, api, `text`, "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			config, to := configWith(c.from, c.component, c.args), minor(c.from+1)
			step := fleet.Step{Object: controlPlane, Changes: config.Drops(known, to)}
			if !slices.EqualFunc(step.Changes, slices.DeleteFunc([]string{c.drop}, func(s string) bool { return s == "" }), func(a fleet.Change, b string) bool { return a.String() == b }) {
				t.Errorf("it drops %q, want %q", step.Changes, c.drop)
			}
			results := Flags(known, fleet.Plan{To: to.String(), Steps: []fleet.Step{step}}, []Config{config}, nil)
			switch {
			case c.blocker != "":
				wantResults(t, results, fleet.CauseRemovedFlag, "blocker: *; KubeadmControlPlane cp has "+c.blocker)
			case c.drop != "":
				wantResults(t, results, fleet.CauseRemovedFlag, "pass: The plan drops *")
				step.Object.UID = "2"
				wantResults(t, Flags(known, fleet.Plan{To: to.String(), Steps: []fleet.Step{step}}, []Config{config}, nil), fleet.CauseRemovedFlag, "blocker: *")
			default:
				wantResults(t, results, fleet.CauseRemovedFlag, "pass: No group *")
			}
		})
	}
}

func TestAMinorThatTheDataLacksIsNoPass(t *testing.T) {
	config := configWith(89, fleet.APIServer, `{}`)
	wantResults(t, Flags(known, fleet.Plan{To: "v1.90.0"}, []Config{config, config}, nil), fleet.CauseRemovedFlag, "could-not-check: *v1.90 removes*")
	wantResults(t, Flags(known, fleet.Plan{To: "v1.89.6"}, []Config{config}, nil), fleet.CauseRemovedFlag, "pass: *")
}

func TestTheKubeletsFlagsAndGatesAreFoundInFiles(t *testing.T) {
	for _, c := range []struct{ path, content, want string }{
		{"/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--v=2 --pod-infra-container-image=pause\r\n", "blocker: *the flag --pod-infra-container-image in /etc/default/kubelet*"},
		{"/etc/default/kubelet", `KUBELET_EXTRA_ARGS="--feature-gates=A=true,PodIndexLabel=true"`, "blocker: *gate PodIndexLabel*"},
		{"/patches/kubeletconfiguration0+strategic.json", `{"featureGates": {"ComponentSLIs": true}}`, "blocker: *gate ComponentSLIs*"},
		{"/k.yaml", "kind: KubeletConfiguration\nfeatureGates:\n  InPlacePodVerticalScaling: false\n", "blocker: *refuses the value false"},
		{"/k.yaml", "kind: KubeletConfiguration\nfeatureGates:\n  InPlacePodVerticalScaling: true\n  # ComponentSLIs: true\n", "pass: *"},
		{"/etc/default/kubelet", "KUBELET_EXTRA_ARGS=--v=2 \\\r\n  --pod-infra-container-image=pause", "blocker: *the flag --pod-infra-container-image*"},
		{"/etc/default/kubelet", "KUBELET_EXTRA_ARGS=\"--v=2\n  --pod-infra-container-image=pause\"", "blocker: *the flag --pod-infra-container-image*"},
		{"/kubelet.service.d/20.conf", "ExecStart=\nExecStart=/usr/bin/kubelet --pod-infra-container-image=pause", "blocker: *the flag --pod-infra-container-image*"},
		{"/patches/kubeletconfiguration0+json.json", `[{"op": "add", "path": "/featureGates/InPlacePodVerticalScaling", "value": false}]`, "blocker: *refuses the value false"},
		{"/patches/kubeletconfiguration0+json.yaml", "- op: add\n  value: true\n  path: /featureGates/ComponentSLIs", "blocker: *gate ComponentSLIs*"},
		{"/a.sh", "KUBELET_EXTRA_ARGS=\"--v=2\"\nother --pod-infra-container-image=\"pause\"", "pass: *"},
		{"/other.sh", "other --pod-infra-container-image=pause ComponentSLIs=true", "pass: *"},
	} {
		config := Config{Object: controlPlane, From: minor(34), Texts: []Text{{Path: c.path, Content: c.content}}}
		wantResults(t, Flags(known, fleet.Plan{To: "v1.35.0"}, []Config{config}, nil), fleet.CauseRemovedFlag, c.want)
	}
}

func TestAPatchIsSearchedAsItsComponentsAndAnUnreadOneIsNoPass(t *testing.T) {
	const patch, secret = `[{"op":"add","path":"/spec/containers/0/command/-","value":"--cloud-provider=external"}]`, "its content is in Secret s"
	for _, c := range []struct{ path, content, unread, want string }{
		{"/patches/kube-apiserver+json.json", patch, "", "blocker: *the flag --cloud-provider in files*"},
		{"/patches/kube-scheduler0.yaml", "command:\n- --feature-gates=AppArmor=true", "", "blocker: *gate AppArmor*"},
		{"/patches/kube-controller-manager+json.json", patch, "", "pass: *"},
		{"/patches/kube-apiserver.yaml", "", secret, "could-not-check: *kube-apiserver.yaml*Secret s"},
		{"/patches/kubeletconfiguration.yaml", "", secret, "could-not-check: *Secret s"},
		{"/var/lib/kubelet/config.yaml", "", secret, "could-not-check: *Secret s"},
		{"/var/lib/kubelet/pki/kubelet.key", "", secret, "pass: *"},
		{"/etc/kubernetes/azure.json", "", secret, "pass: *"},
	} {
		config := Config{Object: controlPlane, From: minor(32), Texts: []Text{{Path: "files[path=" + c.path + "]", Content: c.content, Unread: c.unread}}}
		wantResults(t, Flags(known, fleet.Plan{To: "v1.33.0"}, []Config{config, config}, nil), fleet.CauseRemovedFlag, c.want)
	}
	worker := Config{From: minor(32), Worker: true, Texts: []Text{{Path: "files[path=/patches/kube-apiserver+json.json]", Content: patch}}}
	wantResults(t, Flags(known, fleet.Plan{To: "v1.33.0"}, []Config{worker}, nil), fleet.CauseRemovedFlag, "pass: *")
}

func TestTheOldVersionIsFoundAndNeverQuoted(t *testing.T) {
	const exact, series, none = "blocker: *; KubeadmControlPlane cp, place: has v1.33.5", "blocker: *; KubeadmControlPlane cp, place: has v1.33", "pass: *"
	const earlier = "blocker: *; KubeadmControlPlane cp, place: has v1.33.2"
	for _, c := range []struct{ content, to, want string }{
		{"export TOKEN=hunter2 KUBERNETES_VERSION=v1.33.5", "v1.34.1", exact},
		{"apt-get install kubelet=1.33.5-1.1", "v1.33.6", exact},
		{"source: https://example.com/kubernetes-v1.33.5-x86-64.raw", "v1.34.1", exact},
		{"/opt/kubernetes.1.33.5.raw", "v1.34.1", exact},
		{"1.33.5", "v1.34.1", exact},
		{"deb https://pkgs.k8s.io/core:/stable:/v1.33/deb/ /", "v1.34.1", series},
		{"/etc/sysupdate.kubernetes.d/kubernetes-v1.33.conf", "v1.34.1", series},
		{`K8S_VERSION="1.33.2"`, "v1.34.1", earlier},
		{"export KUBERNETES_VERSION=1.33.2", "v1.33.6", earlier},
		{"curl -LO https://dl.k8s.io/release/v1.33.2/bin/linux/amd64/kubelet", "v1.34.1", earlier},
		{"export KUBERNETES_VERSION=1.32.9", "v1.33.6", "blocker: *has v1.32.9"},
		{"KUBE_VERSION=v1.33; echo deb https://pkgs.k8s.io/core:/stable:/$KUBE_VERSION/deb/ /", "v1.34.1", series},
		{"KUBERNETES_MINOR=1.33", "v1.34.1", series},
		{"dnf install -y kubernetes1.33-kubeadm", "v1.34.1", series},
		{"snap install kubelet --classic --channel=1.33/stable", "v1.34.1", series},
		{"curl -LO https://dl.k8s.io/release/v1.33.2/bin/linux/amd64/kubectl", "v1.34.1", none},
		{"export KUBERNETES_VERSION=1.34.1 GO=stable/1.24 CCM=registry.k8s.io/provider-aws/ccm:v1.33.2", "v1.34.1", none},
		{"deb https://pkgs.k8s.io/core:/stable:/v1.33/deb/ /", "v1.33.6", none},
		{"curl https://pkgs.k8s.io/core:/stable:/v1.31/deb/Release.key # since k8s 1.31", "v1.34.1", none},
		{`echo "swap needs Kubernetes 1.30"; MIN_KUBE_VERSION=1.31.0; docker pull alpine/k8s:1.31.4`, "v1.34.1", none},
		{"curl dl.k8s.io/release/v1.32.0/bin/linux/$(dpkg --print-architecture)/kubectl; kubeadm version", "v1.34.1", none},
		{"curl dl.k8s.io/v1.32.0/kubernetes-client-linux-amd64.tar.gz; snap install kubectl --channel=1.32/stable", "v1.34.1", none},
		{"install v1.33.50", "v1.33.51", none},
		{"install v11.33.5 and v1.33.50", "v1.34.1", none},
		{"ping 10.1.33.5 1.33.5.7 1x33y5", "v1.34.1", none},
		{"crictl v1.33.0, kubernetes-v1.330", "v1.34.1", none},
		{"run\n  # needed since v1.33.5\n", "v1.34.1", none},
		{"install v1.33.5", "v1.33.5+build.2", none},
	} {
		config := Config{Object: controlPlane, From: minor(33), Texts: []Text{{Path: "place", Content: c.content}}}
		t.Run(c.content, func(t *testing.T) {
			wantResults(t, OldVersion(fleet.Plan{To: c.to}, []Config{config, config}, nil), fleet.CauseOldVersion, c.want)
		})
	}
}
