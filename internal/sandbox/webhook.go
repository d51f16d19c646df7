package sandbox

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/version"

	"slipway/internal/sandbox/anywhere"
)

// validate runs the admission webhooks of the two kinds of Cluster.
func (m *Management) validate(ch change) error {
	var (
		webhook string
		err     error
	)
	switch k := ch.after.key(); {
	case ch.deleted:
	case k.kind == kindAnywhere:
		webhook, err = "validation.cluster.anywhere.amazonaws.com", anywhere.Validate(ch.before.unstructured(), ch.after.unstructured())
	case k.kind == kindCluster && ch.before != nil:
		m.registry.RLock()
		c := m.clusters[k]
		m.registry.RUnlock()
		if c != nil {
			webhook, err = "validation.cluster.cluster.x-k8s.io", c.validateTopology(ch.before.Spec.Topology, ch.after.Spec.Topology)
		}
	}
	if err != nil {
		return invalid(fmt.Errorf("admission webhook %q denied the request: %w", webhook, err))
	}
	return nil
}

func (c *Cluster) validateTopology(before, after *topology) error {
	if before == nil || after == nil || before.Version == after.Version {
		return nil
	}
	from := version.MustParseSemantic(before.Version)
	switch to, err := version.ParseSemantic(after.Version); {
	case err != nil:
		return fmt.Errorf("spec.topology.version: %q must be a valid semantic version", after.Version)
	case to.LessThan(from):
		return fmt.Errorf("spec.topology.version: version cannot be decreased from %q to %q", before.Version, after.Version)
	case to.Major() != from.Major() || to.Minor() > from.Minor()+1:
		return fmt.Errorf("spec.topology.version: version cannot be increased from %q to %q", before.Version, after.Version)
	}
	for _, m := range c.membersOf(before) {
		if m.version != before.Version || c.upgrading(m) {
			return fmt.Errorf("spec.topology.version: version cannot be changed: %s %s has yet to complete the upgrade to %s", m.Kind, m.Name, before.Version)
		}
	}
	return nil
}
