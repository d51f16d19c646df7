package anywhere

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/sandbox/k8s"
	"slipway/internal/sandbox/sim"
)

const (
	firstEtcdVersion = "3.5.15"
	etcdReplicas     = 3

	conditionUpToDate = "EtcdMachinesSpecUpToDate"
	reasonRolling     = "EtcdRollingUpdateInProgress"
	reasonCapped      = "MaxNumberOfEtcdMachinesReached"
)

// Etcd describes a cluster's managed etcd.
type Etcd struct {
	TemplateKind, TemplateName string // a machine template that exists

	// The EtcdadmCluster's labels and owners, both optional.
	Labels map[string]string
	Owners []metav1.OwnerReference
}

// InstallEtcd creates the EtcdadmCluster NAME-etcd with three healthy members, and returns
// their endpoints.
func (s *Simulator) InstallEtcd(ctx context.Context, e Etcd) ([]string, error) {
	meta := metav1.ObjectMeta{Name: s.etcdName(), Labels: e.Labels, OwnerReferences: e.Owners}
	metav1.SetMetaDataLabel(&meta, k8s.LabelCluster, s.cfg.Name)
	etcd, err := decode[object](s.etcds().create(ctx, meta, fmt.Sprintf(`{
		"replicas": %d,
		"etcdadmConfigSpec": {"etcdadmBuiltin": true, "format": "cloud-config", "cloudInitConfig": {"version": %q, "installDir": "/usr/bin"}},
		"infrastructureTemplate": {"apiVersion": "%s/%s", "kind": %q, "namespace": %q, "name": %q}
	}`, etcdReplicas, firstEtcdVersion, infrastructureGroup, s.cfg.APIVersion, e.TemplateKind, s.cfg.Namespace, e.TemplateName)))
	if err != nil {
		return nil, err
	}
	for i := range etcdReplicas {
		m, err := s.addMember(ctx, etcd, i+1)
		if err != nil {
			return nil, err
		}
		if err := s.join(ctx, m); err != nil {
			return nil, err
		}
	}
	all, err := s.members(ctx)
	if err != nil {
		return nil, err
	}
	s.hasEtcd = true
	return all.endpoints(), s.reportEtcd(ctx, etcd, all, "")
}

// reconcileEtcd is etcdadm's controller. Replacing a member takes three steps: the old one is
// disowned, the new one appears, and it turns healthy.
func (s *Simulator) reconcileEtcd(ctx context.Context) error {
	etcd, err := s.etcds().get(ctx, s.etcdName())
	if err != nil || etcd.Paused() {
		return err
	}
	if !etcd.observed() {
		if s.delay("etcd") {
			return nil
		}
		// The rest of the status still describes the old spec.
		return s.etcds().setStatus(ctx, etcd.Name, fmt.Sprintf(`{"observedGeneration":%d}`, etcd.Generation))
	}
	all, err := s.members(ctx)
	if err != nil {
		return err
	}
	if len(all) > 0 {
		s.lastMember = max(s.lastMember, serial(all[len(all)-1]))
	}
	current, old := sim.Filter(all, owned), sim.Filter(all, disowned)
	outdated := sim.Filter(current, func(m *object) bool { return m.Annotations[annotationSpec] != specHash(etcd) })
	reason := unless(len(outdated) == 0, reasonRolling)
	if reason != "" && len(all) >= 2*etcd.Replicas() {
		reason = reasonCapped
	}

	switch {
	case len(outdated) == 0 && etcd.has(annotationUpgrading):
		// Like etcdadm, remove the annotation without waiting for the last replacement.
		err = s.etcds().setAnnotation(ctx, etcd, annotationUpgrading, false)
	case !etcd.has(annotationComplete) || s.leaveMembers.Load():
	case len(old) > 0:
		return s.deleteMembers(ctx, old)
	default:
		err = s.etcds().setAnnotation(ctx, etcd, annotationComplete, false)
	}
	if err != nil {
		return err
	}
	if err := s.reportEtcd(ctx, etcd, all, reason); err != nil {
		return err
	}

	switch {
	case len(sim.Filter(current, s.healthy)) < len(current) || reason == reasonCapped:
	case len(current) < etcd.Replicas():
		s.lastMember++
		_, err = s.addMember(ctx, etcd, s.lastMember)
	case len(outdated) > 0:
		err = s.capi(kindMachine).patch(ctx, outdated[0].Name, `{"metadata":{"ownerReferences":null}}`)
	}
	return cmp.Or(err, s.checkHealth(ctx, current))
}

// reportEtcd writes the status. The reason says why members are outdated, if any are.
func (s *Simulator) reportEtcd(ctx context.Context, etcd *object, all members, reason string) error {
	st, cs := etcd.Status, conditions(etcd.Status.Conditions)
	current := sim.Filter(all, owned)
	up := sim.Filter(current, s.healthy)
	whole := len(up) == len(current) && len(up) == etcd.Replicas()
	// Ready and Endpoints are not reset when a member fails.
	if whole {
		urls := up.endpoints()
		slices.Reverse(urls) // etcdadm promises no order
		st.Ready, st.Endpoints = true, strings.Join(urls, ",")
	}
	if reason == reasonRolling {
		st.Ready = false
	}

	unavailable := unless(whole, "WaitingForEtcdadmEndpointsToPassHealthcheck")
	outdated := unless(reason == "" && len(all) == len(current), "EtcdClusterHasOutdatedMachines")
	cs.set("Ready", cmp.Or(reason, outdated, unavailable))
	cs.set("EtcdEndpointsAvailable", unavailable)
	cs.set("EtcdClusterHasNoOutdatedMachines", outdated)
	if reason != "" || cs.index(conditionUpToDate) >= 0 {
		cs.set(conditionUpToDate, reason)
	}
	return s.etcds().setStatus(ctx, etcd.Name, fmt.Sprintf(
		`{"observedGeneration":%d,"initialized":true,"creationComplete":true,"ready":%t,"replicas":%d,"endpoints":%q,"conditions":%s}`,
		etcd.Generation, st.Ready, len(up), st.Endpoints, sim.Encode(cs)))
}
