//go:build e2e

package bench

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"slipway/handlers/api"
)

const (
	rollMachines = 1000
	rollLength   = time.Minute // for each contender
	// In the recorded rolls, a new Machine is written 14 times. Here each write is followed by one to the MachineDeployment.
	writesPerMachine, writeInterval     = 14, 400 * time.Millisecond
	workersVersion, controlPlaneVersion = "v1.33.5", "v1.34.0"
)

// measureRoll copies the real cluster to an API server without controllers, so that nothing else uses its CPU, and gives it many workers of an older version.
// The benchmark then replaces Machines at a steady pace while nobody, kubectl or Slipway follows.
func measureRoll(b *testing.B, from management) {
	r := roll{b: b, management: newManagement(b, startBare(b))}
	r.copyCluster(from)
	r.importSelf(b)
	unwatched := r.serverCPU()

	kubectl := r.shell(b, "exec kubectl get machines --watch >/dev/null")
	must(b, kubectl.Start())
	time.Sleep(5 * time.Second) // for its first list
	theirs := r.serverCPU()
	must(b, kubectl.Process.Kill())
	_ = kubectl.Wait() // it was killed

	s := r.serve(b)
	await(b, "the cluster", func() bool { return s.count("/clusters?kind=capi&state=stable") == 1 })
	id := s.startUpgrade(s.clusters("kind=capi")[0], controlPlaneVersion).ID
	waitingFor := func() string { return get[api.Upgrade](s, "/upgrades/"+id).WaitingFor }
	await(b, "the workers' step", func() bool {
		return strings.Contains(waitingFor(), fmt.Sprintf("%d of %d machines", rollMachines, rollMachines))
	})
	r.version = controlPlaneVersion
	time.Sleep(5 * time.Second) // for its first lists
	before, replaced := s.metrics(), r.replaced
	ours := r.serverCPU()
	after := s.metrics()
	left := fmt.Sprintf("%d of %d machines", rollMachines-(r.replaced-replaced), rollMachines)
	await(b, "Slipway to see "+left, func() bool { return strings.Contains(waitingFor(), left) })

	b.Logf("Slipway made %.0f calls, and used %.1f CPU s itself", after[outsideCalls]-before[outsideCalls], after[cpuSeconds]-before[cpuSeconds])
	record(row{
		work:     fmt.Sprintf("API server's CPU in a roll of %d Machines", rollMachines),
		measured: fmt.Sprintf("%.1f%% of a core, %.2fx", 100*ours, ours/theirs),
		baseline: fmt.Sprintf("%.1f%% kubectl, %.1f%% unwatched", 100*theirs, 100*unwatched),
		target:   "at most 2x", held: ours <= 2*theirs,
	})
}

type roll struct {
	management
	b        *testing.B
	worker   *unstructured.Unstructured // as the real controllers wrote it
	version  string                     // of new Machines
	replaced int
}

func (r *roll) copyCluster(from management) {
	b, definitions := r.b, schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	found, err := from.admin.Resource(definitions).List(b.Context(), metav1.ListOptions{})
	must(b, err)
	for _, definition := range found.Items {
		unstructured.RemoveNestedField(definition.Object, "spec", "conversion")
		definition.SetResourceVersion("")
		_, err := r.admin.Resource(definitions).Create(b.Context(), &definition, metav1.CreateOptions{})
		must(b, err)
	}
	r.version = workersVersion
	for _, resource := range []schema.GroupVersionResource{
		secrets, clusterAPI("dockermachinetemplates.infrastructure.cluster.x-k8s.io"), clusterAPI("kubeadmconfigtemplates.bootstrap.cluster.x-k8s.io"),
		clusters, controlPlanes, machineDeployments, machineSets, machines,
	} {
		await(b, resource.Resource+" to be served", func() bool { _, err := r.objects(resource).List(b.Context(), metav1.ListOptions{}); return err == nil })
		found, err := from.objects(resource).List(b.Context(), metav1.ListOptions{})
		must(b, err)
		for _, object := range found.Items {
			object.SetResourceVersion("")
			switch ofWorkers := strings.HasPrefix(object.GetName(), workers); {
			case resource == machines && ofWorkers:
				r.worker = &object
			case (resource == machineDeployments || resource == machineSets) && ofWorkers:
				create(b, r.objects(resource), rewrite(b, &object, controlPlaneVersion, workersVersion, `eplicas":1`, fmt.Sprintf(`eplicas":%d`, rollMachines)))
			default:
				create(b, r.objects(resource), &object)
			}
		}
	}
	r.worker.SetFinalizers(nil)
	for i := range rollMachines {
		create(b, r.objects(machines), r.machine(i))
	}
}

func (r *roll) machine(i int) *unstructured.Unstructured {
	machine := rewrite(r.b, r.worker, r.worker.GetName(), fmt.Sprintf("%s-%04d", workers, i), controlPlaneVersion, r.version)
	if r.version != workersVersion { // it would be of another MachineSet
		machine.SetOwnerReferences(nil)
	}
	return machine
}

// rewrite returns a copy of an object with each old text replaced by the new one after it.
func rewrite(b *testing.B, object *unstructured.Unstructured, oldNew ...string) *unstructured.Unstructured {
	text, err := object.MarshalJSON()
	must(b, err)
	for i := 0; i < len(oldNew); i += 2 {
		text = bytes.ReplaceAll(text, []byte(oldNew[i]), []byte(oldNew[i+1]))
	}
	twin := new(unstructured.Unstructured)
	must(b, twin.UnmarshalJSON(text))
	return twin
}

// serverCPU replaces Machines for a while, and returns the share of a core that the API server used.
func (r *roll) serverCPU() float64 {
	b, pace := r.b, time.Tick(writeInterval)
	before, began := r.rig.ServerCPU(b), time.Now()
	for ; time.Since(began) < rollLength; r.replaced++ {
		machine := r.machine(rollMachines + r.replaced)
		create(b, r.objects(machines), machine)
		for write := range writesPerMachine - 2 {
			<-pace
			r.touch(machines, machine.GetName(), write)
			r.touch(machineDeployments, workers, write)
		}
		must(b, r.objects(machines).Delete(b.Context(), r.machine(r.replaced).GetName(), metav1.DeleteOptions{}))
	}
	return ratio(r.rig.ServerCPU(b)-before, time.Since(began))
}

// touch changes the status, as a controller that reports progress does.
func (r *roll) touch(resource schema.GroupVersionResource, name string, write int) {
	patch := fmt.Appendf(nil, `[{"op": "replace", "path": "/status/conditions/0/message", "value": "write %d"}]`, write)
	_, err := r.objects(resource).Patch(r.b.Context(), name, types.JSONPatchType, patch, metav1.PatchOptions{}, "status")
	must(r.b, err)
}
