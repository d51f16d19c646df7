// Package demo builds the simulated fleet of `slipway demo`, and sets up the upgrades and problems that a visitor finds there.
package demo

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"slipway/handlers"
	"slipway/internal/account"
	"slipway/internal/auth"
	"slipway/internal/fleet"
	"slipway/internal/sandbox/apiserver"
	capisim "slipway/internal/sandbox/capi"
	"slipway/jobs/accounts"
	"slipway/jobs/clusters"
)

// scene sets up the demo through the same services that users call.
type scene struct {
	handlers.Services
	users map[account.Role]account.User
	tick  time.Duration // of the simulation
}

// SetScene imports the simulated fleet, with upgrades that are finished, running and waiting for people. It returns an admin's token.
func SetScene(ctx context.Context, services handlers.Services, simulated Fleet, tick time.Duration) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	s := scene{services, map[account.Role]account.User{}, tick}
	for _, role := range account.Roles {
		user, err := s.Accounts.Add(ctx, accounts.Host, string(role), []account.Grant{{Role: role}}, auth.NewToken())
		if err != nil {
			return "", err
		}
		s.users[role] = user
	}
	for _, server := range simulated.Imports {
		labels := map[string]string{"team": "platform", "env": "management", "region": strings.TrimPrefix(server.Name, "mgmt-")}
		if _, err := s.Clusters.Import(ctx, s.users[account.Admin], clusters.Import{Name: server.Name, Labels: labels, Kubeconfig: server.Kubeconfig()}); err != nil {
			return "", err
		}
	}

	// The patch mostly waits for its soak, so it runs beside the rest.
	acts, acting := errgroup.WithContext(ctx)
	acts.Go(func() error { return s.haltPatch(acting, simulated) })
	acts.Go(func() error {
		for _, act := range []func(context.Context, Fleet) error{
			s.importExternal, s.importEKS, s.driftVPCTags, s.finishUpgrade, s.makeUnreachable, s.blockDrain, s.failEviction, s.requestUpgrades, s.startRollout, s.schedulePatches,
			s.backdateVerdicts,
		} {
			if err := act(acting, simulated); err != nil {
				return err
			}
		}
		return nil
	})
	if err := acts.Wait(); err != nil {
		return "", fmt.Errorf("prepare the demo: %w", err)
	}
	return s.Accounts.CreateTokenFor(ctx, string(account.Admin), "demo", 0)
}

func (s scene) importExternal(ctx context.Context, simulated Fleet) error {
	for _, in := range simulated.External {
		if _, err := s.Clusters.Import(ctx, s.users[account.Admin], in); err != nil {
			return err
		}
	}
	return nil
}

// driftVPCTags first waits for the claim's tags to be confirmed, because until then a difference counts as AWS lag.
func (s scene) driftVPCTags(ctx context.Context, simulated Fleet) error {
	id := simulated.External[0].Claim.VPCID
	simulated.CatchUp()
	s.VPCs.Refresh()
	err := s.DB.Await(ctx, func() (bool, error) {
		v, err := s.DB.VPC(ctx, id)
		return err == nil && v.Claims[0].Confirmed, err
	})
	simulated.Drift()
	s.VPCs.Refresh()
	return err
}

func (s scene) finishUpgrade(ctx context.Context, simulated Fleet) error {
	simulated.Finished.SetTick(50 * time.Millisecond)
	defer simulated.Finished.SetTick(s.tick)
	u, err := s.request(ctx, simulated.Finished, fleet.Images{})
	if err != nil {
		return err
	}
	if err := s.approve(ctx, u); err != nil {
		return err
	}
	_, err = s.awaitUpgrade(ctx, u.ID, func(u fleet.Upgrade) bool { return u.State.Final() })
	return err
}

func (s scene) makeUnreachable(ctx context.Context, simulated Fleet) error {
	c, err := s.awaitStable(ctx, simulated.Unreachable.Name)
	if err != nil {
		return err
	}
	simulated.Unreachable.SetFault(apiserver.Down)
	if _, err := s.Clusters.Refresh(ctx, c.ID); err != nil {
		return err
	}
	return s.DB.Await(ctx, func() (bool, error) {
		c, err := s.DB.Cluster(ctx, c.ID)
		return c.State == fleet.Unreachable, err
	})
}

