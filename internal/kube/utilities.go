package kube

import (
	"context"
	"fmt"
	"slices"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/safely"
)

// Utilities reports on the Deployments of each namespace, in the order given.
// The lists run side by side, so one that hangs until ctx ends spoils no other.
func (i Inspector) Utilities(ctx context.Context, t fleet.Target, namespaces []string) []fleet.Utility {
	if len(namespaces) == 0 {
		return nil
	}
	c, err := i.For(t)
	utilities := make([]fleet.Utility, len(namespaces))
	var lists safely.Group
	for n, namespace := range namespaces {
		if err != nil {
			utilities[n] = fleet.Utility{Namespace: namespace, Problem: fault.MessageOf(err)}
		} else {
			lists.Go(func() { utilities[n] = c.utility(ctx, namespace) })
		}
	}
	if lists.Wait(); err == nil {
		c.disconnect()
	}
	return utilities
}

func (c *Client) utility(ctx context.Context, namespace string) fleet.Utility {
	found, err := List[deployment](ctx, c, Query{Resource: deployments, Namespace: namespace})
	if err != nil {
		return fleet.Utility{Namespace: namespace, Problem: fault.MessageOf(err)}
	}
	u := fleet.Utility{Namespace: namespace, Deployments: len(found)}
	for _, d := range found {
		// One that is scaled to zero has all the pods that it wants, and serves nobody.
		if wanted := d.Spec.Replicas; wanted == 0 || d.Status.Available < wanted {
			u.NotReady = append(u.NotReady, fmt.Sprintf("%s (%d of %s)", display.Sanitize(d.Meta.Name), d.Status.Available, display.Count(wanted, "pod")))
			u.Lacking += max(wanted-d.Status.Available, 0)
			if wanted == 0 || d.Status.Available == 0 {
				u.Down++
			}
		}
	}
	slices.Sort(u.NotReady)
	return u
}
