package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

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
			heading: []string{"ID", "CLUSTER", "FROM", "TO", "STATE", "REQUESTER", "REQUESTED"},
			row: func(u api.Upgrade) []string {
				return []string{u.ID, u.ClusterName, u.From, u.Version, u.State + when(u.State == string(fleet.Running) && len(commits(u)) > 0, needsChange), u.Requester, ago(u.CreatedAt)}
			},
		}.command(a),
		showCommand(a, "UPGRADE", "Show an upgrade, with its plan and preflight", upgrades.find, describeUpgrade),
		a.upgradeRequest(),
		a.upgradeReport(),
		upgrades.watchCommand(a),
		upgrades.actionCommand(a, fleet.Approve, "Approve the plan that you have read"),
		upgrades.actionCommand(a, fleet.Reject, "Reject an upgrade that awaits approval"),
		upgrades.actionCommand(a, fleet.Pause, "Start no further step"),
		upgrades.actionCommand(a, fleet.Resume, "Continue after a pause"),
		upgrades.actionCommand(a, fleet.Retry, "Retry the step that needs attention"),
		upgrades.actionCommand(a, fleet.Cancel, "End an upgrade; nothing is undone"),
		upgrades.actionCommand(a, fleet.Override, "Override the blockers of preflight, with a reason"),
		upgrades.actionCommand(a, fleet.Waive, "Waive the health issues that block a step, with a reason"),
		upgrades.actionCommand(a, fleet.OverrideWindow, "Let it start outside windows and during freezes, with a reason"),
	}
}

// needsChange is appended to the state of an upgrade or a cluster that is waiting for a user's commit.
const needsChange = " (needs your change)"

func (a *app) upgradeRequest() *cobra.Command {
	var request api.UpgradeRequest
	var workerImages, workerTemplates, launchTemplates, addonVersions, fields repeated
	var startAt string
	var w watchOptions
	cmd := a.command("request CLUSTER VERSION", "Plan an upgrade, to await approval", func(ctx context.Context, s *session, args []string) (err error) {
		request.Version = args[1]
		var err1, err2, err3, err4, err5 error
		request.WorkerImages, err1 = workerImages.pairs("worker-image")
		request.WorkerTemplates, err2 = workerTemplates.pairs("worker-template")
		request.LaunchTemplateVersions, err3 = launchTemplates.pairs("launch-template-version")
		request.AddonVersions, err4 = addonVersions.pairs("addon-version")
		request.Fields, err5 = fields.pairs("field")
		if err := cmp.Or(w.check(), err1, err2, err3, err4, err5); err != nil {
			return err
		}
		if s.cmd.Flags().Changed("start-at") {
			if request.StartAt, err = time.Parse(time.RFC3339, startAt); err != nil {
				return fmt.Errorf("--start-at takes a time such as 2030-01-31T22:00:00Z, not %q", startAt)
			}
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
	flags.StringVar(&startAt, "start-at", "", "the earliest start, as a `time` in RFC 3339")
	flags.Var(&launchTemplates, "launch-template-version", "on EKS, for a group with a custom AMI: `GROUP=NUMBER`; repeat it for more")
	flags.Var((*repeated)(&request.Force), "force-group", "on EKS, a `group` whose pods are terminated even if a PodDisruptionBudget forbids it; repeat it for more")
	flags.Var(&addonVersions, "addon-version", "on EKS, `ADDON=VERSION`, or ADDON=keep; repeat it for more")
	flags.Var(&fields, "field", "a request field of the cluster's own driver, as `NAME=VALUE`; repeat it for more")
	w.addOptionalFlags(flags)
	return cmd
}

// requested prints a new plan, and then watches it if --watch was given.
func (k resource[T]) requested(ctx context.Context, s *session, w watchOptions, plan result[T]) error {
	if !w.wanted || !s.json { // a watch prints its own JSON
		if err := show(s, plan, k.describe); err != nil || !w.wanted {
			return err
		}
		s.cmd.Println()
	}
	return k.watch(ctx, s, w, plan)
}

func (a *app) upgradeReport() *cobra.Command {
	return a.command("report UPGRADE", "Print an upgrade's report, as Markdown", func(ctx context.Context, s *session, args []string) error {
		u, err := s.upgrade(ctx, args[0])
		if err != nil {
			return err
		}
		report, err := s.do(ctx, http.MethodGet, pathOf("/upgrades", u.value.ID)+"/report", nil)
		if err != nil {
			return err
		}
		if s.json {
			return printJSON(s.cmd.OutOrStdout(), map[string]string{"markdown": string(report)})
		}
		return printTo(s.cmd.OutOrStdout(), func(p *printer) {
			for line := range strings.Lines(string(report)) {
				p.row(strings.TrimSuffix(line, "\n"))
			}
		})
	})
}
