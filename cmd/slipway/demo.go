package main

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"os"
	"time"

	"github.com/spf13/cobra"

	"slipway/handlers"
	"slipway/internal/aws"
	"slipway/internal/demo"
	"slipway/internal/loopback"
	"slipway/internal/sandbox"
)

func demoCommand() *cobra.Command {
	s := server{simulated: true, stallAfter: time.Minute, checkInterval: 20 * time.Second}
	var clusters int
	var tick time.Duration
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run the server over a simulated fleet",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if clusters < 1 || clusters > 10_000 {
				return fmt.Errorf("--clusters must be between 1 and 10000, not %d", clusters)
			}
			if tick < 10*time.Millisecond {
				return fmt.Errorf("--tick must be at least 10ms, not %s", tick)
			}
			s.eksPoll, s.soakProbe, s.pullPoll, s.unreachableAfter = tick/4, 2*tick, max(tick/2, 250*time.Millisecond), min(tick, time.Second)
			loopback.Only() // anyone can be the demo's admin, and import any address
			if err := s.requireLoopback(); err != nil {
				return err
			}
			var err error
			if s.config, err = demo.Config(time.Now()); err != nil {
				return err
			}
			dir, err := os.MkdirTemp("", "slipway-demo-")
			if err != nil {
				return err
			}
			defer os.RemoveAll(dir)
			s.dataDir = dataDir(dir)

			simulation, err := sandbox.Start(tick)
			if err != nil {
				return err
			}
			defer simulation.Close()
			receiver, err := demo.StartReceiver(simulation)
			if err != nil {
				return err
			}
			s.config.Endpoints = append(s.config.Endpoints, receiver)

			simulated := demo.Populate(simulation, clusters)
			s.config.Rules.Checks, s.config.Rules.Repositories = simulated.Checks, simulated.Repositories
			s.cloud = aws.NewAt(simulation.AWS().URL, s.config.AWS.ClientConfig())
			return s.run(cmd.Context(), cmd.ErrOrStderr(), func(ctx context.Context, services handlers.Services, address string) error {
				token, err := demo.SetScene(ctx, services, simulated, tick)
				if err == nil {
					cmd.Printf("Slipway is at %s, over a simulated fleet\nAPI token: %s\n", address, token)
				}
				return err
			})
		},
	}
	s.addFlags(cmd, slog.LevelWarn)
	cmd.Flags().IntVar(&clusters, "clusters", 40, "the size of the fleet; it has at least 8")
	cmd.Flags().DurationVar(&tick, "tick", 2*time.Second, "the time between two steps of the simulation; an upgrade takes some 30")
	return cmd
}

// requireLoopback refuses to listen beyond this machine, because anyone who can connect can sign in as the admin.
func (s *server) requireLoopback() error {
	host, port, err := net.SplitHostPort(s.listen)
	switch {
	case err != nil:
		return fmt.Errorf("--listen: %w", err)
	case host == "" || host == "localhost":
		s.listen = net.JoinHostPort("127.0.0.1", port)
	case !net.ParseIP(host).IsLoopback():
		return fmt.Errorf("the demo lets anyone sign in, so it listens on loopback only, not on %s", host)
	}
	return nil
}
