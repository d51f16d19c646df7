package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"slipway/internal/fault"
)

// Fingerprint identifies the server and credentials of a kubeconfig, without revealing the credentials.
//
// A cluster is identified by the UID of its kube-system namespace, but any server can claim any UID.
// So a Cluster object takes over an existing entry only if the fingerprints match too.
type Fingerprint struct {
	Address     string `json:"address,omitempty"`     // empty if a proxy or a TLS server name could redirect the connection
	Authority   string `json:"authority,omitempty"`   // a hash of the kubeconfig's CAs; empty if it has none
	Credentials string `json:"credentials,omitempty"` // a hash of the token and the client's key; empty without either
}

func (f Fingerprint) sameServer(other Fingerprint) bool {
	return f.Address != "" && f.Address == other.Address || f.Authority != "" && f.Authority == other.Authority
}

// sameKubeconfig is true after a clusterctl move or a restore, since both copy the Secret unchanged.
func (f Fingerprint) sameKubeconfig(other Fingerprint) bool {
	return f.sameServer(other) && f.Credentials != "" && f.Credentials == other.Credentials
}

// fingerprint falls back to the endpoint for older reports, which have no fingerprint.
func (r Report) fingerprint() Fingerprint {
	return cmp.Or(r.Fingerprint, Fingerprint{Address: EndpointKey(r.Endpoint)})
}

// Copy is an additional Cluster object for the same cluster, as during clusterctl move. Slipway does not read or write the cluster through it.
type Copy struct {
	ManagementID   string      `json:"managementId"`
	ManagementName string      `json:"managementName"`
	Source         Source      `json:"source"`
	Fingerprint    Fingerprint `json:"fingerprint,omitzero"`
}

func (o Copy) String() string { return o.Source.Object() + " in " + o.ManagementName }

// asCopy returns a discovered cluster's current Cluster object, in the form of a Copy.
func (c Cluster) asCopy() Copy {
	return Copy{c.ManagementID, c.ManagementName, c.Source, cmp.Or(c.Discovery.Fingerprint, c.Report.fingerprint())}
}

func (c Cluster) sameServerAs(other Copy) bool {
	return other.Fingerprint.sameServer(c.Report.fingerprint()) || other.Fingerprint.sameServer(c.Discovery.Fingerprint)
}

// DescribeCopy says why a copy needs attention. The text continues a sentence that starts with the copy's name.
func (c Cluster) DescribeCopy(other Copy) string {
	switch {
	case !c.sameServerAs(other):
		return "reports this cluster's UID from another address and under another CA, so Slipway uses it only if an admin adopts it"
	case other.Source.Paused || c.Source.Paused:
		return "describes this cluster too: finish the move, or delete the copy"
	case !other.Source.Stale.IsZero():
		return "described this cluster too when it was last read: if that management cluster is gone for good, remove it"
	case !c.Source.Stale.IsZero():
		return "describes this cluster too, with other credentials: if it is the restored one, an admin can adopt it"
	}
	return "describes this cluster too, and neither is paused, so two sets of controllers may replace each other's machines"
}

// Successor returns the copy that should become the cluster's Cluster object, if any.
// An object that still exists is replaced only while it is paused or stale, and only by a copy with the same kubeconfig.
func (c Cluster) Successor() (Copy, bool) {
	current := c.asCopy()
	sameKubeconfig := func(o Copy) bool { return o.Fingerprint.sameKubeconfig(current.Fingerprint) }
	wanted := []func(Copy) bool{func(o Copy) bool { return sameKubeconfig(o) && o.active() && !current.active() }}
	if !c.Discovered() {
		wanted = append(wanted, sameKubeconfig, c.sameServerAs)
	}
	for _, want := range wanted {
		if i := slices.IndexFunc(c.Discovery.Copies, want); i >= 0 {
			return c.Discovery.Copies[i], true
		}
	}
	return Copy{}, false
}

// Adopt makes a copy the cluster's Cluster object. The previous object becomes a copy.
func (c *Cluster) Adopt(next Copy, actor string, now time.Time) Event {
	copies := slices.DeleteFunc(slices.Clone(c.Discovery.Copies), func(o Copy) bool {
		return o.ManagementID == next.ManagementID && o.Source.UID == next.Source.UID
	})
	message := "Now uses " + next.String()
	if c.Discovered() {
		copies, message = append(copies, c.asCopy()), message+", in place of "+c.asCopy().String()
	}
	if c.AlsoImported = c.Imported(); c.Missing() {
		c.MissingSince, c.Problem, c.CheckedAt = time.Time{}, "", time.Time{} // it counts as importing until the next probe
	}
	c.ManagementID, c.ManagementName = next.ManagementID, next.ManagementName
	c.Discovery.Copies, c.Discovery.Fingerprint = copies, next.Fingerprint
	c.SetSource(next.Source)
	return c.Event(now, actor, "cluster.move", message)
}

