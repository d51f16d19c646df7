package fleet

import "slices"

// Component is a program of Kubernetes that takes flags.
type Component string

// The components that a kubeadm config gives flags or feature gates to.
const (
	APIServer         Component = "kube-apiserver"
	ControllerManager Component = "kube-controller-manager"
	Scheduler         Component = "kube-scheduler"
	Kubelet           Component = "kubelet"
	Kubeadm           Component = "kubeadm"
)

// Components lists them all.
var Components = []Component{APIServer, ControllerManager, Scheduler, Kubelet, Kubeadm}

// AnyValue in DropIf says that a flag had no effect, whatever its value.
const AnyValue = "*"

// RemovedFlag is a flag or a feature gate that a component no longer starts with, from a minor on.
type RemovedFlag struct {
	In Version
	// Component is empty for a feature gate of Kubernetes, which all but kubeadm share.
	Component Component
	Name      string
	Gate      bool
	Only      string // the one value that is refused, as by a gate that is locked to the other; empty if all are
	DropIf    string // the value with which dropping it changes nothing; empty if a person must decide
}

// Of reports whether it is a flag or a gate of the component.
func (f RemovedFlag) Of(c Component) bool {
	return f.Component == c || f.Component == "" && c != Kubeadm
}

// RemovedFlags lists what an upgrade from one version to another takes away,
// and the minors on the way of which nothing is known.
func (l Lifecycle) RemovedFlags(from, to Version) (removed []RemovedFlag, unknown []string) {
	for minor := from.Minor + 1; minor <= to.Minor; minor++ {
		in := Version{Major: to.Major, Minor: minor}
		own := slices.DeleteFunc(slices.Clone(l.Flags), func(f RemovedFlag) bool { return f.In != in })
		if removed = append(removed, own...); len(own) == 0 {
			unknown = append(unknown, in.Series())
		}
	}
	return removed, unknown
}
