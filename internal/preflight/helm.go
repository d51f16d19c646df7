package preflight

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

const (
	// helmTimeout leaves the other checks their share of a run's deadline.
	helmTimeout = 30 * time.Second
	maxRecords  = 10_000
	// maxCharts is how many charts get a result of their own. The others share one.
	maxCharts = 20
	// maxNamed is how many of a release's objects are named.
	maxNamed = 3
)

// deployedRecords selects what "helm upgrade" compares with, also after an upgrade that failed.
// A Secret holds up to 1 MiB, so a page of them stays within the limit of one response.
var deployedRecords = kube.Query{
	Resource: schema.GroupVersionResource{Version: "v1", Resource: "secrets"},
	Labels:   "owner=helm,status=deployed",
	Fields:   "type=helm.sh/release.v1",
	PageSize: 20,
}

// checkHelm finds removed APIs in the manifests that Helm has stored. The live objects may be fine:
// the API server converts those, but Helm cannot upgrade a release whose old manifest it cannot parse.
func checkHelm(ctx context.Context, c *kube.Client, removed []fleet.Removal) ([]fleet.Result, error) {
	k := Check{Cause: fleet.CauseHelm}
	if len(removed) == 0 {
		return k.OrPass("The upgrade removes no API that a Helm release could have"), nil
	}
	scan, err := newHelmScan(ctx, c, removed)
	if err == nil {
		err = scan.run(ctx, c)
	}

	switch _, denied := errors.AsType[*kube.DeniedError](err); {
	case ctx.Err() != nil:
		return nil, cmp.Or(err, ctx.Err())
	case denied:
		r := fleet.FailedRead(k.Cause, "Helm was not checked, since Slipway may not read its release records. "+
			"That takes the optional RBAC rule in rbac-helm.yaml: "+kube.Rule("list", deployedRecords.Resource))
		r.Subject, r.Fix, r.Optional = fleet.HelmLeftOut.Subject, "apply rbac-helm.yaml, if Slipway may read Secrets", true
		k.Add(r)
	case errors.Is(err, errTooManyRecords):
		k.unchecked("Not every Helm release was checked: " + err.Error())
	case err != nil: // One Secret that the API server cannot decrypt fails the list. If this is an outage, the next check fails too.
		k.readFailed("Not every Helm release was checked: " + fault.MessageOf(err))
	}
	reportReleases(&k, slices.Collect(maps.Values(scan.releases)))
	return k.OrPass("No removed API is in the stored manifests of " + display.Count(len(scan.releases), "deployed Helm release")), nil
}

// release is all that is kept of a Helm release.
type release struct {
	name, chart string // as in "Release shop/web" and "web 1.2.0"
	revision    int
	broken      error // why its record could not be read
	removed     objectNames
	unserved    objectNames
	needs       []string // what a chart must do instead, as in "uses batch/v1"
}

// objectNames names the first few objects, and counts the rest.
type objectNames struct {
	first []string
	more  int
}

func (n *objectNames) add(o manifestObject) {
	if len(n.first) == maxNamed {
		n.more++
		return
	}
	n.first = append(n.first, o.apiVersion+" "+nameOnly(o.kind)+" "+nameOnly(o.name))
}

func (n objectNames) String() string {
	if n.more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(n.first, ", "), n.more)
	}
	return display.ListNames(n.first)
}

var (
	namePattern    = regexp.MustCompile(`^[\w.:+-]{1,253}$`)
	versionPattern = regexp.MustCompile(`^v\d{1,3}((alpha|beta)\d{1,3})?$`)
)

// nameOnly keeps other text out of a result, where a record has that in place of a name or a version.
func nameOnly(text string) string {
	if namePattern.MatchString(text) {
		return text
	}
	return "(unknown)"
}

// removedKind is a removal as a manifest spells it.
type removedKind struct {
	fleet.Removal
	kind string // empty if the cluster does not serve it
}

// is takes the kind from discovery, since a custom resource can have any plural. Without that, it goes by the usual plurals.
func (r removedKind) is(kind string) bool {
	if r.kind != "" {
		return kind == r.kind
	}
	kind = strings.ToLower(kind)
	return slices.Contains([]string{kind, kind + "s", kind + "es", strings.TrimSuffix(kind, "y") + "ies"}, r.Resource)
}

// helmScan is one pass over a cluster's records.
type helmScan struct {
	removed  map[string][]removedKind // by apiVersion
	served   kube.APIs
	left     helmBudget
	timeout  time.Duration
	releases map[string]release
}

