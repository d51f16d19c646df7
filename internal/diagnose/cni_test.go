package diagnose

import (
	"fmt"
	"testing"

	"slipway/internal/fleet"
	"slipway/internal/kube/kubetest"
)

func agent(patches ...string) string {
	const cilium = `{metadata: {namespace: kube-system, labels: {app: cilium}, ownerReferences: [{kind: DaemonSet, name: cilium, controller: true}]}}`
	return kubetest.Pod("cilium-x", append([]string{cilium}, patches...)...)
}

func waiting(reason string) string {
	return `{status: {containerStatuses: [{name: agent, image: "cilium:v1", state: {waiting: {reason: ` + reason + `}}, lastState: {terminated: {exitCode: 2, message: "bad\e[31m flag"}}}]}}`
}

func exited(code, restarts int) string {
	return fmt.Sprintf(`{status: {initContainerStatuses: [{name: config, restartCount: %d, state: {terminated: {exitCode: %d}}}]}}`, restarts, code)
}

func TestCNI(t *testing.T) {
	selecting := func(name string) string {
		return `{metadata: {namespace: kube-system, name: ` + name + `}, spec: {selector: {matchLabels: {app: ` + name + `}}}}`
	}
	other := func(app string) string {
		return kubetest.Pod(app+"-x", `{metadata: {namespace: kube-system, labels: {app: `+app+`}}}`, waiting("CrashLoopBackOff"))
	}
	for _, c := range []struct {
		name, pod string
		want      want
	}{
		{"it runs", agent(), want{}},
		{"it is starting", agent(waiting("PodInitializing")), want{}},
		{"it crashes", agent(waiting("CrashLoopBackOff")), alarm(fleet.CauseCNI,
			"CNI pod kube-system/cilium-x on Node w-1 crashes", "exited with code 2: bad", "kubectl -n kube-system logs cilium-x -c agent --previous")},
		{"it cannot pull", agent(waiting("ImagePullBackOff")), alarm(fleet.CauseCNI, "cannot pull its image", "cilium:v1", "Event Failed: not found", "describe pod cilium-x")},
		{"an init container keeps failing", agent(exited(1, 2)), alarm(fleet.CauseCNI, "-c config")},
		{"an init container failed once", agent(exited(1, 1)), want{}},
		{"an init container got through", agent(exited(0, 5)), want{}},
		{"it is being replaced", agent(waiting("CrashLoopBackOff"), kubetest.Deleted), want{}},
		{"the operator crashes", other("cilium-operator"), alarm(fleet.CauseCNI, "cilium-operator-x")},
		{"another DaemonSet crashes", other("logs"), want{}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := kubetest.Serve(t, kubetest.Objects{
				"daemonsets": {selecting("cilium"), selecting("logs")}, "deployments": {selecting("cilium-operator")}, "pods": {c.pod, agent(`{metadata: {name: cilium-z}}`)},
				"events": {`{metadata: {namespace: kube-system}, involvedObject: {kind: Pod, name: cilium-x}, type: Warning, reason: Failed, message: not found}`},
			}, nil)
			d, ok, err := CNI(t.Context(), s.Client, nil)
			c.want.check(t, d, ok, err)
		})
	}
}
