package capi

import (
	"encoding/json"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/testkit"
)

const infrastructureGroup = "infrastructure.cluster.x-k8s.io"

var noon = time.Date(2026, time.March, 1, 12, 0, 0, 0, time.UTC)

func ago(d time.Duration) *metav1.Time { return new(metav1.NewTime(noon.Add(-d))) }

func metaOf(name string) kube.Meta {
	return kube.Meta{
		Namespace: "default", Name: name, UID: "uid-" + name, Generation: 2, Created: *ago(time.Hour),
		Labels: map[string]string{}, Annotations: map[string]string{},
	}
}

// settled returns the v1beta2 cluster prod at rest: the control plane cp and the MachineDeployment md,
// with the machines cp-0, cp-1, md-0 and md-1 in that order.
func settled(controlPlaneVersion, workerVersion string) objects {
	o := objects{cluster: cluster{Meta: metaOf("prod")}}
	o.cluster.Spec.ControlPlane = ref{APIGroup: controlPlaneGroup, Kind: kubeadmKind, Name: "cp"}

	cp := &controlPlane{APIVersion: controlPlaneGroup + "/v1beta2", Meta: metaOf("cp"), Status: settledStatus()}
	cp.Spec.Replicas, cp.Spec.Version, cp.Status.Version = 2, controlPlaneVersion, controlPlaneVersion
	cp.Spec.MachineTemplate.Spec.Infrastructure = ref{APIGroup: infrastructureGroup, Kind: "AWSMachineTemplate", Name: "cp-template"}
	o.controlPlane = cp
	for i := range 2 {
		m := joined(fmt.Sprint("cp-", i), controlPlaneVersion)
		m.Meta.Labels[controlPlaneLabel] = ""
		o.machines = append(o.machines, m)
	}
	o.addWorkers("md", workerVersion)
	return o
}

func (o *objects) addWorkers(name, version string) {
	d := deployment{APIVersion: kube.ClusterAPIGroup + "/v1beta2", Meta: metaOf(name), Status: settledStatus()}
	d.Spec.Replicas = 2
	d.Spec.Template.Spec = machineSpec{Version: version, Infrastructure: ref{APIGroup: infrastructureGroup, Kind: "AWSMachineTemplate", Name: "md-template"}}
	set := d
	set.Meta = metaOf(name + "-set")
	set.Meta.Owners = []kube.Owner{{Kind: deploymentKind, Name: name}}
	o.deployments, o.sets = append(o.deployments, d), append(o.sets, set)
	for i := range 2 {
		m := joined(fmt.Sprint(name, "-", i), version)
		m.Meta.Owners = []kube.Owner{{Kind: "MachineSet", Name: set.Meta.Name}}
		o.machines = append(o.machines, m)
	}
}

// addPool adds the MachinePool pool, which has no replicas.
func (o *objects) addPool(version string) {
	pool := machinePool{Meta: metaOf("pool"), Status: groupStatus{ObservedGeneration: 2}}
	pool.Spec.Template.Spec = machineSpec{Version: version, Infrastructure: ref{APIGroup: infrastructureGroup, Kind: "AWSMachinePool", Name: "asg"}}
	o.pools = append(o.pools, pool)
}

// addEtcd adds the EtcdadmCluster etcd at rest, with the members etcd-0 and etcd-1.
func (o *objects) addEtcd() {
	e := &etcdCluster{Meta: metaOf("etcd")}
	e.Spec.Replicas, e.Spec.Config.CloudInit.Version = 2, "3.5.15"
	e.Status.ObservedGeneration, e.Status.Ready, e.Status.Replicas, e.Status.Endpoints = 2, true, 2, "https://b,https://a"
	o.etcd, o.cluster.Spec.ManagedEtcd = e, ref{Kind: etcdKind, Name: "etcd"}
	o.controlPlane.Spec.Kubeadm.Cluster.Etcd.External.Endpoints = []string{"https://a", "https://b"}
	o.etcdMachines = []*machine{member("etcd-0"), member("etcd-1")}
}

func member(name string) *machine {
	m := &machine{Meta: metaOf(name)}
	m.Meta.Labels[etcdReadyLabel], m.Meta.Owners = "true", []kube.Owner{{Kind: etcdKind, Name: "etcd"}}
	return m
}

// observeRoll observes a step as the driver does, with the step's object read whole.
func (o objects) observeRoll(step fleet.Step, now time.Time) fleet.Observation {
	all := map[string]any{"Cluster " + o.cluster.Meta.Name: o.cluster, etcdKind + " etcd": o.etcd}
	if o.controlPlane != nil {
		all[o.controlPlaneKind()+" "+o.controlPlane.Meta.Name] = o.controlPlane
	}
	for _, d := range o.deployments {
		all[deploymentKind+" "+d.Meta.Name] = d
	}
	var object kube.Document
	testkit.Check(json.Unmarshal(testkit.Must(json.Marshal(all[step.Object.String()])), &object))
	return o.observe(step, object, now)
}

func settledStatus() groupStatus {
	return groupStatus{ObservedGeneration: 2, Replicas: 2, Ready: 2, Available: new(2), UpToDate: 2}
}

func joined(name, version string) *machine {
	m := &machine{Meta: metaOf(name), Spec: machineSpec{Version: version}}
	m.Status.Node.Name, m.Status.NodeInfo.KubeletVersion = name, version
	m.Status.Conditions = says("NodeHealthy", kube.True)
	return m
}

func says(condition, status string) kube.Conditions {
	return kube.Conditions{{Type: condition, Status: status}}
}

// The fixture's steps, from oldVersion to newVersion.

func controlPlaneStep() fleet.Step {
	return fleet.Step{
		Phase: fleet.PhaseControlPlane, Title: "Roll the control plane", Version: newVersion,
		Object:  refTo(controlPlaneGroup+"/v1beta2", kubeadmKind, metaOf("cp")),
		Changes: []fleet.Change{{Field: "spec.version", Old: oldVersion, New: newVersion}},
	}
}

func workerStep() fleet.Step {
	return fleet.Step{
		Phase: fleet.PhaseWorkers, Title: "Roll md", Version: newVersion, From: oldVersion,
		Object:  refTo(kube.ClusterAPIGroup+"/v1beta2", deploymentKind, metaOf("md")),
		Changes: []fleet.Change{{Field: "spec.template.spec.version", Old: oldVersion, New: newVersion}},
	}
}
