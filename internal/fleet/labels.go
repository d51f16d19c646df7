package fleet

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"slipway/internal/account"
	"slipway/internal/display"
	"slipway/internal/fault"
)

const maxLabels = 64

var (
	labelKey   = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._/-]{0,316}$`)
	labelValue = regexp.MustCompile(`^[A-Za-z0-9._-]{0,63}$`)
)

// CleanLabels trims labels, and checks their characters and lengths against Kubernetes' limits.
func CleanLabels(labels map[string]string) (map[string]string, error) {
	if len(labels) > maxLabels {
		return nil, fault.Errorf(fault.Invalid, "%d labels are more than the limit of %d", len(labels), maxLabels)
	}
	clean := make(map[string]string, len(labels))
	for _, typed := range slices.Sorted(maps.Keys(labels)) {
		key, value := strings.TrimSpace(typed), strings.TrimSpace(labels[typed])
		if !labelKey.MatchString(key) || !labelValue.MatchString(value) {
			return nil, fault.Errorf(fault.Invalid, "the label %q may hold only letters, digits and . _ -, with at most 63 in its value and 317 in its key", display.Sanitize(key+"="+value))
		}
		if _, twice := clean[key]; twice {
			return nil, fault.Errorf(fault.Invalid, "the label %q is given twice", key)
		}
		clean[key] = value
	}
	return clean, nil
}

// EditableLabels returns the labels that Relabel replaces. They exclude those of a discovered cluster's Cluster object.
func (c Cluster) EditableLabels() map[string]string {
	labels := map[string]string{}
	if c.Imported() && c.Discovered() {
		maps.Copy(labels, c.OwnLabels)
	} else {
		maps.Copy(labels, c.Labels)
	}
	return labels
}

// Relabel replaces the labels of an imported cluster, and returns an audit event if they changed.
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
	c.applyOwnLabels()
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

// toolDomains are the label prefixes that tools use internally.
var toolDomains = []string{"x-k8s.io", "k8s.io", "app.kubernetes.io", "fluxcd.io", "argoproj.io", "helm.sh", "cattle.io", "crossplane.io", "kapp.k14s.io"}

// TeamLabels returns the cluster's labels without those that tools set for their own use. Selectors still see them all.
func (c Cluster) TeamLabels() map[string]string {
	labels := maps.Clone(c.Labels)
	maps.DeleteFunc(labels, func(key, _ string) bool {
		return InDomain(key, toolDomains...) || strings.HasPrefix(key, "crossplane-")
	})
	for _, d := range c.Drivers {
		if isToolLabel := d.Info().IsToolLabel; isToolLabel != nil {
			maps.DeleteFunc(labels, isToolLabel)
		}
	}
	return labels
}

// InDomain reports whether a label's prefix is one of the domains, or a subdomain of one.
func InDomain(key string, domains ...string) bool {
	prefix, _, _ := strings.Cut(key, "/")
	return slices.ContainsFunc(domains, func(domain string) bool { return strings.HasSuffix("."+prefix, "."+domain) })
}