// Orphan detaches a discovered cluster from its Cluster object. Unless it was also imported, it becomes missing.
// It keeps its labels, since they control who may see it.
func (c *Cluster) Orphan(why string, now time.Time) {
	if !c.Imported() {
		c.MissingSince, c.Problem = now, why
		c.Source = Source{Namespace: c.Source.Namespace, Name: c.Source.Name, UID: c.Source.UID}
		return
	}
	c.ManagementID, c.ManagementName, c.Source, c.AlsoImported = "", "", Source{}, false
	c.Version, c.Kind = c.Report.Version, cmp.Or(c.Hosted.Kind, External)
}

// AddImport merges an import into the entry of the same cluster, which discovery found first.
func (c *Cluster) AddImport(imported Cluster, now time.Time) {
	c.AlsoImported, c.OwnLabels = true, imported.OwnLabels
	c.applyOwnLabels()
	c.Settings = imported.withFallback(c.Settings)
	if c.Missing() {
		c.MissingSince = time.Time{}
		c.Orphan("", now)
	}
}

// ManagedElsewhere reports whether another cluster holds this one's Cluster object. If so, the entry stays when its import is removed.
func (c Cluster) ManagedElsewhere() bool { return c.Discovered() && c.ManagementID != c.ID }

// DropImport undoes AddImport for a cluster that is managed elsewhere.
func (c *Cluster) DropImport() {
	c.AlsoImported, c.OwnLabels, c.Access, c.Hosted, c.Discovery.Watch = false, nil, Access{}, HostedCluster{}, Staleness{}
	c.SetSource(c.Source)
}

// DropCopiesIn removes the copies that are in the given management cluster.
func (c *Cluster) DropCopiesIn(managementID string) {
	c.Discovery.Copies = slices.DeleteFunc(slices.Clone(c.Discovery.Copies), func(o Copy) bool { return o.ManagementID == managementID })
}

// ReplaceManagement updates references to a management cluster after it was merged into another entry.
func (c *Cluster) ReplaceManagement(managementID string, merged Cluster) {
	if c.ManagementID == managementID {
		c.ManagementID, c.ManagementName = merged.ID, merged.Name
	}
	for i := range c.Discovery.Copies {
		if o := &c.Discovery.Copies[i]; o.ManagementID == managementID {
			o.ManagementID, o.ManagementName = merged.ID, merged.Name
		}
	}
}

// withFallback fills each setting that is at its default from other.
func (s Settings) withFallback(other Settings) Settings {
	if s.AllowInstallations = s.AllowInstallations || other.AllowInstallations; s.Utilities == nil {
		s.Utilities = other.Utilities
	}
	s.VersionTool = cmp.Or(s.VersionTool, other.VersionTool)
	return s
}

// Precedes reports whether c has priority over a duplicate entry: an imported entry wins, and then the older one.
func (c Cluster) Precedes(other Cluster) bool {
	if c.Imported() != other.Imported() {
		return c.Imported()
	}
	return cmp.Or(c.CreatedAt.Compare(other.CreatedAt), cmp.Compare(c.ID, other.ID)) < 0
}

// Merged returns the entry that replaces c and a duplicate that it precedes, or an error if they cannot be merged yet.
// The result has c's ID and name, unless the duplicate has claimed a VPC, whose tags contain its ID.
// A duplicate that matches only by UID may be a clone, so it is merged only if it has no claim, settings or history.
func (c Cluster) Merged(duplicate Cluster, hasHistory bool) (Cluster, error) {
	const same = "it is the same cluster as %s, and the two entries become one "
	busy := func(c Cluster) bool { return c.UpgradeID != "" || c.Reserved }
	switch claims := duplicate.VPCID != ""; {
	case !c.sameServerAs(duplicate.asCopy()) && (claims || hasHistory || duplicate.AllowInstallations || duplicate.Utilities != nil || duplicate.VersionTool != ""):
		return c, fault.Errorf(fault.Conflict, "it reports the UID of %s from another address and under another CA, so the two entries stay apart until an admin removes one", c.Name)
	case claims && c.VPCID != "":
		return c, fault.Errorf(fault.Conflict, same+"once either %s or %s is released", c.Name, c.VPCID, duplicate.VPCID)
	case busy(duplicate), claims && busy(c):
		return c, fault.Errorf(fault.Conflict, same+"once neither has an active upgrade or rollout", c.Name)
	case claims:
		c.ID, c.Name, c.VPCID = duplicate.ID, duplicate.Name, duplicate.VPCID
	}
	c.Settings = c.withFallback(duplicate.Settings)
	c.Discovery.Copies = slices.Concat(c.Discovery.Copies, duplicate.Discovery.Copies)
	if duplicate.Discovered() {
		c.Discovery.Copies = append(c.Discovery.Copies, duplicate.asCopy())
	}
	return c, nil
}

// UnmergedDuplicate reports whether the cluster is a discovered duplicate that could not be merged, which an admin may therefore remove.
func (c Cluster) UnmergedDuplicate() bool {
	return c.Discovery.Duplicate != "" && c.Discovered() && !c.Imported()
}

// WhyPlanIsVoid explains why an upgrade cannot continue after the cluster switched to another Cluster object.
func (c Cluster) WhyPlanIsVoid() string {
	return fmt.Sprintf("the cluster now uses %s, but the plan refers to the previous objects: request the upgrade again, which does what is left", c.asCopy())
}