// requestUpgrades leaves two upgrades awaiting approval, and starts one of each kind. The GitOps upgrade waits for a visitor to merge its pull request.
func (s scene) requestUpgrades(ctx context.Context, simulated Fleet) error {
	for _, part := range []struct {
		cluster  *capisim.Cluster // nil in a fleet that is too small for it
		images   fleet.Images
		approved bool
	}{
		{cluster: simulated.Awaiting},
		{cluster: simulated.Risky},
		{cluster: simulated.NoCapacity, approved: true},
		{cluster: simulated.GitOps, approved: true},
		{cluster: simulated.Anywhere, approved: true, images: fleet.Images{Default: "ubuntu-2204-kube-1-34"}},
		{cluster: simulated.Running, approved: true},
	} {
		if part.cluster == nil {
			continue
		}
		u, err := s.request(ctx, part.cluster, part.images)
		if err == nil && part.approved {
			err = s.approve(ctx, u)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s scene) blockDrain(ctx context.Context, simulated Fleet) error {
	if simulated.Blocked == nil {
		return nil
	}
	u, err := s.request(ctx, simulated.Blocked, fleet.Images{})
	if err != nil {
		return err
	}
	return s.runIntoPDB(ctx, u, func() {
		simulated.Blocked.BlockDrain(true)
		simulated.Blocked.SetTick(min(s.tick/10, 50*time.Millisecond))
	})
}

// runIntoPDB approves an upgrade, and calls addPDB after the first write, because the first preflight would have caught the PDB.
// When preflight then blocks the workers, an approver overrides it, and the drain gets stuck.
func (s scene) runIntoPDB(ctx context.Context, u fleet.Upgrade, addPDB func()) error {
	if err := s.approve(ctx, u); err != nil {
		return err
	}
	_, err := s.awaitUpgrade(ctx, u.ID, func(u fleet.Upgrade) bool { return u.Begun() || u.State != fleet.Running })
	if err != nil {
		return err
	}
	addPDB()
	u, err = s.awaitUpgrade(ctx, u.ID, func(u fleet.Upgrade) bool { return u.Allows(fleet.Override) || u.State.Final() })
	if err != nil || u.State.Final() {
		return err
	}
	_, err = s.Upgrades.Decide(ctx, u.ID, fleet.Decision{
		Action: fleet.Override, By: s.users[account.Approver], BlockersHash: u.Preflight.Hash(), Reason: "The shop team will relax the PodDisruptionBudget",
	})
	return err
}

func (s scene) awaitUpgrade(ctx context.Context, id string, done func(fleet.Upgrade) bool) (u fleet.Upgrade, err error) {
	err = s.DB.Await(ctx, func() (bool, error) {
		u, err = s.DB.Upgrade(ctx, id)
		return done(u), err
	})
	return u, err
}

// request requests an upgrade to the next minor version. A cluster that pins an AMI gets the catalog's.
func (s scene) request(ctx context.Context, simulated *capisim.Cluster, images fleet.Images) (fleet.Upgrade, error) {
	c, err := s.awaitStable(ctx, simulated.Name)
	if err != nil {
		return fleet.Upgrade{}, err
	}
	next := map[string]string{"v1.31.13": "v1.32.9", "v1.32.9": "v1.33.5", "v1.33.5": "v1.34.1"}[c.Version]
	if c.PicksPatch() {
		next = "1.34"
	}
	if strings.HasPrefix(simulated.Spec.Image, "ami-") {
		images.Default = ami(next, newBuild)
	}
	request, err := fleet.ParseRequest(next, images, false)
	if err != nil {
		return fleet.Upgrade{}, err
	}
	return s.Upgrades.Request(ctx, s.users[account.Operator], c.ID, request)
}

func (s scene) approve(ctx context.Context, u fleet.Upgrade) error {
	_, err := s.Upgrades.Decide(ctx, u.ID, fleet.Decision{Action: fleet.Approve, By: s.users[account.Approver], PlanHash: u.Plan.Hash()})
	return err
}

// awaitStable waits until a simulated cluster has been discovered and probed.
func (s scene) awaitStable(ctx context.Context, name string) (c fleet.Cluster, err error) {
	err = s.DB.Await(ctx, func() (bool, error) {
		found, err := s.DB.Clusters(ctx, fleet.Query{Search: name, State: string(fleet.Stable)})
		i := slices.IndexFunc(found.Items, func(c fleet.Cluster) bool { return c.Name == name })
		if i >= 0 {
			c = found.Items[i]
		}
		return i >= 0, err
	})
	return c, err
}
