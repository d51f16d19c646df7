// Package vpcs keeps the inventory of VPCs, and claims and releases them by writing their tags.
package vpcs

import (
	"cmp"
	"context"
	"sync"
	"time"

	"k8s.io/utils/keymutex"

	"slipway/db"
	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/vpc"
	"slipway/jobs"
)

// Network reads VPCs and writes their tags, and lists the hosted clusters beside them.
type Network interface {
	// Scopes lists the accounts and regions that Slipway is set up for.
	Scopes(context.Context) ([]fleet.Scope, error)
	// Survey reads the VPC with this ID, if the scope has it, or all of the scope's VPCs if the ID is empty.
	Survey(ctx context.Context, scope fleet.Scope, vpcID string) ([]vpc.VPC, error)
	// HostedClusters lists a scope's clusters. With an error, it may still return the clusters that it could read.
	HostedClusters(context.Context, fleet.Scope) ([]fleet.HostedCluster, error)
	// WriteTags fails with fault.Refused only if the write has not been made.
	WriteTags(context.Context, fleet.Scope, vpc.TagWrite) error
}

// Options are the dependencies and the settings of [Service].
type Options struct {
	Network  Network
	Owner    string        // what a claim writes in the owner tag
	Interval time.Duration // between two passes of the inventory

	// RemovalWait is how long the removal of a cluster waits for the release of its VPC. Zero means 2 s.
	RemovalWait time.Duration
	// PromotionPoll is the time between two readings of a VPC whose secondary cluster is half promoted. Zero means 15 s.
	PromotionPoll time.Duration
}

// awsTimeout bounds the reading of one scope, and all the work on one VPC.
const awsTimeout = 2 * time.Minute

// Service keeps the inventory of VPCs, and makes their tags agree with the claims in the database.
type Service struct {
	jobs.Env
	options   Options
	queue     *jobs.Queue // of VPC IDs
	inventory jobs.Loop
	// locks let one caller at a time write a VPC's tags, so that the last write is the latest intent.
	locks   keymutex.KeyMutex
	enabled sync.Once
}

// New returns the VPCs in env's database. It does not call AWS.
func New(env jobs.Env, options Options) *Service {
	options.RemovalWait = cmp.Or(options.RemovalWait, 2*time.Second)
	options.PromotionPoll = cmp.Or(options.PromotionPoll, 15*time.Second)
	return &Service{Env: env, options: options, queue: jobs.NewQueue(), inventory: jobs.NewLoop(), locks: keymutex.NewHashed(256)}
}

// Run runs the inventory once it is enabled, and finishes pending tag writes, until ctx ends.
func (s *Service) Run(ctx context.Context) error {
	defer s.queue.ShutDown()
	defer s.inventory.ShutDown()
	used, err := s.DB.HasVPCs(ctx)
	if err != nil {
		return err
	}
	if used {
		s.EnableInventory()
	}
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { s.inventory.Run(ctx, s.Log.With("job", "inventory"), s.TakeInventory) })
	s.queue.Work(ctx, s.Log.With("job", "vpc"), func(ctx context.Context, id string) error {
		v, err := s.DB.VPC(ctx, id)
		if err == nil {
			v, err = s.readAndWrite(ctx, v, nil)
		}
		if _, due := v.Due(); !due && fault.CodeOf(err) != fault.Internal {
			return nil // a failed read can wait for the next pass
		}
		return err
	})
	return nil
}

// Load says how much work on VPCs is due or under way.
func (s *Service) Load() jobs.Load { return s.queue.Load().Plus(s.inventory.Load()) }

// Enqueue schedules a background reconcile of a VPC.
func (s *Service) Enqueue(id string) { s.queue.Add(id) }

// Reconcile reads a VPC, and makes every write that is due. After a failure, it retries in the background.
func (s *Service) Reconcile(ctx context.Context, id string) (vpc.VPC, error) {
	return s.reconcileNow(ctx, id, nil)
}

// enqueueDue queues the VPCs that have a write due.
func (s *Service) enqueueDue(ctx context.Context) error {
	ids, err := s.DB.VPCsInTransition(ctx)
	for _, id := range ids {
		v, _ := s.DB.VPC(ctx, id) // if this fails, the next pass resumes it
		if _, due := v.Due(); due {
			s.queue.Add(id)
		}
	}
	return err
}

