package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"slipway/handlers/api"
	"slipway/internal/fleet"
)

var upgrades = resource[api.Upgrade]{"upgrade", "/upgrades", (*client).upgrade, upgradeStatus, describeUpgrade, upgradeProgress}

const upgradeStates = "awaiting-approval, scheduled, running, paused, needs-attention, succeeded, failed, rejected or cancelled"

func (a *app) upgradeCommands() []*cobra.Command {
	return []*cobra.Command{
		listing[api.Upgrade]{
			path: "/upgrades", plural: "upgrades", states: upgradeStates, orders: "requested, cluster, state or requester", byCluster: true,
			filters: []filter{selectorFilter, targetFilter, {"waits-for-rollout", "waitsForRollout", "only those that wait for their rollout (`true`), or do not (false)"}},
			heading: []string{"ID", "CLUSTER", "FROM", "TO", "STATE", "REQUESTER", "REQUESTED", "CHANGE"},
			row: func(u api.Upgrade) []string {
				state := u.State + when(u.State == string(fleet.Running) && slices.ContainsFunc(steps(u), func(s api.Step) bool { return s.AwaitsCommit }), needsChange) + when(u.HeldByCheck, " (held by a check)")
				return []string{u.ID, u.ClusterName, u.From, when(movesVersion(u), u.Version), state, u.Requester, ago(u.CreatedAt), when(!titledByVersions(u), u.Title)}
			},
		}.command(a),
		showCommand(a, "UPGRADE", "Show an upgrade, with its plan and preflight", upgrades.find, describeUpgrade),
		a.upgradeRequest(),
		a.upgradeReport(),
		a.upgradeChecks(),
		upgrades.revertCommand(a, "Plan the way back to the previous images, and cancel the upgrade if it has not ended", (*client).startedUpgrade),
		upgrades.watchCommand(a),
		upgrades.actionCommand(a, fleet.Approve, "Approve the plan that you have read"),
		upgrades.actionCommand(a, fleet.Reject, "Reject an upgrade that awaits approval"),
		upgrades.actionCommand(a, fleet.Pause, "Start no further step"),
		upgrades.actionCommand(a, fleet.Resume, "Continue after a pause"),
		upgrades.actionCommand(a, fleet.Retry, "Retry the step that needs attention"),
		upgrades.actionCommand(a, fleet.Cancel, "End an upgrade; nothing is undone"),
		upgrades.actionCommand(a, fleet.Override, "Override the blockers of preflight, with a reason"),
		upgrades.actionCommand(a, fleet.Waive, "Waive the health issues or the checks that block a step, with a reason"),
		upgrades.actionCommand(a, fleet.OverrideWindow, "Let it start outside windows and during freezes, with a reason"),
	}
}

// needsChange is appended to the state of an upgrade or a cluster that is waiting for a user's commit.
const needsChange = " (needs your change)"

