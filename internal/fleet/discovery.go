package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// Discovery is what discovery knows about a cluster besides its Source, which describes the Cluster object.
type Discovery struct {
	Fingerprint Fingerprint `json:"fingerprint,omitzero"` // identifies the kubeconfig in the Cluster object's Secret
	Copies      []Copy      `json:"copies,omitempty"`
	Duplicate   string      `json:"duplicate,omitempty"` // why another entry for the same cluster cannot be merged yet
	Watch       Staleness   `json:"watch,omitzero"`      // for a management cluster, the state of its watch
}

// Listing is the result of listing a management cluster's Cluster objects.
type Listing struct {
	Sources  []Source
	Complete bool // if false, Sources is empty and no cluster counts as deleted
	Stale    Staleness
}

// Staleness says since when and why data from a management cluster is out of date. The zero value means up to date.
type Staleness struct {
	Since time.Time `json:"since"`
	Why   string    `json:"why"`
}

// IsZero reports whether the data is up to date.
func (s Staleness) IsZero() bool { return s.Why == "" }

// Merge returns next, but keeps the original start time if the data was already stale.
func (s Staleness) Merge(next Staleness) Staleness {
	if !s.IsZero() && !next.IsZero() {
		next.Since = s.Since
	}
	return next
}

// Merge returns the Source to store after a watch event.
// A partly decoded Source never replaces a complete one, since it would show too few groups and machines.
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
		next.Groups[i] = before[g.String()].merge(g, now)
	}
	next.Stale = s.Stale.Merge(watch)
	return next
}

// keepDenied keeps the old MachinePools and etcd if RBAC no longer allows listing them. It returns the denial if it kept any.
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

// DiscoveryFindings returns problems with the cluster's discovery, and with its watch if it is a management cluster.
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
			WithSeverity(Severity{"unverified": oneIf(!c.sameServerAs(other)), "both active": oneIf(other.active() && c.asCopy().active())})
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
