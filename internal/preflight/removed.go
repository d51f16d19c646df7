package preflight

import (
	"context"
	"fmt"
	"path"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// controlPlaneManagers move to the new API with the upgrade itself.
var controlPlaneManagers = []string{
	"kube-apiserver", "kube-controller-manager", "kube-scheduler",
	"api-priority-and-fairness-config-producer-v1", "api-priority-and-fairness-config-consumer-v1",
}

// managed is an object's managedFields, which record the API version that each client last wrote through.
type managed struct {
	Meta struct {
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
		Fields    []struct {
			Manager    string `json:"manager"`
			APIVersion string `json:"apiVersion"`
		} `json:"managedFields"`
	} `json:"metadata"`
}

func checkRemoved(ctx context.Context, c *kube.Client, removed []fleet.Removal) ([]fleet.Result, error) {
	k := Check{Cause: fleet.CauseRemovedAPI}
	if len(removed) == 0 {
		return k.OrPass("The upgrade removes no API that Slipway knows of"), nil
	}
	// Many proxies block /metrics. If this is an outage, the next read fails too.
	requested, err := c.RequestedDeprecated(ctx)
	if err != nil {
		k.readFailed("The API server's metrics could not be read: " + fault.MessageOf(err))
	}
	apis, err := c.APIs(ctx)
	if err != nil {
		return nil, err
	}

	var offenders []fleet.Offender
	var used []string
	onlyMetric := true
	for _, r := range removed {
		before := len(offenders)
		if old := resourceOf(r); requested[old] {
			offenders = append(offenders, fleet.Offender{Name: "API " + nameOf(old), Detail: "requested since the API server started; " + describeRemoval(r)})
		}
		written, err := writtenThrough(ctx, c, apis, r)
		if err := k.tolerate(err); err != nil {
			return nil, err
		}
		offenders, onlyMetric = append(offenders, written...), onlyMetric && len(written) == 0
		if len(offenders) > before {
			used = appendNew(used, resourceOf(r).GroupVersion().String())
		}
	}
	if len(offenders) > 0 {
		r := fleet.NewResult(k.Cause, fleet.Blocker, "An API that the upgrade removes is still in use", offenders...)
		r.Subject = display.ListNames(used)
		if onlyMetric { // it outlasts the mending, and readiness has no override
			r.Fix = "once the client has moved, restart the API server to clear its metric"
		}
		k.Add(r)
	}
	return k.OrPass("The API server's metrics and the managed fields show no use of the " + display.Count(len(removed), "API") + " that the upgrade removes"), nil
}

// writtenThrough finds the objects that a client wrote through a removed API.
// It lists them through the successor API. Otherwise its own read would show up in the metric.
func writtenThrough(ctx context.Context, c *kube.Client, apis kube.APIs, r fleet.Removal) ([]fleet.Offender, error) {
	if r.Successor == "" {
		return nil, nil
	}
	api, err := schema.ParseGroupVersion(r.Successor)
	if err != nil {
		return nil, err
	}
	old, successor := resourceOf(r), api.WithResource(r.Resource)
	verbs, err := c.Verbs(ctx, apis, successor)
	if err != nil {
		return nil, err
	}
	if len(verbs) == 0 {
		if verbs, err = c.Verbs(ctx, apis, old); len(verbs) == 0 {
			return nil, err // a cluster that serves neither has no such objects
		}
		return nil, fault.Errorf(fault.NotFound, "the objects of %s could not be read, since the cluster does not serve %s", nameOf(old), r.Successor)
	}
	if !slices.Contains(verbs, "list") {
		return nil, nil // review APIs store no objects
	}

	var offenders []fleet.Offender
	err = kube.Each(ctx, c, kube.Query{Resource: successor}, func(o managed) {
		var managers []string
		for _, f := range o.Meta.Fields {
			if f.APIVersion == old.GroupVersion().String() && !slices.Contains(controlPlaneManagers, f.Manager) {
				managers = appendNew(managers, f.Manager)
			}
		}
		if len(managers) > 0 {
			offenders = append(offenders, fleet.Offender{
				Name:   nameOf(old) + " " + path.Join(o.Meta.Namespace, o.Meta.Name),
				Detail: fmt.Sprintf("written by %s; %s", display.ListNames(managers), describeRemoval(r)),
			})
		}
	})
	return offenders, err
}

func resourceOf(r fleet.Removal) schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: r.Group, Version: r.Version, Resource: r.Resource}
}

func nameOf(resource schema.GroupVersionResource) string {
	return resource.GroupVersion().String() + " " + resource.Resource
}

func describeRemoval(r fleet.Removal) string {
	if r.Successor == "" {
		return r.In.Series() + " removes it, with no successor"
	}
	return r.In.Series() + " removes it, so use " + r.Successor
}
