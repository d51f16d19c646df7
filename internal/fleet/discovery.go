package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Discovery is what Slipway keeps of a cluster's discovery, beside its Source.
type Discovery struct {
	Fingerprint Fingerprint `json:"fingerprint,omitzero"` // of the kubeconfig Secret of its Source
	Copies      []Copy      `json:"copies,omitempty"`
	Duplicate   string      `json:"duplicate,omitempty"` // why another entry for the same cluster cannot be merged yet
	Watch       Staleness   `json:"watch,omitzero"`      // of a management cluster
}

// Listing is what a management cluster says of its clusters.
type Listing struct {
	Sources  []Source
	Complete bool // without it there are no Sources, and none has gone
	Stale    Staleness
}

// Staleness says since when, and why, a management cluster's word is no longer kept current. It is zero while it is.
type Staleness struct {
	Since time.Time `json:"since"`
	Why   string    `json:"why"`
}

// IsZero reports whether what it speaks of is current.
func (s Staleness) IsZero() bool { return s.Why == "" }

// Merge returns the staleness that follows s. Nothing gets younger until it is current again.
func (s Staleness) Merge(next Staleness) Staleness {
	if !s.IsZero() && !next.IsZero() {
		next.Since = s.Since
	}
	return next
}

// Merge returns what to keep of a Cluster object once its management cluster has described it anew, through a watch that may be stale.
// A partial description replaces no whole one: it would show fewer groups and machines than there are.
func (s Source) Merge(next Source, watch Staleness, now time.Time) Source {
	if why := next.Undecodable; why != "" {
		watch = watch.Merge(Staleness{Since: now, Why: why})
		if labels := next.Labels; s.UID == next.UID {
			next = s
			next.Labels = labels
		}
		next.Refusal, next.Undecodable = why, ""
	}
	if why := next.keepDenied(s); why != "" {
		watch = watch.Merge(Staleness{Since: now, Why: why})
	}
	before := make(map[string]Group, len(s.Groups))
	for _, g := range s.Groups {
		before[g.String()] = g
	}
	next.Groups = slices.Clone(next.Groups)
	for i, g := range next.Groups {
		next.Groups[i] = before[g.String()].then(g, now)
	}
	next.Stale = s.Stale.Merge(watch)
	return next
}

// keepDenied keeps the pools and the etcd of the same object that may no longer be listed, and says why if it kept any.
func (s *Source) keepDenied(old Source) (why string) {
	if s.EtcdDenied != "" && s.UID == old.UID && s.Etcd.Name == old.Etcd.Name && old.Etcd.Replicas > 0 {
		old.Etcd.Problem = cmp.Or(old.Etcd.Problem, s.Etcd.Problem)
		s.Etcd, why = old.Etcd, s.EtcdDenied
	}
	for _, g := range old.Groups {
		if s.PoolsDenied != "" && s.UID == old.UID && g.Kind == PoolKind {
			s.Groups, why = append(slices.Clip(s.Groups), g), s.PoolsDenied
		}
	}
	s.PoolsDenied, s.EtcdDenied = "", ""
	return why
}

// Object names the Cluster object, as in "Cluster default/prod".
func (s Source) Object() string { return fmt.Sprintf("Cluster %s/%s", s.Namespace, s.Name) }

// active reports whether controllers are known to act on the object.
func (o Copy) active() bool { return !o.Source.Paused && o.Source.Stale.IsZero() }

// DiscoveryFindings returns what is amiss in how a cluster is discovered, or in how it discovers others.
func (c Cluster) DiscoveryFindings() []Finding {
	source := Findings{At: c.Source.Stale.Since}
	if stale := c.Source.Stale; !stale.IsZero() {
		source.Add(CheckDiscovery, "source", "what Slipway shows of %s may be out of date: %s", c.Source.Object(), stale.Why)
	}
	watch := Findings{At: c.Discovery.Watch.Since}
	if stale := c.Discovery.Watch; !stale.IsZero() && c.Problem == "" {
		watch.Add(CheckDiscovery, "watch", "the clusters that it manages are not kept current: %s", stale.Why)
	}
	own := Findings{At: c.CheckedAt}
	for _, other := range c.Discovery.Copies {
		own.Add(CheckDiscovery, "copy "+other.Source.UID, "%s %s", other, c.DescribeCopy(other)).
			WithSeverity(Severity{"unverified": oneIf(!c.verifies(other)), "both active": oneIf(other.active() && c.asCopy().active())})
	}
	if why := c.Discovery.Duplicate; why != "" {
		own.Add(CheckDiscovery, "duplicate", "%s", why)
	}
	if why := c.Report.ImportProblem; why != "" {
		own.Add(CheckCredential, "import", "the credentials of its import fail, so it is read through %s: %s", c.Source.Object(), why)
	}
	if c.Missing() {
		own.At = c.MissingSince
		own.Add(CheckDiscovery, "missing", "it is missing, and keeps %s until an admin removes it: %s", cmp.Or(c.VPCID, "its history"), c.Problem)
	}
	return slices.Concat(source.List, watch.List, own.List)
}
