// Package wiring plugs the drivers and the other adapters into the services, and runs those. The server and the tests both call it.
package wiring

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"slipway/db"
	"slipway/handlers"
	"slipway/internal/addons"
	"slipway/internal/aws"
	"slipway/internal/capi"
	"slipway/internal/checks"
	"slipway/internal/config"
	"slipway/internal/eks"
	"slipway/internal/eksa"
	"slipway/internal/fleet"
	"slipway/internal/gitops"
	"slipway/internal/kube"
	"slipway/internal/machineimage"
	sender "slipway/internal/notify"
	"slipway/internal/preflight"
	"slipway/jobs"
	"slipway/jobs/accounts"
	"slipway/jobs/clusters"
	"slipway/jobs/notify"
	"slipway/jobs/readiness"
	"slipway/jobs/reload"
	"slipway/jobs/upgrades"
	"slipway/jobs/vpcs"
)

// Options are the settings of all services. Wire fills in their dependencies.
type Options struct {
	Clusters  clusters.Options
	Upgrades  upgrades.Options
	VPCs      vpcs.Options
	Readiness readiness.Options

	Cloud       *aws.Cloud
	EKSPoll     time.Duration             // zero means eks.DefaultPoll
	EKSProxies  map[string]fleet.ProxyURL // by AWS account
	Pod         kube.OwnPod
	ImageFields machineimage.Kinds
	URL         string // where people open Slipway, for the links in notices and pull requests
	Endpoints   []sender.Endpoint

	// ConfigFile, if set, replaces Env.Rules, and replaces Endpoints once it changes.
	ConfigFile *config.Live
	Reload     reload.Options

	MoreDrivers []upgrades.Driver // beside those that are built in
	// Wrap, if set, may wrap or replace the drivers and the other adapters before the services get them.
	Wrap func(*Options)
}

// Wire builds the services. They do nothing in the background until [Run].
// It sets the drivers of env.DB, so nothing else may be using that yet.
func Wire(env jobs.Env, o Options) handlers.Services {
	if o.ConfigFile != nil {
		env.Rules = func() fleet.Rules { return o.ConfigFile.Current().Rules }
	}
	clients := new(kube.Clients)
	onEKS := eks.NewDriver(o.Cloud, cmp.Or(o.EKSPoll, eks.DefaultPoll))
	onEKS.Clients, onEKS.Proxies, onEKS.ListedAt, onEKS.ExtendedRate = clients, o.EKSProxies, env.DB.HostedAt, env.Lifecycle.ExtendedRate
	anywhere := eksa.NewDriver()
	anywhere.Clients, anywhere.ImageFields, anywhere.Lifecycle = clients, o.ImageFields, env.Lifecycle
	o.register(env.DB, append([]upgrades.Driver{
		capi.Driver{Clients: clients, ImageFields: o.ImageFields, Lifecycle: env.Lifecycle, Guard: eksa.Guard},
		onEKS,
		anywhere,
	}, o.MoreDrivers...))
	o.Clusters.Inspector, o.Clusters.Discoverer = kube.Inspector{Clients: clients, Pod: o.Pod, Exec: eks.ReadExec}, eksa.NewDiscoverer(clients, o.ImageFields)
	o.Clusters.Secrets, o.Clusters.Authenticator, o.VPCs.Network = o.Cloud, onEKS, o.Cloud
	o.Upgrades.Checker, o.Upgrades.Git = checks.Evaluator{}, &gitops.Repositories{SlipwayURL: o.URL}
	o.Clusters.Addons, o.Readiness.AnyCluster = addons.Finder{}, preflight.AnyCluster{}
	if o.Wrap != nil {
		o.Wrap(&o)
	}

	notices := sender.New(o.URL, o.Endpoints)
	s := handlers.Services{Env: env, Accounts: accounts.New(env), VPCs: vpcs.New(env, o.VPCs), Notifier: notify.New(env, notices)}
	o.Clusters.VPCs, o.Clusters.Requests = s.VPCs, upgrades.Constraints{Env: env}
	o.Clusters.Refreshed = func(id string) { s.Readiness.Rescan(id) }
	s.Clusters = clusters.New(env, o.Clusters)
	o.Upgrades.Clusters, o.Readiness.Clusters = s.Clusters, s.Clusters
	s.Readiness = readiness.New(env, o.Readiness)
	s.Upgrades, s.Rollouts = upgrades.New(env, o.Upgrades)
	if o.ConfigFile != nil {
		o.Reload.File, o.Reload.Applied = o.ConfigFile, func(ctx context.Context, change fleet.ConfigChange) error {
			notices.SetEndpoints(o.ConfigFile.Current().Endpoints)
			err := s.Notifier.Refresh(ctx)
			if slices.Contains(change.Keys(), "catalog") {
				err = errors.Join(err, env.RefreshImages(ctx))
			}
			return err
		}
	}
	s.Config = reload.New(env, o.Reload)
	return s
}

// A driver that lost its Assess would otherwise fall back to the checks for any cluster, unnoticed.
var _ = []readiness.Assessor{capi.Driver{}, eksa.Driver{}, (*eks.Driver)(nil)}

// register hands the drivers to each part that needs them.
func (o *Options) register(database *db.DB, drivers []upgrades.Driver) {
	database.Drivers, o.Upgrades.Drivers, o.Readiness.Drivers = nil, map[fleet.Kind]upgrades.Driver{}, map[fleet.Kind]readiness.Assessor{}
	for _, d := range drivers {
		database.Drivers = append(database.Drivers, d)
		o.Upgrades.Drivers[d.Info().Kind] = d
		if assessor, ok := d.(readiness.Assessor); ok {
			o.Readiness.Drivers[d.Info().Kind] = assessor
		}
		if recognizer, ok := d.(clusters.Recognizer); ok {
			o.Clusters.Recognizers = append(o.Clusters.Recognizers, recognizer)
		}
	}
}

// Jobs returns the background work of the services, by name.
func Jobs(s handlers.Services) map[string]func(context.Context) error {
	return map[string]func(context.Context) error{
		"check": s.Clusters.Run, "vpc": s.VPCs.Run, "upgrade": s.Upgrades.Run, "rollout": s.Rollouts.Run, "notify": s.Notifier.Run, "prune": s.PruneDaily,
		"reload": s.Config.Run, "readiness": s.Readiness.Run, "index": s.IndexAudit,
	}
}

// Run runs every job until ctx ends or one of them fails, and returns once all have stopped.
func Run(ctx context.Context, s handlers.Services) error {
	running, ctx := errgroup.WithContext(kube.WithLog(ctx, s.Log))
	for _, job := range Jobs(s) {
		running.Go(func() error { return job(ctx) })
	}
	return running.Wait()
}
