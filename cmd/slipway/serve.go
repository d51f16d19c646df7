package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"slipway/handlers"
	"slipway/internal/capi"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/jobs"
	"slipway/web"
)

// server is how a server is to run.
type server struct {
	listen        string
	dataDir       dataDir
	keyFile       string
	logLevel      slog.Level
	checkInterval time.Duration
	simulated     bool
}

func (s *server) addFlags(cmd *cobra.Command, logLevel slog.Level) {
	cmd.Flags().StringVar(&s.listen, "listen", "127.0.0.1:8080", "the address to serve on")
	cmd.Flags().TextVar(&s.logLevel, "log-level", logLevel, "the least `level` to log: debug, info, warn or error")
}

func serveCommand() *cobra.Command {
	var s server
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the server",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if s.checkInterval < time.Second {
				return fmt.Errorf("--check-interval must be at least 1s, not %s", s.checkInterval)
			}
			return s.run(cmd.Context(), cmd.ErrOrStderr(), func(ctx context.Context, services handlers.Services, address string) error {
				token, err := services.Accounts.SetupToken(ctx)
				cmd.Printf("Slipway is at %s\n", address)
				if token != "" {
					cmd.Printf("Create the first admin at %s/setup?token=%s\n", address, token)
				}
				return err
			})
		},
	}
	s.addFlags(cmd, slog.LevelInfo)
	s.dataDir.addFlag(cmd)
	cmd.Flags().StringVar(&s.keyFile, "key-file", "", "the key that seals stored credentials (default slipway.key in the data directory)")
	cmd.Flags().DurationVar(&s.checkInterval, "check-interval", time.Minute, "the time between two checks of a cluster")
	return cmd
}

// run wires the server together, and runs it until ctx ends or a part fails.
// It calls prepare once the jobs run, and before the first request is answered.
func (s *server) run(ctx context.Context, logs io.Writer, prepare func(ctx context.Context, services handlers.Services, address string) error) error {
	if s.listen == "" { // Go would take it for any port on every interface
		return errors.New("--listen is empty: give an address such as 127.0.0.1:8080")
	}
	lock, err := s.dataDir.own()
	if err != nil {
		return err
	}
	defer lock.Close()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", s.listen)
	if err != nil {
		return fmt.Errorf("%w: choose another address with --listen", err)
	}
	defer listener.Close()
	database, err := s.dataDir.open(ctx)
	if err != nil {
		return err
	}
	defer database.Close()
	key, err := s.dataDir.key(ctx, database, s.keyFile)
	if err != nil {
		return err
	}

	env := jobs.Env{DB: database, Log: slog.New(slog.NewTextHandler(logs, &slog.HandlerOptions{Level: s.logLevel})), Now: time.Now}
	clusters := jobs.NewClusters(env, jobs.ClusterOptions{Key: key, Inspector: kube.Inspector{}, Discoverer: capi.Discoverer{}, Interval: s.checkInterval})
	upgrades := jobs.NewUpgrades(env, clusters, map[fleet.Kind]jobs.Driver{fleet.CAPI: capi.Driver{}})
	services := handlers.Services{Env: env, Accounts: jobs.NewAccounts(env), Clusters: clusters, Upgrades: upgrades}

	parts, running := errgroup.WithContext(kube.WithLog(ctx, env.Log))
	parts.Go(func() error { return clusters.Run(running) })
	parts.Go(func() error { return upgrades.Run(running) })
	parts.Go(func() error {
		if err := prepare(running, services, browserAddress(listener.Addr())); err != nil {
			return err
		}
		return web.New(services, s.simulated).Serve(running, listener)
	})
	if err := parts.Wait(); ctx.Err() == nil {
		return err
	}
	env.Log.Info("stopped")
	return nil
}

// browserAddress returns a link that opens on this machine. An address that stands for every interface would not.
func browserAddress(listening net.Addr) string {
	if tcp, ok := listening.(*net.TCPAddr); ok && tcp.IP.IsUnspecified() {
		return fmt.Sprintf("http://127.0.0.1:%d", tcp.Port)
	}
	return "http://" + listening.String()
}
