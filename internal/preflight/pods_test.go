package preflight

import (
	"testing"

	"slipway/internal/fleet"
	"slipway/internal/kube/kubetest"
)

const scratch = `{spec: {volumes: [{name: cache, emptyDir: {}}]}}`

func TestADrainLosesBarePodsAndLocalData(t *testing.T) {
	results := run(t, serve(t, kubetest.Objects{"pods": {
		kubetest.Pod("debug", kubetest.Bare),
		kubetest.Pod("owned", `{metadata: {ownerReferences: [{kind: ConfigMap, name: no-controller}]}}`),
		kubetest.Pod("cache", scratch),
		kubetest.Pod("db", `{spec: {volumes: [{name: data, hostPath: {path: /srv/db}}], containers: [{volumeMounts: [{name: data}]}]}}`),
	}}, nil))
	wantResults(t, results, fleet.CauseBarePod, "warning: * 2 pods *; Pod shop/debug: on Node w-1; Pod shop/owned: on Node w-1")
	wantResults(t, results, fleet.CauseLocalData, "warning: * 2 pods; Pod shop/cache: emptyDir cache; Pod shop/db: hostPath /srv/db")
}

func TestPodsWithNothingToLoseAreLeftOut(t *testing.T) {
	results := run(t, serve(t, kubetest.Objects{"pods": {
		kubetest.Pod("mirror", kubetest.Bare, scratch, kubetest.Mirror),
		kubetest.Pod("agent", scratch, kubetest.DaemonSet),
		kubetest.Pod("done", kubetest.Bare, scratch, kubetest.Finished),
		kubetest.Pod("going", kubetest.Bare, scratch, kubetest.Deleted),
		kubetest.Pod("unscheduled", kubetest.Bare, scratch, `{spec: {nodeName: null}}`),
		kubetest.Pod("memory", `{spec: {volumes: [{name: shm, emptyDir: {medium: Memory}}]}}`),
		kubetest.Pod("host", `{spec: {
			volumes: [{name: certs, hostPath: {path: /etc/ssl}}, {name: cri, hostPath: {path: /run/cri, type: Socket}}],
			containers: [{volumeMounts: [{name: certs, readOnly: true}, {name: cri}]}]}}`),
	}}, nil))
	wantResults(t, results, fleet.CauseBarePod, "pass: * 2 pods *")
	wantResults(t, results, fleet.CauseLocalData, "pass: *")
}
