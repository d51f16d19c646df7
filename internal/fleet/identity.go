package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"slipway/internal/fault"
)

// Fingerprint tells how a kubeconfig leads to its server, and holds no credential.
//
// A cluster is the UID of its kube-system namespace, but any server can report any UID.
// So a Cluster object is given an entry only if its fingerprint shows that it leads to the real one.
type Fingerprint struct {
	Address     string `json:"address,omitempty"`     // empty if a proxy or a TLS name may lead elsewhere
	Authority   string `json:"authority,omitempty"`   // a hash of the CAs that verify the server; empty without its own
	Credentials string `json:"credentials,omitempty"` // a hash of the token and the client's key; empty without either
}

func (f Fingerprint) sameServer(other Fingerprint) bool {
	return f.Address != "" && f.Address == other.Address || f.Authority != "" && f.Authority == other.Authority
}

// sameKubeconfig holds after a move and after a restore, which both copy the Secret as it is.
func (f Fingerprint) sameKubeconfig(other Fingerprint) bool {
	return f.sameServer(other) && f.Credentials != "" && f.Credentials == other.Credentials
}

// fingerprint falls back on the address for a report that was stored without one.
func (r Report) fingerprint() Fingerprint {
	return cmp.Or(r.Fingerprint, Fingerprint{Address: EndpointKey(r.Endpoint)})
}

// Copy is a further Cluster object that leads to a cluster, as in the middle of a move. Nothing is read or written through it.
type Copy struct {
	ManagementID   string      `json:"managementId"`
	ManagementName string      `json:"managementName"`
	Source         Source      `json:"source"`
	Fingerprint    Fingerprint `json:"fingerprint,omitzero"`
}

func (o Copy) String() string { return o.Source.Object() + " in " + o.ManagementName }

// asCopy returns the Cluster object that a discovered cluster follows.
func (c Cluster) asCopy() Copy {
	return Copy{c.ManagementID, c.ManagementName, c.Source, cmp.Or(c.Discovery.Fingerprint, c.Report.fingerprint())}
}

func (c Cluster) verifies(other Copy) bool {
	return other.Fingerprint.sameServer(c.Report.fingerprint()) || other.Fingerprint.sameServer(c.Discovery.Fingerprint)
}

// DescribeCopy says why a copy needs a person's attention, to follow its name.
func (c Cluster) DescribeCopy(other Copy) string {
	switch {
	case !c.verifies(other):
		return "reports this cluster's UID from another address and under another CA, so Slipway follows it only if an admin adopts it"
	case other.Source.Paused || c.Source.Paused:
		return "describes this cluster too: finish the move, or delete the copy"
	case !other.Source.Stale.IsZero():
		return "described this cluster too when it was last read: if that management cluster is gone for good, remove it"
	case !c.Source.Stale.IsZero():
		return "describes this cluster too, with other credentials: if it is the restored one, an admin can adopt it"
	}
	return "describes this cluster too, and neither is paused, so two sets of controllers may replace each other's machines"
}

// Successor returns the copy that the cluster should follow from now on, if any.
// An object that still exists yields only to one with its very kubeconfig, and only while it is paused or out of sight.
func (c Cluster) Successor() (Copy, bool) {
	current := c.asCopy()
	heir := func(o Copy) bool { return o.Fingerprint.sameKubeconfig(current.Fingerprint) }
	wanted := []func(Copy) bool{func(o Copy) bool { return heir(o) && o.active() && !current.active() }}
	if !c.Discovered() {
		wanted = append(wanted, heir, c.verifies)
	}
	for _, want := range wanted {
		if i := slices.IndexFunc(c.Discovery.Copies, want); i >= 0 {
			return c.Discovery.Copies[i], true
		}
	}
	return Copy{}, false
}

// Adopt has the cluster follow one of its copies. The object that it followed so far becomes a copy.
func (c *Cluster) Adopt(next Copy, actor string, now time.Time) Event {
	copies := slices.DeleteFunc(slices.Clone(c.Discovery.Copies), func(o Copy) bool {
		return o.ManagementID == next.ManagementID && o.Source.UID == next.Source.UID
	})
	message := "Now follows " + next.String()
	if c.Discovered() {
		copies, message = append(copies, c.asCopy()), message+", in place of "+c.asCopy().String()
	}
	if c.AlsoImported = c.Imported(); c.Missing() {
		c.MissingSince, c.Problem, c.CheckedAt = time.Time{}, "", time.Time{} // it is not healthy until it has answered there
	}
	c.ManagementID, c.ManagementName = next.ManagementID, next.ManagementName
	c.Discovery.Copies, c.Discovery.Fingerprint = copies, next.Fingerprint
	c.SetSource(next.Source)
	return c.Event(now, actor, "cluster.move", message)
}

