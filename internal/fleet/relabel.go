package fleet

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"slipway/internal/account"
	"slipway/internal/display"
	"slipway/internal/fault"
)

// EditableLabels returns the labels that Relabel replaces. A cluster that is discovered too keeps those of its Cluster object beneath them.
func (c Cluster) EditableLabels() map[string]string {
	labels := map[string]string{}
	if c.Imported() && c.Discovered() {
		maps.Copy(labels, c.OwnLabels)
	} else {
		maps.Copy(labels, c.Labels)
	}
	return labels
}

// Relabel replaces the labels of an imported cluster, and returns what the audit trail should say, if anything has changed.
func (c *Cluster) Relabel(typed map[string]string, by account.User, now time.Time) ([]Event, error) {
	before := c.EditableLabels()
	if maps.Equal(typed, before) {
		return nil, nil
	}
	if !c.Imported() {
		return nil, fault.Errorf(fault.Conflict, "%s was not imported, and takes its labels from the Cluster object %s/%s: change them there", c.Name, display.Sanitize(c.Source.Namespace), display.Sanitize(c.Source.Name))
	}
	labels, err := CleanLabels(typed)
	if err != nil || maps.Equal(labels, before) {
		return nil, err
	}
	c.Labels, c.OwnLabels = c.Source.Labels, labels
	c.keepOwnLabels()
	message := "Changed its labels from " + cmp.Or(FormatLabels(before), "none") + " to " + cmp.Or(FormatLabels(labels), "none")
	return []Event{c.Event(now, by.Name, "cluster.label", message)}, nil
}

// FormatLabels writes labels as people type them, as in "env=prod, team=shop".
func FormatLabels(labels map[string]string) string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, key+"="+labels[key])
	}
	return strings.Join(pairs, ", ")
}

// checkRoleAtRequest refuses an approver whose role takes in a cluster only since its labels changed. Nil labels were not recorded.
func checkRoleAtRequest(by account.User, cluster string, requested map[string]string) error {
	if requested == nil || by.Clusters(account.Approver).Matches(requested) {
		return nil
	}
	return fault.Errorf(fault.Forbidden, "your role did not reach %s when this was requested, and a change of labels weakens no request: ask an approver for its earlier labels, or have it requested again", cluster)
}

// CheckRoleAtRequest says why an approver may not approve, override or waive for the upgrade, since its cluster's labels have changed.
func (u *Upgrade) CheckRoleAtRequest(by account.User) error {
	return checkRoleAtRequest(by, u.ClusterName, u.Scheduling.Labels)
}

// CheckRoleAtRequest says why an approver may not approve the rollout, since the labels of one of its clusters have changed.
func (r *Rollout) CheckRoleAtRequest(by account.User) error {
	for _, m := range r.Members {
		if err := checkRoleAtRequest(by, m.ClusterName, m.Labels); err != nil {
			return err
		}
	}
	return nil
}

// TightenPolicy holds the rollout to the policy that a member's labels call for now. It keeps the first labels that it is told of.
func (r *Rollout) TightenPolicy(m *Member, labels map[string]string, rules Rules) {
	r.Policy, m.Labels = r.Policy.And(rules.PolicyFor(labels)), firstLabels(m.Labels, labels)
}

// firstLabels is never nil, so that a cluster with no labels is told from a request that has recorded none.
func firstLabels(recorded, present map[string]string) map[string]string {
	switch {
	case recorded != nil:
		return recorded
	case present != nil:
		return present
	}
	return map[string]string{}
}
