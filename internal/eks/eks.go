// Package eks upgrades Amazon EKS clusters through the EKS API.
//
// EKS carries out each write as an update with an ID. A step is done once that update has succeeded
// and the cluster itself shows the result. A resource's status lags, so it is only ever a reason to wait.
package eks

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"

	"slipway/internal/aws"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// DefaultPoll is the first pause between two looks at an update.
const DefaultPoll = 5 * time.Second

// maxPolls is the longest pause, in polls.
const maxPolls = 6

// Driver upgrades EKS clusters. What it remembers only saves calls, so a new one takes over at any point.
type Driver struct {
	Clients *kube.Clients
	// Proxies are by AWS account, for the clusters that were imported by name with no proxy of their own.
	Proxies map[string]fleet.ProxyURL
	// ListedAt returns the cluster that the inventory of the accounts found at an endpoint.
	ListedAt     func(ctx context.Context, endpoint string) (fleet.HostedListing, error)
	ExtendedRate float64 // what extended support adds to the price of a cluster, in US dollars an hour

	cloud *aws.Cloud
	poll  time.Duration

	catalogues *cache.Expiring // of versions, which are the same for all clusters of a region

	mu    sync.Mutex
	turns map[fleet.Scope]chan struct{}
	memos map[string]*memo // by the cluster's ID
}

// NewDriver returns a driver whose pauses begin at poll, and grow to maxPolls times that.
func NewDriver(cloud *aws.Cloud, poll time.Duration) *Driver {
	return &Driver{cloud: cloud, poll: poll, catalogues: cache.NewExpiring(), turns: map[fleet.Scope]chan struct{}{}, memos: map[string]*memo{}}
}

// apiVersion is that of a plan's references to the resources of EKS.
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
	templateField = "launchTemplate.version"
)

func ref(kind, name, uid string) fleet.Ref {
	return fleet.Ref{APIVersion: apiVersion, Kind: kind, Name: name, UID: uid}
}

// minorOf returns 33 for "1.33", "v1.33" and "v1.33.5-eks-113cf36", and 0 for what is no version.
func minorOf(version string) int {
	v, _, _ := fleet.ParseTarget(version)
	return v.Minor
}
