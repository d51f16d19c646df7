package anywhere

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/sandbox/k8s"
	"slipway/internal/sandbox/sim"
)

// annotationSpec records the spec that a member was made from. etcdadm keeps that on objects that are not simulated.
const annotationSpec = "etcdcluster.cluster.x-k8s.io/spec-hash"

// members are etcd's Machines, oldest first.
type members []*object

func (s *Simulator) etcdName() string { return s.cfg.Name + "-etcd" }

func (s *Simulator) members(ctx context.Context) (members, error) {
	all, err := s.capi(kindMachine).list(ctx, LabelEtcd, s.etcdName())
	slices.SortFunc(all, func(a, b *object) int { return cmp.Compare(serial(a), serial(b)) })
	return all, err
}

func (ms members) endpoints() []string {
	return sim.Map(ms, func(m *object) string { return "https://" + address(m) + ":2379" })
}

func owned(m *object) bool    { return len(m.OwnerReferences) > 0 }
func disowned(m *object) bool { return !owned(m) }
func joined(m *object) bool   { return metav1.HasLabel(m.ObjectMeta, labelHealthy) }

// healthy also checks for the broken member, because etcdadm never removes the label.
func (s *Simulator) healthy(m *object) bool { return joined(m) && m.Name != s.down }

// serial is the number that ends a member's name, or 0 for a Machine that someone else made.
func serial(m *object) int {
	n, _ := strconv.Atoi(m.Name[strings.LastIndex(m.Name, "-")+1:])
	return n
}

// address is on loopback, in case a real controller should ever dial it.
func address(m *object) string { return fmt.Sprintf("127.0.1.%d", serial(m)%256) }

func specHash(etcd *object) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, string(etcd.Spec.Etcdadm), etcd.MachineTemplate().Kind, etcd.MachineTemplate().Name)))
}

// addMember creates a paused Machine, so that Cluster API leaves it alone.
// If the template is missing, the member is outdated from the start, and the roll continues until the limit on machines stops it.
func (s *Simulator) addMember(ctx context.Context, etcd *object, n int) (*object, error) {
	hash, template := specHash(etcd), etcd.MachineTemplate()
	if _, err := s.templates(template.Kind).client.Get(ctx, template.Name, metav1.GetOptions{}); ignoreNotFound(err) != nil {
		return nil, err
	} else if err != nil {
		hash = "no-template"
	}
	name := fmt.Sprintf("%s-%d", etcd.Name, n)
	group := fmt.Sprintf(`"apiGroup":%q`, infrastructureGroup)
	if s.v1beta1() {
		group = fmt.Sprintf(`"apiVersion":"%s/v1beta1","namespace":%q`, infrastructureGroup, s.cfg.Namespace)
	}
	machines := s.capi(kindMachine)
	m, err := decode[object](machines.create(ctx, metav1.ObjectMeta{
		Name:            name,
		Labels:          map[string]string{k8s.LabelCluster: s.cfg.Name, LabelEtcd: etcd.Name},
		Annotations:     map[string]string{k8s.AnnotationPaused: "true", annotationSpec: hash},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(etcd, etcd.GroupVersionKind())},
	}, fmt.Sprintf(`{"clusterName":%q,"bootstrap":{"dataSecretName":%[2]q},"infrastructureRef":{%[3]s,"kind":%[4]q,"name":%[2]q}}`,
		s.cfg.Name, name, group, strings.TrimSuffix(template.Kind, "Template"))))
	if err != nil {
		return nil, err
	}
	return m, machines.setStatus(ctx, name, `{"phase":"Provisioned"}`)
}

func (s *Simulator) join(ctx context.Context, m *object) error {
	machines := s.capi(kindMachine)
	if err := machines.setStatus(ctx, m.Name, fmt.Sprintf(`{"phase":"Running","addresses":[{"type":"ExternalIP","address":%q}]}`, address(m))); err != nil {
		return err
	}
	return machines.patch(ctx, m.Name, fmt.Sprintf(`{"metadata":{"labels":{%q:"true"}}}`, labelHealthy))
}

// checkHealth lets new members join, and applies BreakEtcdMember and StickEtcdMember.
func (s *Simulator) checkHealth(ctx context.Context, current members) (err error) {
	was := s.down
	if up := sim.Filter(current, joined); !s.breakMember.Load() {
		s.down = ""
	} else if s.down == "" && len(up) > 0 {
		s.down = up[len(up)-1].Name
	}
	s.again = s.again || s.down != was
	for _, m := range current {
		if !joined(m) && !s.stickMember.Load() {
			err = errors.Join(err, s.join(ctx, m))
		}
	}
	return err
}

// deleteMembers also drops the finalizer, which Cluster API adds even to a paused Machine.
func (s *Simulator) deleteMembers(ctx context.Context, ms members) (err error) {
	machines := s.capi(kindMachine)
	for _, m := range ms {
		err = errors.Join(err,
			ignoreNotFound(machines.client.Delete(ctx, m.Name, metav1.DeleteOptions{})),
			ignoreNotFound(machines.patch(ctx, m.Name, `{"metadata":{"finalizers":null}}`)))
	}
	return err
}

// removeEtcd deletes every member, because a Cluster's deletion waits for all of its Machines.
func (s *Simulator) removeEtcd(ctx context.Context) error {
	all, err := s.members(ctx)
	if err != nil {
		return err
	}
	return s.deleteMembers(ctx, all)
}
