package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"slipway/cmd/slipway/wiring"
	"slipway/handlers"
	"slipway/internal/auth"
	"slipway/internal/aws"
	"slipway/internal/config"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
	"slipway/jobs"
	"slipway/jobs/clusters"
	"slipway/jobs/readiness"
	"slipway/jobs/reload"
	"slipway/jobs/upgrades"
	"slipway/jobs/vpcs"
	"slipway/web"
	"slipway/web/metrics"
)

// probesPerScan sets how often a cluster is scanned for add-ons. That lists every workload, so it is much rarer than a probe.
const probesPerScan = 30

// server holds the settings of a server.
type server struct {
	listen           string
	network          networkFlags
	proxies          []netip.Prefix
	logFormat        string
	dataDir          dataDir
	keyFile          string
	logLevel         slog.Level
	checkInterval    time.Duration
	unreachableAfter time.Duration
	stallAfter       time.Duration
	eksPoll          time.Duration // zero means the default
	soakProbe        time.Duration // zero means the default
	pullPoll         time.Duration // zero means the default
	config           config.Config
	configFile       *config.Live // nil if there is none to reload
	hangups          chan os.Signal
	cloud            *aws.Cloud
	pod              kube.OwnPod
	simulated        bool
}

func (s *server) addFlags(cmd *cobra.Command, logLevel slog.Level) {
	cmd.Flags().StringVar(&s.listen, "listen", "127.0.0.1:8080", "the address to serve on")
	cmd.Flags().TextVar(&s.logLevel, "log-level", logLevel, "the least `level` to log: debug, info, warn or error")
	cmd.Flags().StringVar(&s.logFormat, "log-format", "text", "the `format` of the log: text or json")
}

func serveCommand(getenv func(string) string) *cobra.Command {
	var s server
	var configFile string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the server",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			for _, flag := range []string{"check-interval", "unreachable-after", "stall-after"} {
				if d, _ := cmd.Flags().GetDuration(flag); d < time.Second {
					return fmt.Errorf("--%s must be at least 1s, not %s", flag, d)
				}
			}
			if s.config, err = config.Read(configFile, getenv); err != nil {
				return err
			}
			if err := s.parseNetworkFlags(); err != nil {
				return err
			}
			s.configFile, s.hangups = config.NewLive(configFile, getenv, s.config), make(chan os.Signal, 1)
			signal.Notify(s.hangups, syscall.SIGHUP)
			defer signal.Stop(s.hangups)
			s.cloud, s.pod = aws.New(s.config.AWS.OrDefault().ClientConfig()), kube.FindOwnPod(getenv)
			return s.run(cmd.Context(), cmd.ErrOrStderr(), func(ctx context.Context, services handlers.Services, address string) error {
				token, err := services.Accounts.SetupToken(ctx)
				cmd.Printf("Slipway is at %s\n", address)
				if s.config.ExternalURL != "" {
					cmd.Printf("People open it at %s\n", s.config.ExternalURL)
				}
				if token != "" {
					cmd.Printf("Create the first admin at %s/setup?token=%s\n", cmp.Or(s.config.ExternalURL, address), token)
				}
				return err
			})
		},
	}
	s.addFlags(cmd, slog.LevelInfo)
	s.dataDir.addFlag(cmd)
	s.network.add(cmd)
	cmd.Flags().StringVar(&configFile, "config", "", "a YAML `file` with AWS accounts and other settings")
	cmd.Flags().StringVar(&s.keyFile, "key-file", "", "the key that encrypts stored credentials (default slipway.key in the data directory)")
	cmd.Flags().DurationVar(&s.checkInterval, "check-interval", time.Minute, "the time between two checks of a cluster")
	cmd.Flags().DurationVar(&s.unreachableAfter, "unreachable-after", clusters.DefaultUnreachableAfter, "how long a cluster's checks must fail before it is unreachable")
	cmd.Flags().DurationVar(&s.stallAfter, "stall-after", upgrades.DefaultStallAfter, "how long a step may make no progress before its upgrade needs attention")
	return cmd
}

