// Package eks upgrades Amazon EKS clusters through the EKS API.
//
// EKS carries out each write as an update with an ID. A step is done once that update has succeeded
// and the cluster itself shows the result. A resource's status lags, so it can delay a step but never complete it.
package eks

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"

	"slipway/internal/aws"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// DefaultPoll is the initial interval between two reads of an update.
const DefaultPoll = 5 * time.Second

// maxPolls is the longest interval, as a multiple of the initial one.
const maxPolls = 6

// Driver upgrades EKS clusters. Its state only saves calls, so a new Driver can take over at any point.
type Driver struct {
	Clients *kube.Clients
	// Proxies has a default proxy for each AWS account. It applies to clusters that were imported by name without one.
	Proxies map[string]fleet.ProxyURL
	// ListedAt returns the cluster that the inventory of the accounts found at an endpoint.
	ListedAt     func(ctx context.Context, endpoint string) (fleet.HostedListing, error)
	ExtendedRate float64 // what extended support adds to the price of a cluster, in US dollars an hour

	cloud *aws.Cloud
	poll  time.Duration

	cache    *cache.Expiring // versions, AMIs and schemas, which are the same for all clusters of a region
	ssmLocks sync.Map        // a *sync.Mutex for each recommendation, by its key in the cache

	mu         sync.Mutex
	slots      map[slotKey]chan struct{}
	stepCaches map[string]*stepCache // by the cluster's ID
}

// NewDriver returns a driver whose polling backs off from poll to maxPolls times that.
func NewDriver(cloud *aws.Cloud, poll time.Duration) *Driver {
	return &Driver{cloud: cloud, poll: poll, cache: cache.NewExpiring(), slots: map[slotKey]chan struct{}{}, stepCaches: map[string]*stepCache{}}
}

// apiVersion is used in a plan's references to EKS resources.
const apiVersion = "eks.amazonaws.com"

// The kinds of resource in a plan, beside ekstypes.NodeGroupKind.
const (
	clusterKind = "Cluster"
	addonKind   = "Addon"
)

// The fields that a plan changes.
const (
	versionField  = "version"
	addonField    = "addonVersion"
	releaseField  = "releaseVersion"
	templateField = "launchTemplate.version"
)

func ref(kind, name, uid string) fleet.Ref {
	return fleet.Ref{APIVersion: apiVersion, Kind: kind, Name: name, UID: uid}
}

// minorOf returns 33 for "1.33", "v1.33" and "v1.33.5-eks-113cf36", and 0 for an invalid version.
func minorOf(version string) int {
	v, _, _ := fleet.ParseTarget(version)
	return v.Minor
}

// slotsPerRegion is how many clusters of a region may call EKS at once. If fifty shared the rate limit evenly, all would time out.
const slotsPerRegion = 3

// forever leaves it to the context to end the wait for a slot.
const forever = time.Hour

var errNoSlot = fleet.CauseAWS.Errorf(fault.Unavailable, "other clusters of this account and region are using up Slipway's limit on calls to EKS")

// acquireSlot waits up to timeout for a slot in the cluster's region. The caller makes its calls, and then calls done.
func (d *Driver) acquireSlot(ctx context.Context, timeout time.Duration, scope fleet.Scope, cluster string) (a api, done func(), err error) {
	if a, err = d.api(ctx, scope, cluster); err != nil {
		return a, nil, err
	}
	done, err = d.takeSlot(ctx, timeout, slotKey{Scope: a.Scope}, slotsPerRegion)
	return a, done, err
}

// acquireBackgroundSlot is acquireSlot for readiness. That has one slot of its own in a region, and a small share of the rate limit.
func (d *Driver) acquireBackgroundSlot(ctx context.Context, scope fleet.Scope, cluster string) (a api, done func(), err error) {
	if a, err = d.api(ctx, scope, cluster); err != nil {
		return a, nil, err
	}
	a.Region = a.InBackground()
	done, err = d.takeSlot(ctx, forever, slotKey{Scope: a.Scope, background: true}, 1)
	return a, done, err
}

type slotKey struct {
	fleet.Scope
	background bool
}

func (d *Driver) takeSlot(ctx context.Context, timeout time.Duration, key slotKey, size int) (done func(), err error) {
	d.mu.Lock()
	if d.slots[key] == nil {
		d.slots[key] = make(chan struct{}, size)
	}
	slots := d.slots[key]
	d.mu.Unlock()

	select {
	case slots <- struct{}{}:
		return func() { <-slots }, nil
	case <-time.After(timeout):
	case <-ctx.Done():
	}
	return nil, errNoSlot
}
