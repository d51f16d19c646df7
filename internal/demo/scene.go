// Package demo makes the simulated fleet of `slipway demo`, and acts out the scenes that a visitor finds there.
package demo

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"slipway/handlers"
	"slipway/internal/account"
	"slipway/internal/auth"
	"slipway/internal/fleet"
	"slipway/internal/sandbox/apiserver"
	capisim "slipway/internal/sandbox/capi"
	"slipway/internal/vpc"
	"slipway/jobs/accounts"
	"slipway/jobs/clusters"
)

// scene does in the demo what its users would have done before the visitor came, through the same services.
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
		labels := map[string]string{"env": "management", "region": strings.TrimPrefix(server.Name, "mgmt-")}
		if _, err := s.Clusters.Import(ctx, s.users[account.Admin], clusters.Import{Name: server.Name, Labels: labels, Kubeconfig: server.Kubeconfig()}); err != nil {
			return "", err
		}
	}

	for _, act := range []func(context.Context, Fleet) error{s.importExternal, s.importEKS, s.driftOne, s.finishOne, s.silenceOne, s.blockOne, s.failEviction, s.startSome, s.startRollout} {
		if err := act(ctx, simulated); err != nil {
			return "", fmt.Errorf("prepare the demo: %w", err)
		}
	}
	return s.Accounts.CreateTokenFor(ctx, string(account.Admin), "demo", 0)
}

func (s scene) importExternal(ctx context.Context, simulated Fleet) error {
	for _, e := range simulated.External {
		scope := scopeOf(e.AccountID, e.Region)
		in := clusters.Import{
			Name: e.Name, Labels: e.Labels, Access: fleet.Access{Scope: scope, SecretName: e.SecretName}, Settings: fleet.Settings{AllowInstallations: e.AllowInstallations},
		}
		if e.VPC != nil {
			claim, err := vpc.ParseClaimRequest(e.VPC.ID, scope, e.Secondary, "")
			if err != nil {
				return err
			}
			in.Claim = &claim
		}
		if _, err := s.Clusters.Import(ctx, s.users[account.Admin], in); err != nil {
			return err
		}
	}
	return nil
}

// driftOne first waits for a claim's tags to show, since until then a difference counts as lag.
func (s scene) driftOne(ctx context.Context, simulated Fleet) error {
	id := simulated.External[0].VPC.ID
	simulated.CatchUp()
	s.VPCs.Refresh()
	err := s.await(ctx, func() (bool, error) {
		v, err := s.DB.VPC(ctx, id)
		return err == nil && v.Claims[0].Confirmed, err
	})
	simulated.Drift()
	s.VPCs.Refresh()
	return err
}

func (s scene) finishOne(ctx context.Context, simulated Fleet) error {
	simulated.Finished.SetTick(50 * time.Millisecond)
	defer simulated.Finished.SetTick(s.tick)
	u, err := s.request(ctx, simulated.Finished, fleet.Images{})
	if err != nil {
		return err
	}
	if err := s.approve(ctx, u); err != nil {
		return err
	}
	return s.await(ctx, func() (bool, error) {
		u, err := s.DB.Upgrade(ctx, u.ID)
		return u.State.Final(), err
	})
}

func (s scene) silenceOne(ctx context.Context, simulated Fleet) error {
	c, err := s.awaitStable(ctx, simulated.Unreachable.Name)
	if err != nil {
		return err
	}
	simulated.Unreachable.SetFault(apiserver.Down)
	if _, err := s.Clusters.Refresh(ctx, c.ID); err != nil {
		return err
	}
	return s.await(ctx, func() (bool, error) {
		c, err := s.DB.Cluster(ctx, c.ID)
		return c.State == fleet.Unreachable, err
	})
}

// startSome leaves two upgrades awaiting approval, and starts one of each kind. Nobody commits for the one under GitOps.
func (s scene) startSome(ctx context.Context, simulated Fleet) error {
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

// blockOne adds a budget only after the first write, so that the control plane has rolled by the time that it blocks.
func (s scene) blockOne(ctx context.Context, simulated Fleet) error {
	if simulated.Blocked == nil {
		return nil
	}
	u, err := s.request(ctx, simulated.Blocked, fleet.Images{})
	if err != nil {
		return err
	}
	if err := s.approve(ctx, u); err != nil {
		return err
	}
	if err := s.awaitFirstWrite(ctx, u); err != nil {
		return err
	}
	simulated.Blocked.BlockDrain(true)
	simulated.Blocked.SetTick(min(s.tick/10, 50*time.Millisecond))
	return s.overrideBeforeWorkers(ctx, u)
}

// overrideBeforeWorkers waits for preflight to block the workers, and plays an approver who should know better.
func (s scene) overrideBeforeWorkers(ctx context.Context, u fleet.Upgrade) error {
	err := s.await(ctx, func() (done bool, err error) {
		u, err = s.DB.Upgrade(ctx, u.ID)
		return u.Allows(fleet.Override) || u.State.Final(), err
	})
	if err != nil || u.State.Final() {
		return err
	}
	_, err = s.Upgrades.Decide(ctx, u.ID, fleet.Decision{
		Action: fleet.Override, By: s.users[account.Approver], BlockersHash: u.Preflight.Hash(), Reason: "The shop team will relax the budget",
	})
	return err
}

// awaitFirstWrite waits for the first write.
func (s scene) awaitFirstWrite(ctx context.Context, u fleet.Upgrade) error {
	return s.await(ctx, func() (bool, error) {
		u, err := s.DB.Upgrade(ctx, u.ID)
		return u.Begun() || u.State != fleet.Running, err
	})
}

// request asks for the next minor.
func (s scene) request(ctx context.Context, simulated *capisim.Cluster, images fleet.Images) (fleet.Upgrade, error) {
	c, err := s.awaitStable(ctx, simulated.Name)
	if err != nil {
		return fleet.Upgrade{}, err
	}
	next := map[string]string{"v1.31.13": "v1.32.9", "v1.32.9": "v1.33.5", "v1.33.5": "v1.34.1"}[c.Version]
	if c.PicksPatch() {
		next = "1.34"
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

// awaitStable waits until a simulated cluster has been discovered and has answered.
func (s scene) awaitStable(ctx context.Context, name string) (c fleet.Cluster, err error) {
	err = s.await(ctx, func() (bool, error) {
		found, err := s.DB.Clusters(ctx, fleet.Query{Search: name, State: string(fleet.Stable)})
		i := slices.IndexFunc(found.Items, func(c fleet.Cluster) bool { return c.Name == name })
		if i >= 0 {
			c = found.Items[i]
		}
		return i >= 0, err
	})
	return c, err
}

func (s scene) await(ctx context.Context, done func() (bool, error)) error {
	for {
		changed := s.DB.Changed()
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
