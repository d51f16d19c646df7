package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"slipway/handlers/api"
	"slipway/internal/fleet"
)

// status is what an upgrade and a rollout have in common.
type status struct {
	id, title       string
	state           fleet.UpgradeState
	sentence        string // what it waits for, or how it ended
	stage, planHash string
	blockersHash    string
	issuesHash      string
	stalled         bool
}

// resource lets one set of commands work on both upgrades and rollouts.
type resource[T any] struct {
	noun, collection string
	find             func(*client, context.Context, string) (result[T], error)
	status           func(T) status
	describe         func(*printer, T)
	progress         func(T) frame
}

// decision is the request body of an action on an upgrade or a rollout.
type decision struct {
	api.Decision
	ClusterID string `json:"clusterId,omitempty"`
}

func (k resource[T]) argument() string { return strings.ToUpper(k.noun) }

func (k resource[T]) actionCommand(a *app, action fleet.Action, short string) *cobra.Command {
	var d decision
	var w watchOptions
	use := string(action) + " " + k.argument() + when(action == fleet.Skip, " CLUSTER") + when(action == fleet.Waive && k.noun == "rollout", " [CLUSTER]")
	cmd := a.command(use, short, func(ctx context.Context, s *session, args []string) error {
		if err := w.check(); err != nil {
			return err
		}
		found, err := k.find(s.client, ctx, args[0])
		if err != nil {
			return err
		}
		if err := k.prepare(ctx, s, action, found.value, args, &d); err != nil {
			return err
		}
		after, err := post[T](ctx, s.client, pathOf(k.collection, k.status(found.value).id)+"/"+string(action), d)
		if err != nil {
			return err
		}
		if w.wanted {
			return k.watch(ctx, s, w, after)
		}
		return show(s, after, func(p *printer, value T) {
			now := k.status(value)
			p.line("%s: %s", now.title, joined(". ", string(now.state), now.sentence))
		})
	})
	flags := cmd.Flags()
	flags.StringVar(&d.Reason, "reason", "", "the `text` that the audit trail gives as the reason")
	switch action {
	case fleet.Approve:
		flags.StringVar(&d.PlanHash, "plan-hash", "", "the whole `hash` of the plan that you read; without it, a terminal shows the plan and asks")
		flags.StringVar(&d.Stage, "stage", "", "the `stage` to approve, as show names it (default plan, with --plan-hash)")
	case fleet.Override:
		flags.StringVar(&d.BlockersHash, "blockers-hash", "", "the `hash` of the blockers that you read; without it, a terminal shows them and asks")
	case fleet.Waive:
		flags.StringVar(&d.IssuesHash, "issues-hash", "", "the `hash` of the issues that you read; without it, a terminal shows them and asks, and a script waives the present ones")
	}
	if action != fleet.Reject && action != fleet.Cancel && action != fleet.Pause {
		w.addOptionalFlags(flags)
	}
	return cmd
}

// prepare completes a decision. It includes a hash only if the user passed it, or was shown what it covers.
func (k resource[T]) prepare(ctx context.Context, s *session, action fleet.Action, value T, args []string, d *decision) error {
	now := k.status(value)
	describe := func(p *printer) { k.describe(p, value) }
	if len(args) > 1 {
		c, err := s.cluster(ctx, args[1])
		if err != nil {
			return err
		}
		d.ClusterID = c.value.ID
	}
	switch {
	case action == fleet.Approve && d.PlanHash != "":
		// All stages share one hash, so a CI job that runs twice would otherwise approve the next stage too.
		d.Stage = cmp.Or(d.Stage, string(fleet.StagePlan))
	case action == fleet.Approve && now.state != fleet.AwaitingApproval:
		return fail(exitConflict, "cannot approve this %s: its state is %s", k.noun, now.state)
	case action == fleet.Approve:
		d.PlanHash, d.Stage = now.planHash, cmp.Or(d.Stage, now.stage)
		return s.confirm(ctx, describe, fmt.Sprintf("Approve %splan %.12s?", when(now.stage != string(fleet.StagePlan), "the stage "+now.stage+" of "), now.planHash),
			fmt.Sprintf("read the plan with slipway %s show %s, and pass its hash as --plan-hash", k.noun, now.id))
	case action == fleet.Override && d.Reason == "":
		return errors.New("say with --reason why the blockers do not matter")
	case action == fleet.Override && d.BlockersHash == "":
		d.BlockersHash = now.blockersHash
		return s.confirm(ctx, describe, "Override these blockers?",
			fmt.Sprintf("read the blockers with slipway %s show %s, and pass their hash as --blockers-hash", k.noun, now.id))
	case action == fleet.Waive && d.Reason == "":
		return errors.New("say with --reason why the issues do not matter")
	case action == fleet.Waive && d.IssuesHash == "" && now.issuesHash != "" && s.canPrompt():
		d.IssuesHash = now.issuesHash
		return s.confirm(ctx, describe, "Waive these issues"+when(len(args) > 1, " for "+optional(args, 1))+"?", "pass --issues-hash")
	}
	return nil
}

// canPrompt reports whether stdin and stderr are both terminals.
func (s *session) canPrompt() bool {
	return terminal(s.cmd.InOrStdin()) != nil && terminal(s.cmd.ErrOrStderr()) != nil
}

// confirm shows a description and asks a yes-or-no question. Without a terminal, it fails with the advice in otherwise.
func (s *session) confirm(ctx context.Context, describe func(*printer), question, otherwise string) error {
	if !s.canPrompt() {
		return fail(exitOther, "there is no terminal to ask in: %s", otherwise)
	}
	if err := printTo(s.cmd.ErrOrStderr(), describe); err != nil {
		return err
	}
	s.cmd.PrintErrf("\n%s [y/N] ", printable(question))
	replies := make(chan string, 1)
	go func() { // a read cannot be interrupted
		reply, _ := bufio.NewReader(s.cmd.InOrStdin()).ReadString('\n')
		replies <- strings.ToLower(strings.TrimSpace(reply))
	}()
	select {
	case <-ctx.Done():
		s.cmd.PrintErrln()
		return ctx.Err()
	case reply := <-replies:
		if reply != "y" && reply != "yes" {
			return errors.New("nothing was changed")
		}
		return nil
	}
}