// run runs the server until ctx ends or a part fails.
// It calls prepare once the jobs run, and before the first request is answered.
func (s *server) run(ctx context.Context, logs io.Writer, prepare func(ctx context.Context, services handlers.Services, address string) error) error {
	if s.listen == "" { // Go would listen on a random port of every interface
		return errors.New("--listen is empty: give an address such as 127.0.0.1:8080")
	}
	log, err := s.logger(logs)
	if err != nil {
		return err
	}
	tlsSettings, err := tlsConfig(s.network.tlsCert, s.network.tlsKey, log)
	if err != nil {
		return err
	}
	lock, err := s.dataDir.lock("stop it, or choose another --data-dir")
	if err != nil {
		return err
	}
	defer lock.Close()
	listener, err := listen(ctx, "--listen", s.listen)
	if err != nil {
		return err
	}
	defer listener.Close()
	address := browserAddress(listener.Addr())
	if tlsSettings != nil {
		listener, address = tls.NewListener(listener, tlsSettings), strings.Replace(address, "http:", "https:", 1)
	}
	var metricsListener net.Listener
	if s.network.metricsListen != "" {
		if metricsListener, err = listen(ctx, "--metrics-listen", s.network.metricsListen); err != nil {
			return err
		}
		defer metricsListener.Close()
	}
	database, err := s.dataDir.open(ctx)
	if err != nil {
		return err
	}
	defer database.Close()
	key, err := s.dataDir.key(ctx, database, s.keyFile)
	if err != nil {
		return err
	}

	env := jobs.Env{DB: database, Log: log, Now: time.Now, Lifecycle: s.config.Lifecycle, Rules: func() fleet.Rules { return s.config.Rules }}
	services := s.wire(env, key, address)
	if err := s.prepareSignIn(ctx, services, address); err != nil {
		return err
	}
	site := web.New(services, s.simulated)
	site.Proxy = web.ProxyConfig{URL: s.config.ExternalURL, Trusted: s.proxies}
	site.Metrics = metrics.Handler(services.Env, s.checkInterval, services.Loads, services.Config.Status)

	parts, running := errgroup.WithContext(kube.WithLog(ctx, env.Log))
	parts.Go(func() error { return wiring.Run(running, services) })
	parts.Go(func() error {
		if err := prepare(running, services, address); err != nil {
			return err
		}
		return site.Serve(running, listener)
	})
	if metricsListener != nil {
		log.Info("serving metrics with no sign-in", "url", browserAddress(metricsListener.Addr())+"/metrics")
		parts.Go(func() error { return site.ServeMetrics(running, metricsListener) })
	}
	if err := parts.Wait(); ctx.Err() == nil {
		return err
	}
	env.Log.Info("stopped")
	return nil
}

func (s *server) logger(to io.Writer) (*slog.Logger, error) {
	options := &slog.HandlerOptions{Level: s.logLevel}
	switch s.logFormat {
	case "text":
		return slog.New(web.LogRequestIDs(slog.NewTextHandler(to, options))), nil
	case "json":
		return slog.New(web.LogRequestIDs(slog.NewJSONHandler(to, options))), nil
	}
	return nil, fmt.Errorf("--log-format must be text or json, not %q", display.Sanitize(s.logFormat))
}

// wire builds the services from the flags and the config file.
func (s *server) wire(env jobs.Env, key *auth.Key, address string) handlers.Services {
	settings := s.config.AWS.OrDefault()
	services := wiring.Wire(env, wiring.Options{
		Clusters:  clusters.Options{Key: key, Utilities: s.config.Utilities, Interval: s.checkInterval, UnreachableAfter: s.unreachableAfter},
		Upgrades:  upgrades.Options{StallAfter: s.stallAfter, ProbeEvery: s.soakProbe, PollEvery: s.pullPoll},
		Readiness: readiness.Options{ScanEvery: min(probesPerScan*s.checkInterval, fleet.ReadinessInterval)},
		VPCs:      vpcs.Options{Owner: settings.Owner, Interval: settings.Interval},
		Cloud:     s.cloud, EKSPoll: s.eksPoll, EKSProxies: s.config.EKSProxies,
		Pod: s.pod, ImageFields: s.config.ImageFields, URL: cmp.Or(s.config.ExternalURL, address), Endpoints: s.config.Endpoints,
		ConfigFile: s.configFile, Reload: reload.Options{Signals: s.hangups},
	})
	if s.config.AWS != nil {
		services.VPCs.EnableInventory()
	}
	return services
}

// prepareSignIn enables the configured sign-in methods. An identity provider that is down does not stop the server from starting, because running upgrades must continue.
func (s *server) prepareSignIn(ctx context.Context, services handlers.Services, address string) error {
	if sso := s.config.SignIn.SSO; sso != nil {
		sso.RedirectURL = cmp.Or(s.config.ExternalURL, address) + handlers.SSOReturnPath
		switch err := sso.Discover(ctx); fault.CodeOf(err) {
		case "":
			services.Log.Info("single sign-on is ready", "issuer", sso.Issuer, "redirectUrl", sso.RedirectURL)
		case fault.Invalid:
			return err
		default:
			services.Log.Error("single sign-on does not work yet, and each sign-in will try again", "error", err)
		}
	}
	return services.Accounts.SetSignInMethods(ctx, s.config.SignIn)
}

// browserAddress returns a URL that opens on this machine. A wildcard address would not, so it becomes 127.0.0.1.
func browserAddress(listening net.Addr) string {
	if tcp, ok := listening.(*net.TCPAddr); ok && tcp.IP.IsUnspecified() {
		return fmt.Sprintf("http://127.0.0.1:%d", tcp.Port)
	}
	return "http://" + listening.String()
}
