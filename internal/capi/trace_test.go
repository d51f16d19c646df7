package capi

import (
	"bufio"
	"compress/gzip"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// The traces are watch logs of the upstream v1.14.2 controllers, each rolling three
// control plane machines and then three workers. In "stuck", a machine never gets its Node.
var traceNames = []string{"upgrade", "surge0", "image-only", "drain-blocked", "stuck"}

const traceReplicas = 3

// trace is one recorded run, seen through one API version.
type trace struct {
	name, apiVersion      string
	controlPlane, workers roll
	frames                []frame
}

// frame is the state of both clusters after one event.
type frame struct {
	at time.Duration
	objects
	raw map[string]map[string]recorded // by kind and name
}

// recorded is an object as the tests read it, apart from the structs under test.
type recorded struct {
	Meta struct {
		kube.Meta `json:",inline"`

		ResourceVersion string `json:"resourceVersion"`
	} `json:"metadata"`
	Spec struct {
		Version string `json:"version"`
	} `json:"spec"`
	Status struct {
		ObservedGeneration int64           `json:"observedGeneration"`
		ControlPlaneReady  bool            `json:"controlPlaneReady"`
		IsReady            bool            `json:"ready"`
		Phase              string          `json:"phase"`
		Version            string          `json:"version"`
		Replicas           int             `json:"replicas"`
		Ready              int             `json:"readyReplicas"`
		Updated            int             `json:"updatedReplicas"`
		UpToDate           int             `json:"upToDateReplicas"`
		Conditions         kube.Conditions `json:"conditions"`
		NodeInfo           struct {
			KubeletVersion string `json:"kubeletVersion"`
		} `json:"nodeInfo"`
	} `json:"status"`
}

func (r recorded) is(condition, status string) bool {
	return r.Status.Conditions.Get(condition).Status == status
}

// only returns the frame's one object of a kind.
func (f frame) only(kind string) recorded {
	for _, r := range f.raw[kind] {
		return r
	}
	return recorded{}
}

// machinesOf returns the names of the Machines that have the label.
func (f frame) machinesOf(label string) []string {
	return slices.DeleteFunc(slices.Collect(maps.Keys(f.raw["Machine"])), func(name string) bool {
		_, labelled := f.raw["Machine"][name].Meta.Labels[label]
		return !labelled
	})
}

// roll is what truly happened to one group. Both ends are indexes of frames, or len(frames) for never.
type roll struct {
	step          fleet.Step
	patched, over int
	settled       time.Duration // when the recorder saw the controllers go quiet; zero if it never did
}

type traceMeta struct {
	Old, New string
	Marks    map[string]int64
	KCP, MD  struct{ ResourceVersion string }
}

var loadTraces = sync.OnceValues(func() ([]trace, error) {
	var traces []trace
	for _, name := range traceNames {
		for _, apiVersion := range apiVersions {
			traces = append(traces, trace{name: name, apiVersion: apiVersion})
		}
	}
	errs := make([]error, len(traces))
	var loading sync.WaitGroup
	for i := range traces {
		loading.Go(func() { errs[i] = traces[i].load() })
	}
	loading.Wait()
	return traces, errors.Join(errs...)
})

func allTraces(t *testing.T) []trace {
	t.Helper()
	traces, err := loadTraces()
	check(t, err)
	return traces
}

func (tr trace) String() string { return tr.name + "-" + tr.apiVersion }

func (tr *trace) load() error {
	text, err := os.ReadFile("testdata/traces/" + tr.name + ".json")
	if err != nil {
		return err
	}
	var meta traceMeta
	if err := json.Unmarshal(text, &meta); err != nil {
		return err
	}
	if tr.frames, err = readFrames("testdata/traces/" + tr.String() + ".jsonl.gz"); err != nil {
		return err
	}
	last := tr.frames[len(tr.frames)-1] // it lasts until the recording ends
	last.at = time.Duration(meta.Marks["end"]) * time.Millisecond
	tr.frames = append(tr.frames, last)

	tr.controlPlane = tr.truth(kubeadmKind, controlPlaneLabel, meta.KCP.ResourceVersion, meta.New)
	tr.workers = tr.truth(deploymentKind, deploymentLabel, meta.MD.ResourceVersion, meta.New)
	tr.controlPlane.settled = time.Duration(meta.Marks["kcp_settled"]) * time.Millisecond
	tr.workers.settled = time.Duration(meta.Marks["md_settled"]) * time.Millisecond

	// The steps are those that the planner makes of the last moment before the first patch.
	p := Planner{objects: tr.frames[tr.controlPlane.patched-1].objects}
	p.moves, p.meanings = map[string]imageMove{}, map[place]meaning{}
	if p.Request.Version, err = fleet.ParseVersion(meta.New); err != nil {
		return err
	}
	for i, r := range []*roll{&tr.controlPlane, &tr.workers} {
		g := p.groups()[i]
		if err := p.roll(g); err != nil {
			return err
		}
		r.step = p.steps[i]
		r.step.Version = meta.New
		if name := g.spec.Infrastructure.Name; meta.Old == meta.New { // the planner does not know the recording's provider
			r.step.Changes = []fleet.Change{{Field: g.templateField, Old: name, New: name + "-2"}}
		}
	}
	return nil
}

// truth finds the ends of a roll without any status of Cluster API. It is over once no Machine
// or Node from before the patch is left, and each new Machine has a ready Node with the new kubelet.
func (tr trace) truth(kind, label, patchedAt, kubelet string) roll {
	r := roll{patched: len(tr.frames), over: len(tr.frames)}
	if patchedAt == "" {
		return r
	}
	r.patched = slices.IndexFunc(tr.frames, func(f frame) bool { return f.only(kind).Meta.ResourceVersion == patchedAt })
	old := tr.frames[r.patched].machinesOf(label)
	for i, f := range slices.Backward(tr.frames) {
		machines, nodes := f.machinesOf(label), f.raw["Node"]
		oldLeft := slices.ContainsFunc(old, func(name string) bool { return slices.Contains(machines, name) || nodes[name].Meta.Name != "" })
		unready := slices.ContainsFunc(machines, func(name string) bool {
			return !nodes[name].is("Ready", kube.True) || nodes[name].Status.NodeInfo.KubeletVersion != kubelet
		})
		if oldLeft || unready || len(machines) != traceReplicas {
			break
		}
		r.over = i
	}
	return r
}

func readFrames(path string) ([]frame, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	unzipped, err := gzip.NewReader(file)
	if err != nil {
		return nil, err
	}
	var frames []frame
	last := frame{raw: map[string]map[string]recorded{}}
	lines := bufio.NewScanner(unzipped)
	for lines.Scan() {
		if last, err = last.next(lines.Bytes()); err != nil {
			return nil, err
		}
		frames = append(frames, last)
	}
	return frames, lines.Err()
}

// next returns the frame that follows an event. It decodes objects the way that the client does.
func (f frame) next(line []byte) (frame, error) {
	var event struct {
		Millis int64          `json:"t_ms"`
		Type   string         `json:"type"`
		Object map[string]any `json:"object"`
	}
	var r recorded
	if err := utiljson.Unmarshal(line, &event); err != nil {
		return f, err
	}
	convert := runtime.DefaultUnstructuredConverter.FromUnstructured
	if err := convert(event.Object, &r); err != nil {
		return f, err
	}
	kind, _ := event.Object["kind"].(string)
	name, gone := r.Meta.Name, event.Type == "DELETED"

	f.at, f.raw = time.Duration(event.Millis)*time.Millisecond, maps.Clone(f.raw)
	ofKind := map[string]recorded{}
	maps.Copy(ofKind, f.raw[kind])
	if f.raw[kind], ofKind[name] = ofKind, r; gone {
		delete(ofKind, name)
	}

	var err error
	switch kind {
	case "Cluster":
		f.cluster = cluster{}
		err = convert(event.Object, &f.cluster)
	case kubeadmKind:
		f.controlPlane = &controlPlane{}
		err = convert(event.Object, f.controlPlane)
	case deploymentKind:
		f.deployments, err = replace(f.deployments, func(d deployment) bool { return d.Meta.Name == name }, event.Object, gone)
	case "MachineSet":
		f.sets, err = replace(f.sets, func(s machineSet) bool { return s.Meta.Name == name }, event.Object, gone)
	case "Machine":
		f.machines, err = replace(f.machines, func(m *machine) bool { return m.Meta.Name == name }, event.Object, gone)
	}
	return f, err
}

// replace returns a copy of the list with the object in place of its earlier self.
func replace[T any](list []T, same func(T) bool, object map[string]any, gone bool) ([]T, error) {
	list = slices.DeleteFunc(slices.Clone(list), same)
	if gone {
		return list, nil
	}
	var decoded T
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(object, &decoded)
	return append(list, decoded), err
}
