package eksa

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"slipway/internal/capi"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/internal/preflight"
)

// The causes that this driver's preflight adds.
var (
	CauseBundle = fleet.DefineCause("eksa-bundle", "EKS Anywhere's bundle lacks the target",
		"Upgrade the management components, move the cluster to an eksaVersion whose bundle has that minor, and retry. EKS Anywhere would accept the version, fail, and refuse to go back.")
	CauseLicense = fleet.DefineCause("eksa-license", "EKS Anywhere needs a license for the target",
		"That minor is past standard support. Set the Cluster's licenseToken to a valid token of its own, and retry.")
	CauseTemplateRef = fleet.DefineCause("tinkerbell-template", "A Tinkerbell template would ignore the image",
		"With a templateRef, Tinkerbell streams the image that the TinkerbellTemplateConfig names. Remove the templateRef, so that osImageURL counts, and request the upgrade again.")
)

// Preflight adds the checks that EKS Anywhere's controller makes only after the write. By then its webhook
// has accepted the version, and refuses to go back because that is a downgrade.
func (d Driver) Preflight(ctx context.Context, t fleet.Target, plan fleet.Plan, removed []fleet.Removal) ([]fleet.Result, error) {
	results, err := d.Driver.Preflight(ctx, t, plan, removed)
	if err != nil {
		return nil, err
	}
	own, err := d.checkOwner(ctx, t, plan)
	return append(results, own...), err
}

// Assess reports what would block or refuse a request for a minor, whatever its image. It writes nothing, not even as a dry run.
func (d Driver) Assess(ctx context.Context, t fleet.Target, outlook fleet.Outlook) ([]fleet.Result, error) {
	d.Clients = kube.BackgroundClients()
	defer d.Clients.Close()
	plan, results, err := d.Rehearse(ctx, t, outlook)
	if err != nil {
		return nil, err
	}
	own, err := d.checkOwner(ctx, t, plan)
	if len(plan.Steps) == 0 { // only a plan tells which flags it would drop
		own = slices.DeleteFunc(own, func(r fleet.Result) bool { return r.Cause == fleet.CauseRemovedFlag })
	}
	return append(results, own...), err
}

// checkOwner runs the checks of EKS Anywhere's own objects.
func (d Driver) checkOwner(ctx context.Context, t fleet.Target, plan fleet.Plan) ([]fleet.Result, error) {
	client, err := d.Clients.For(t)
	if err != nil {
		return nil, err
	}
	found, err := kube.List[cluster](ctx, client, ownerResolver{}.Query(t.Cluster.Source))
	if why, err := preflight.Gap(err); err != nil || why != "" || len(found) != 1 {
		return []fleet.Result{fleet.NewResult(CauseBundle, fleet.Unchecked, "The EKS Anywhere Cluster could not be read")}, err
	}
	c := found[0]
	bundle, err := c.checkBundle(ctx, client, d.Lifecycle, plan, time.Now())
	if err != nil {
		return nil, err
	}
	templates, err := c.checkTemplateRefs(ctx, client, plan)
	return slices.Concat(bundle, templates, preflight.Flags(d.Lifecycle, plan, c.configs(plan), nil)), err
}

// read gets one of EKS Anywhere's objects. It fails with fault.NotFound for a kind that is not served, too.
func read[T any](ctx context.Context, client *kube.Client, kind, namespace, name string) (T, error) {
	return capi.Get[T](ctx, client, capi.Template{APIGroup: Clusters.Group, Kind: kind, Namespace: namespace, Name: name}, Clusters.Version)
}

// config returns the flags that the user has set for a group. EKS Anywhere adapts its own flags to each version.
func (c cluster) config(path string, g group) preflight.Config {
	from, _, _ := fleet.ParseTarget(cmp.Or(g.Pin, c.Spec.Version)) // the webhook admits only minors
	return preflight.Config{
		Object: c.ref(),
		From:   from,
		Fields: []preflight.FlagField{
			{Path: path + ".apiServerExtraArgs", Component: fleet.APIServer, Args: g.APIServerArgs},
			{Path: path + ".kubeletConfiguration.featureGates", Component: fleet.Kubelet, Args: g.Kubelet.Gates, Gates: true},
		},
	}
}

// configs returns the flags of the control plane, and of each worker group that the plan changes.
func (c cluster) configs(plan fleet.Plan) []preflight.Config {
	configs := []preflight.Config{c.config(controlPlaneField, c.Spec.ControlPlane)}
	for _, g := range c.Spec.Workers {
		if path := workersField + kube.Named(g.Name); changes(plan, path) {
			configs = append(configs, c.config(path, g))
		}
	}
	return configs
}

// changes reports whether the plan writes to any field below a path.
func changes(plan fleet.Plan, path string) bool {
	return slices.ContainsFunc(plan.Steps, func(s fleet.Step) bool {
		return slices.ContainsFunc(s.Changes, func(c fleet.Change) bool { return strings.HasPrefix(c.Field, path+".") })
	})
}