func newHelmScan(ctx context.Context, c *kube.Client, removed []fleet.Removal) (s helmScan, err error) {
	s = helmScan{removed: map[string][]removedKind{}, left: fullHelmBudget, timeout: helmTimeout, releases: map[string]release{}}
	if s.served, err = c.APIs(ctx); err != nil {
		return s, err
	}
	for _, r := range removed {
		served, err := c.Served(ctx, s.served, resourceOf(r))
		if _, outage := Gap(err); outage != nil {
			return s, outage
		}
		api := resourceOf(r).GroupVersion().String()
		s.removed[api] = append(s.removed[api], removedKind{r, served.Kind})
	}
	return s, nil
}

func (s *helmScan) run(ctx context.Context, c *kube.Client) error {
	ctx, cancel := context.WithTimeoutCause(ctx, s.timeout, fault.Errorf(fault.Unavailable, "reading the records took more than %s", display.Duration(s.timeout)))
	defer cancel()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)

	err := kube.Each(ctx, c, deployedRecords, func(secret helmSecret) {
		if ctx.Err() != nil {
			return
		}
		r := s.read(ctx, secret)
		switch {
		case errors.Is(r.broken, errTooManyRecords):
			stop(errTooManyRecords)
		case ctx.Err() == nil && r.revision >= s.releases[r.name].revision: // concurrent upgrades leave several deployed, and Helm takes the last
			s.releases[r.name] = r
		}
	})
	return cmp.Or(context.Cause(ctx), err)
}

func (s *helmScan) read(ctx context.Context, secret helmSecret) release {
	meta := secret.Meta
	revision, _ := strconv.Atoi(meta.Labels.Version)
	r := release{name: "Release " + nameOnly(meta.Namespace) + "/" + nameOnly(cmp.Or(meta.Labels.Name, meta.Name)), revision: max(0, revision)}
	record, err := s.left.unpack(secret.Data.Release)
	if r.broken = err; err != nil {
		return r
	}
	r.chart = nameOnly(record.Chart.Meta.Name) + " " + nameOnly(record.Chart.Meta.Version)
	r.broken = s.left.eachObject(ctx, record.Manifest, func(o manifestObject) {
		candidates := s.removed[o.apiVersion]
		switch i := slices.IndexFunc(candidates, func(r removedKind) bool { return r.is(o.kind) }); {
		case i >= 0 && candidates[i].Successor == "":
			r.removed.add(o)
			r.needs = appendNew(r.needs, "has no "+candidates[i].Resource)
		case i >= 0:
			r.removed.add(o)
			r.needs = appendNew(r.needs, "uses "+candidates[i].Successor)
		case s.isGone(o.apiVersion):
			r.unserved.add(o)
		}
	})
	return r
}

// isGone reports whether the cluster has dropped that version of an API group. A group that is missing altogether
// is a CRD that is not installed, except for extensions, which went with its last version.
func (s *helmScan) isGone(apiVersion string) bool {
	group, version, _ := strings.Cut(apiVersion, "/")
	versions, known := s.served[group]
	return (known || group == "extensions") && versionPattern.MatchString(version) && !slices.Contains(versions, version)
}

// reportReleases gives a blocker for each chart and version, since the fix is the same wherever that is installed.
func reportReleases(k *Check, releases []release) {
	byChart := map[string][]release{}
	var stuck, broken []fleet.Offender
	for _, r := range releases {
		if len(r.removed.first) > 0 {
			byChart[r.chart] = append(byChart[r.chart], r)
		}
		if len(r.unserved.first) > 0 {
			stuck = append(stuck, r.offender(r.unserved))
		}
		if r.broken != nil {
			broken = append(broken, fleet.Offender{Name: r.name, Detail: fmt.Sprintf("revision %d: %s", r.revision, r.broken)})
		}
	}

	var others []fleet.Offender
	for i, chart := range slices.Sorted(maps.Keys(byChart)) {
		var offenders []fleet.Offender
		var needs []string
		for _, r := range byChart[chart] {
			offenders, needs = append(offenders, r.offender(r.removed)), append(needs, r.needs...)
		}
		if i >= maxCharts {
			others = append(others, offenders...)
			continue
		}
		slices.Sort(needs)
		r := fleet.NewResult(k.Cause, fleet.Blocker, "Helm's stored manifest of the chart "+chart+" has an API that the upgrade removes", offenders...)
		r.Subject, r.Fix = "The chart "+chart, "upgrade it to a chart that "+strings.Join(slices.Compact(needs), " and ")
		k.Add(r)
	}
	k.Found(fleet.Blocker, "Helm's stored manifests of more charts have an API that the upgrade removes", others)
	k.Found(fleet.Unchecked, "The record of a Helm release could not be read", broken)
	k.Found(fleet.Warn, "Helm already cannot upgrade a release, since its stored manifest has an API that the cluster no longer serves", stuck)
}

func (r release) offender(objects objectNames) fleet.Offender {
	return fleet.Offender{Name: r.name, Detail: fmt.Sprintf("revision %d, of the chart %s, has %s", r.revision, r.chart, objects)}
}