// Repair rewrites the drifted tags of a VPC.
func (s *Service) Repair(ctx context.Context, by account.User, id string) (vpc.VPC, error) {
	return s.reconcileNow(ctx, id, func(v *vpc.VPC) error { return v.Repair(by, s.Now()) })
}

// reconcileNow reconciles a VPC during a request. After a failure, it retries in the background.
func (s *Service) reconcileNow(ctx context.Context, id string, decide func(*vpc.VPC) error) (vpc.VPC, error) {
	v, err := s.DB.VPC(ctx, id)
	if err != nil {
		return v, err
	}
	if v, err = s.readAndWrite(ctx, v, decide); err != nil {
		s.queue.Add(id)
	}
	return v, err
}

// readAndWrite reads a VPC under its lock, calls decide on it unless that is nil, and makes every write that is due.
func (s *Service) readAndWrite(ctx context.Context, v vpc.VPC, decide func(*vpc.VPC) error) (vpc.VPC, error) {
	ctx, unlock := s.lock(ctx, v.ID)
	defer unlock()
	v, err := s.read(ctx, v)
	if err == nil && decide != nil {
		v, err = s.change(ctx, v.ID, decide)
	}
	if err != nil {
		return v, err
	}
	return s.writeDue(ctx, v)
}

func (s *Service) lock(ctx context.Context, id string) (locked context.Context, unlock func()) {
	s.locks.LockKey(id)
	locked, cancel := context.WithTimeout(ctx, awsTimeout)
	return locked, func() { cancel(); _ = s.locks.UnlockKey(id) } // UnlockKey never fails
}

func (s *Service) writeDue(ctx context.Context, v vpc.VPC) (_ vpc.VPC, err error) {
	for c, due := v.Due(); due && err == nil; c, due = v.Due() {
		v, _, err = s.write(ctx, v, c)
		// The import's request would have undone the claim after this failure, but a crash ended that request. A shutdown is not a failure.
		if err != nil && c.Importing && c.Holds() && fault.CodeOf(err) != fault.Internal && ctx.Err() == nil {
			return v, s.abandon(ctx, v.ID, c.ClusterID, err, false)
		}
	}
	if v.PromotionPending() {
		s.queue.AddAfter(v.ID, s.options.PromotionPoll)
	}
	return v, err
}

// write makes the tag writes of a stored claim, and reports how many were made.
func (s *Service) write(ctx context.Context, v vpc.VPC, c vpc.Claim) (_ vpc.VPC, made int, err error) {
	if successor := v.NextSuccessor(c); successor != c.Successor {
		c.Successor = successor
		if _, err := s.change(ctx, v.ID, func(v *vpc.VPC) error { v.SetSuccessor(c.ClusterID, successor); return nil }); err != nil {
			return v, 0, err
		}
	}
	for _, w := range v.Writes(c) {
		failure := s.options.Network.WriteTags(ctx, v.Scope, w)
		if failure != nil && (!w.BestEffort || fault.CodeOf(failure) != fault.Refused) {
			v, err = s.change(ctx, v.ID, func(v *vpc.VPC) error { v.WriteFailed(failure); return nil })
			return v, made, cmp.Or(err, failure)
		}
		made++
	}
	// Read back, to notice another provisioner that wrote just after us. This is best effort, so a failed read does not fail the claim.
	_, _ = s.read(ctx, v)
	v, err = s.change(ctx, v.ID, func(v *vpc.VPC) error { v.RecordWrites(c, s.Now()); return nil })
	return v, made, err
}

// change applies change to the stored VPC. It ignores the cancellation of ctx, so that a timed-out call is still recorded.
func (s *Service) change(ctx context.Context, id string, change func(*vpc.VPC) error) (v vpc.VPC, err error) {
	ctx = context.WithoutCancel(ctx)
	err = s.DB.Update(ctx, func(tx db.Tx) error { v, err = s.changeIn(ctx, tx, id, change); return err })
	return v, err
}

// changeIn changes a VPC in a transaction, undoes its failed imports, and updates its clusters' warnings.
func (s *Service) changeIn(ctx context.Context, tx db.Tx, id string, change func(*vpc.VPC) error) (vpc.VPC, error) {
	v, err := tx.ChangeVPC(ctx, id, change)
	for i := 0; err == nil && i < len(v.FailedImports); i++ {
		err = s.undoImport(ctx, tx, v.FailedImports[i])
	}
	for i := 0; err == nil && i < len(v.Claims); i++ {
		err = s.UpdateWarnings(ctx, tx, v.Claims[i].ClusterID)
	}
	return v, err
}