func (a *app) upgradeRequest() *cobra.Command {
	var request api.UpgradeRequest
	var workerImages, workerTemplates, launchTemplates, releases, addonVersions, fields repeated
	var w watchOptions
	cmd := a.command("request CLUSTER [VERSION]", "Plan an upgrade, to await approval", func(ctx context.Context, s *session, args []string) (err error) {
		if request.Version = optional(args, 1); request.Version == "" && !request.Patch {
			return errors.New("give a version, or --patch")
		}
		var err1, err2, err3, err4, err5, err6, err7 error
		request.WorkerImages, err1 = workerImages.pairs("worker-image")
		request.WorkerTemplates, err2 = workerTemplates.pairs("worker-template")
		request.LaunchTemplateVersions, err3 = launchTemplates.pairs("launch-template-version")
		request.AddonVersions, err4 = addonVersions.pairs("addon-version")
		request.Fields, err5 = fields.pairs("field")
		request.ReleaseVersions, err6 = releases.pairs("release-version")
		request.StartAt, err7 = s.timeFlag("start-at")
		if err := cmp.Or(w.check(), err1, err2, err3, err4, err5, err6, err7); err != nil {
			return err
		}
		c, err := s.cluster(ctx, args[0])
		if err != nil {
			return err
		}
		u, err := post[api.Upgrade](ctx, s.client, pathOf("/clusters", c.value.ID)+"/upgrades", request)
		if err != nil {
			return err
		}
		return upgrades.requested(ctx, s, w, u)
	})
	flags := cmd.Flags()
	flags.BoolVar(&request.Patch, "patch", false, "keep the minor, and take its newest patch and images; the version is then optional")
	// These are not named --image and --force, since a pipeline may set SLIPWAY_IMAGE or SLIPWAY_FORCE for another purpose.
	flags.StringVar(&request.Image, "machine-image", "", "the machine `image` of every group that is given none of its own")
	flags.StringVar(&request.ControlPlaneImage, "control-plane-image", "", "the machine `image` of the control plane")
	flags.Var(&workerImages, "worker-image", "the machine image of one group, as `GROUP=IMAGE`; repeat it for more")
	flags.StringVar(&request.ControlPlaneTemplate, "control-plane-template", "", "a machine `template` that you made for the control plane, in place of an image")
	flags.Var(&workerTemplates, "worker-template", "a machine template that you made for one group, as `GROUP=TEMPLATE`; repeat it for more")
	flags.StringVar(&request.Supersedes, "supersedes", "", "the `ID` of the cluster's active upgrade, which this request cancels")
	flags.StringVar(&request.EtcdImage, "etcd-image", "", "the machine `image` of managed etcd")
	flags.StringVar(&request.EtcdVersion, "etcd-version", "", "the `version` to roll managed etcd to")
	flags.StringVar(&request.EtcdReleaseURL, "etcd-release-url", "", "the `URL` that this version of etcd is downloaded from")
	flags.Var((*repeated)(&request.Order), "first-group", "a `group` of workers that goes first; repeat it for the next")
	flags.BoolVar(&request.HoldWorkers, "hold-workers", false, "wait for a second approval before the workers")
	flags.String("start-at", "", "the earliest start, as a `time` in RFC 3339")
	flags.Var(&launchTemplates, "launch-template-version", "on EKS, for a group with a custom AMI: `GROUP=NUMBER`; repeat it for more")
	flags.Var(&releases, "release-version", "on EKS, for a group with one of Amazon's AMIs: `GROUP=RELEASE`; repeat it for more")
	flags.Var((*repeated)(&request.Force), "force-group", "on EKS, a `group` whose pods are terminated even if a PodDisruptionBudget forbids it; repeat it for more")
	flags.Var(&addonVersions, "addon-version", "on EKS, `ADDON=VERSION`, or ADDON=keep; repeat it for more")
	flags.Var(&fields, "field", "a request field of the cluster's own driver, as `NAME=VALUE`; repeat it for more")
	w.addOptionalFlags(flags)
	return cmd
}

// requested prints a new plan once it is complete, and then watches it if --watch was given.
func (k resource[T]) requested(ctx context.Context, s *session, w watchOptions, plan result[T]) (err error) {
	if k.status(plan.value).state == fleet.Previewing {
		if plan, err = k.follow(ctx, s, w, plan, func(now status) bool { return now.state != fleet.Previewing }); err != nil {
			return err
		}
	}
	if !w.wanted || !s.json { // a watch prints its own JSON
		if err := show(s, plan, k.describe); err != nil || !w.wanted {
			return err
		}
		s.cmd.Println()
	}
	return k.watch(ctx, s, w, plan)
}

func (a *app) upgradeChecks() *cobra.Command {
	return listing[api.CheckResult]{
		use: "checks UPGRADE", short: "List the results of the team's checks for an upgrade and its soak",
		pathOf: func(ctx context.Context, c *client, name string) (string, error) {
			found, err := c.upgrade(ctx, name)
			return pathOf("/upgrades", found.value.ID) + "/checks", err
		},
		plural: "results of checks", orders: "time",
		filters: []filter{{"check", "check", "only those of the check with this `name`"}, {"outcome", "outcome", "only those with this `outcome`: pass, fail or unknown"}},
		heading: []string{"TIME", "CHECK", "DURING", "OUTCOME", "SEEN"},
		row: func(r api.CheckResult) []string {
			return []string{formatTime(r.At), r.Check, cmp.Or(when(r.Soak, "soak"), "upgrade"), r.Outcome, r.Message}
		},
	}.command(a)
}
