package fleet

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"slipway/internal/fault"
)

// ImageState says how a group compares with the newest patch and image of its minor.
type ImageState string

// The states of a group's image.
const (
	ImageBehind  ImageState = "behind"
	ImageUnknown ImageState = "unknown" // there is nothing to compare, which never reads as current
	ImageCurrent ImageState = "current"
)

// ImageStates lists every state of an image.
var ImageStates = []ImageState{ImageBehind, ImageUnknown, ImageCurrent}

// ImageStatus is what one group runs, and what it could.
type ImageStatus struct {
	ClusterID   string `json:"clusterId"`
	ClusterName string `json:"clusterName"`
	Kind        string `json:"kind"`
	Name        string `json:"name"`
	Size        int    `json:"size"`

	Runs    GroupImage `json:"runs"`
	Systems []NodeInfo `json:"systems,omitempty"`
	Newest  GroupImage `json:"newest,omitzero"`
	// Recommended is set if Newest comes from the cloud service, and not from the catalog.
	Recommended bool `json:"recommended,omitempty"`

	State ImageState `json:"state"`
	Why   string     `json:"why,omitempty"` // a clause, if Runs and Newest do not explain the state
	// BehindSince is when Newest was released, or when Slipway first saw the group behind if that is earlier.
	BehindSince time.Time `json:"behindSince,omitzero"`
	SeenAt      time.Time `json:"-"` // the cluster's last successful probe
}

// ImageStatuses compares each of a cluster's groups with the catalog, or with the release that its service recommends.
// The earlier statuses tell since when a group has been behind.
func (cat Catalog) ImageStatuses(c Cluster, nodes []Node, earlier []ImageStatus, now time.Time) (all []ImageStatus) {
	if c.Missing() {
		return nil
	}
	inventory := c.UpgradeInventory(nodes)
	for _, g := range inventory.Groups {
		all = append(all, cat.hostedStatus(c, g))
	}
	for _, g := range c.Source.Groups {
		if !g.Hosted {
			all = append(all, cat.groupStatus(c, g, inventory))
		}
	}
	since := make(map[[2]string]time.Time, len(earlier))
	for _, s := range earlier {
		since[[2]string{s.Kind, s.Name}] = s.BehindSince
	}
	for i := range all {
		s := &all[i]
		s.ClusterID, s.ClusterName = c.ID, c.Name
		if problem := cmp.Or(c.Problem, c.Hosted.Problem); problem != "" && s.State == ImageCurrent {
			s.State, s.Why = ImageUnknown, "the cluster cannot be read: "+problem
		}
		switch before := since[[2]string{s.Kind, s.Name}]; s.State {
		case ImageBehind:
			s.BehindSince = slices.MinFunc([]time.Time{now, cmp.Or(before, now), cmp.Or(s.BehindSince, now)}, time.Time.Compare).UTC().Truncate(time.Second)
		case ImageUnknown: // a failed read does not start the count again
			s.BehindSince = before
		case ImageCurrent:
			s.BehindSince = time.Time{}
		}
	}
	return all
}

func (cat Catalog) hostedStatus(c Cluster, g NodeGroup) ImageStatus {
	s := ImageStatus{Kind: g.Kind, Name: g.Name, Size: g.Size, Systems: g.Systems, Runs: GroupImage{Version: g.Version, Image: g.Release}, State: ImageUnknown}
	has, newest := g.Release, g.Recommended
	if g.OwnImage {
		entry, _ := cat.newest(c.Labels, MinorOf(g.Version))
		has, newest = g.TemplateVersion, entry.templateVersionFor(g)
		s.Runs.Template, s.Runs.TemplateVersion = g.Template, has
		if newest == "" {
			s.Why = "it has an image of its own, and the catalog has no version of its template for " + MinorOf(g.Version)
			return s
		}
		s.Newest, s.BehindSince = GroupImage{Template: g.Template, TemplateVersion: newest}, entry.Released
	} else {
		s.Newest, s.BehindSince, s.Recommended = GroupImage{Image: newest}, g.RecommendedAt, true
	}
	switch {
	case has == "" || newest == "":
		s.Why = cmp.Or(g.ReleaseProblem, "its release has not been read yet")
	case CompareReleases(has, newest) < 0:
		s.State = ImageBehind
	default:
		s.State = ImageCurrent
	}
	return s
}

func (cat Catalog) groupStatus(c Cluster, g Group, inventory Inventory) ImageStatus {
	s := ImageStatus{Kind: g.Kind, Name: g.Name, Size: g.Replicas, Systems: g.Systems, Runs: GroupImage{Version: g.Version, Image: g.Image}, State: ImageUnknown}
	entry, found := cat.newest(c.Labels, MinorOf(g.Version))
	if !found {
		s.Why = "the catalog has no entry of " + MinorOf(g.Version) + " for it"
		return s
	}
	provider, patches := ProviderOf(g.TemplateKind), 0
	target, err := entry.targetFor(c, g, inventory)
	if err != nil {
		s.Why = fault.MessageOf(err)
		return s
	}
	image := cmp.Or(target.Image, entry.Images[provider])
	s.Newest.Image, _, _ = strings.Cut(image, " ") // a checksum may follow
	if version, err := ParseVersion(g.Version); err == nil && inventory.PatchPicker == "" {
		s.Newest.Version, patches = entry.Version.String(), version.Compare(entry.Version)
	}
	switch s.BehindSince = entry.Released; {
	case patches < 0:
		s.State = ImageBehind
	case patches > 0:
		s.Why = "it is past the catalog's " + entry.Version.String()
	case g.Image == "":
		s.Why = cmp.Or(g.ImageProblem, "its image has not been read yet")
	case image == "":
		s.Why = "the catalog has no image of " + entry.Version.String() + " for " + provider
	case !namesImage(s.Newest.Image, g.Image):
		s.State = ImageBehind
	case g.Rolling || g.Unfinished != "":
		s.State, s.Why = ImageBehind, "its template has the image, but its roll has not ended"
	default:
		s.State = ImageCurrent
	}
	return s
}

// namesImage reports whether the catalog names the image, in full or by its last part, as with the version of an image in Azure.
func namesImage(named, image string) bool {
	return named == image || strings.HasSuffix(image, "/"+named) || strings.HasSuffix(image, ":"+named)
}
