package kube

import "testing"

func TestAWorkloadHasRolledOutOnlyWhenAllItsPodsAreNewAndAvailable(t *testing.T) {
	for want, spoil := range map[string]func(*Workload){
		"": func(*Workload) {},
		"Deployment dns/coredns has not observed generation 2": func(w *Workload) { w.Observed = 1 },
		"Deployment dns/coredns has 1 of 2 pods up to date":    func(w *Workload) { w.Updated = 1 },
		"Deployment dns/coredns has 2 of 3 pods up to date":    func(w *Workload) { w.Have = 3 },
		"Deployment dns/coredns has 1 of 2 pods ready":         func(w *Workload) { w.Available = 1 },
	} {
		w := Workload{Kind: Deployment, Meta: Meta{Namespace: "dns", Name: "coredns", Generation: 2}, Observed: 2, Want: 2, Have: 2, Updated: 2, Available: 2}
		spoil(&w)
		wantEqual(t, w.Unfinished(0), want)
	}
}