// Orphan takes the Cluster object from a discovered cluster. With no credentials of its own, the cluster is then missing.
// It keeps its labels, since they say who may see it.
func (c *Cluster) Orphan(why string, now time.Time) {
	if !c.Imported() {
		c.MissingSince, c.Problem = now, why
		c.Source = Source{Namespace: c.Source.Namespace, Name: c.Source.Name, UID: c.Source.UID}
		return
	}
	c.ManagementID, c.ManagementName, c.Source, c.AlsoImported = "", "", Source{}, false
	c.Version, c.Kind = c.Report.Version, cmp.Or(c.Hosted.Kind, External)
}

// Join makes an import of a cluster that is known by its Cluster object part of that entry.
func (c *Cluster) Join(imported Cluster, now time.Time) {
	c.AlsoImported, c.OwnLabels = true, imported.OwnLabels
	c.keepOwnLabels()
	c.Settings = imported.or(c.Settings)
	if c.Missing() {
		c.MissingSince = time.Time{}
		c.Orphan("", now)
	}
}

// ManagedElsewhere reports whether a management cluster other than itself describes the cluster, so that it outlives its import.
func (c Cluster) ManagedElsewhere() bool { return c.Discovered() && c.ManagementID != c.ID }

// Leave undoes Join for a cluster that is managed elsewhere.
func (c *Cluster) Leave() {
	c.AlsoImported, c.OwnLabels, c.Access, c.Hosted, c.Discovery.Watch = false, nil, Access{}, HostedCluster{}, Staleness{}
	c.SetSource(c.Source)
}

// DropCopiesIn forgets the copies in one management cluster.
func (c *Cluster) DropCopiesIn(managementID string) {
	c.Discovery.Copies = slices.DeleteFunc(slices.Clone(c.Discovery.Copies), func(o Copy) bool { return o.ManagementID == managementID })
}

// ReplaceManagement puts the entry that a management cluster was merged into in its place.
func (c *Cluster) ReplaceManagement(managementID string, heir Cluster) {
	if c.ManagementID == managementID {
		c.ManagementID, c.ManagementName = heir.ID, heir.Name
	}
	for i := range c.Discovery.Copies {
		if o := &c.Discovery.Copies[i]; o.ManagementID == managementID {
			o.ManagementID, o.ManagementName = heir.ID, heir.Name
		}
	}
}

// or returns the settings, with those of other in place of each that was left at its default.
func (s Settings) or(other Settings) Settings {
	if s.AllowInstallations = s.AllowInstallations || other.AllowInstallations; s.Utilities == nil {
		s.Utilities = other.Utilities
	}
	s.VersionTool = cmp.Or(s.VersionTool, other.VersionTool)
	return s
}

// Precedes reports whether c has the better right to an identity that both have: an admin's import, or else the older entry.
func (c Cluster) Precedes(other Cluster) bool {
	if c.Imported() != other.Imported() {
		return c.Imported()
	}
	return cmp.Or(c.CreatedAt.Compare(other.CreatedAt), cmp.Compare(c.ID, other.ID)) < 0
}

// Merged returns the one entry that takes the place of c and of a duplicate that it precedes, or why there can be none yet.
// It has c's ID and name, unless the duplicate holds a VPC, whose tags name the holder's ID.
// A duplicate that only reports the UID may be a clone, so it must bring nothing of its own: no claim, no settings and no history.
func (c Cluster) Merged(duplicate Cluster, hasHistory bool) (Cluster, error) {
	const same = "it is the same cluster as %s, and the two entries become one "
	busy := func(c Cluster) bool { return c.UpgradeID != "" || c.RolloutID != "" }
	switch claims := duplicate.VPCID != ""; {
	case !c.verifies(duplicate.asCopy()) && (claims || hasHistory || duplicate.AllowInstallations || duplicate.Utilities != nil || duplicate.VersionTool != ""):
		return c, fault.Errorf(fault.Conflict, "it reports the UID of %s from another address and under another CA, so the two entries stay apart until an admin removes one", c.Name)
	case claims && c.VPCID != "":
		return c, fault.Errorf(fault.Conflict, same+"once either %s or %s is released", c.Name, c.VPCID, duplicate.VPCID)
	case busy(duplicate), claims && busy(c):
		return c, fault.Errorf(fault.Conflict, same+"once neither has an active upgrade or rollout", c.Name)
	case claims:
		c.ID, c.Name, c.VPCID = duplicate.ID, duplicate.Name, duplicate.VPCID
	}
	c.Settings = c.or(duplicate.Settings)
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

// WhyPlanIsVoid says why an upgrade cannot go on under the Cluster object that its cluster now follows.
func (c Cluster) WhyPlanIsVoid() string {
	return fmt.Sprintf("the cluster now follows %s, and the plan names other objects: request the upgrade again, which does what is left", c.asCopy())
}
