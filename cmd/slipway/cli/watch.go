package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"slipway/internal/fleet"
)

// watchOptions says how to follow an upgrade or a rollout.
type watchOptions struct {
	wanted                      bool
	interval, timeout, retryFor time.Duration
}

var defaultWatchOptions = watchOptions{interval: 2 * time.Second, retryFor: 5 * time.Minute}

func (w *watchOptions) addOptionalFlags(flags *pflag.FlagSet) {
	*w = defaultWatchOptions
	flags.BoolVarP(&w.wanted, "watch", "w", false, "then follow it, as watch does")
	flags.DurationVar(&w.timeout, "timeout", 0, "stop watching after this `time` (default never)")
}

func (w *watchOptions) check() error {
	if w.timeout < 0 || w.retryFor < 0 {
		return errors.New("--timeout and --retry-for cannot be negative")
	}
	return nil
}

func (k resource[T]) watchCommand(a *app) *cobra.Command {
	var w watchOptions
	cmd := a.command("watch "+k.argument(), "Follow it until it ends or needs attention", func(ctx context.Context, s *session, args []string) error {
		if w.interval < 10*time.Millisecond {
			return errors.New("--interval must be at least 10ms")
		}
		if err := w.check(); err != nil {
			return err
		}
		found, err := k.find(s.client, ctx, args[0])
		if err != nil {
			return err
		}
		return k.watch(ctx, s, w, found)
	})
	cmd.Flags().DurationVar(&w.timeout, "timeout", 0, "stop watching after this `time` (default never)")
	cmd.Flags().DurationVar(&w.interval, "interval", defaultWatchOptions.interval, "the `time` between two polls")
	cmd.Flags().DurationVar(&w.retryFor, "retry-for", defaultWatchOptions.retryFor, "the `time` to wait for a server that stopped answering")
	return cmd
}

// watch shows progress until the upgrade or rollout ends or needs attention. With -o json, stdout gets only the final state.
func (k resource[T]) watch(ctx context.Context, s *session, w watchOptions, first result[T]) error {
	last, err := k.follow(ctx, s, w, first, func(now status) bool {
		return now.state.Final() || now.state == fleet.NeedsAttention && !now.stalled // a stalled upgrade can recover by itself
	})
	if s.json {
		if err := printJSON(s.cmd.OutOrStdout(), last); err != nil {
			return err
		}
	}
	switch now := k.status(last.value); {
	case err != nil || now.state == fleet.Succeeded:
		return err
	case now.state == fleet.NeedsAttention:
		return fail(exitAttention, "the %s needs attention: %s", k.noun, now.sentence)
	default:
		return fail(exitUnfinished, "the %s did not succeed: %s", k.noun, now.sentence)
	}
}

// follow polls until done, and returns the last state. Each response holds the whole state, so a server restart loses nothing.
func (k resource[T]) follow(ctx context.Context, s *session, w watchOptions, last result[T], done func(status) bool) (result[T], error) {
	if w.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, w.timeout)
		defer cancel()
	}
	screen := s.newScreen()
	var pollErr error
	for heard := time.Now(); ; {
		now, f := k.status(last.value), k.progress(last.value)
		if pollErr != nil {
			f.notes = append(f.notes, "The server does not answer; trying again")
		}
		if err := screen.draw(f); err != nil || done(now) {
			return last, err
		}
		select {
		case <-ctx.Done():
		case <-time.After(w.interval):
		}
		next, err := get[T](ctx, s.client, pathOf(k.collection, now.id))
		switch pollErr = err; {
		case err == nil:
			last, heard = next, time.Now()
		case errors.Is(ctx.Err(), context.DeadlineExceeded):
			return last, fail(exitTimeout, "stopped watching after %s; the %s is still %s", w.timeout, k.noun, now.state)
		case ctx.Err() != nil || !failedWith(err, exitUnavailable) || time.Since(heard) > w.retryFor:
			return last, err
		}
	}
}
