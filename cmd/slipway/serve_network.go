package main

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strings"

	"github.com/spf13/cobra"

	"slipway/internal/config"
	"slipway/internal/display"
)

// networkFlags are the unparsed flags for listeners, TLS and reverse proxies.
type networkFlags struct {
	metricsListen, tlsCert, tlsKey, externalURL, trustedProxies string
}

func (f *networkFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.metricsListen, "metrics-listen", "", "an `address` that serves /metrics with no sign-in (default none)")
	cmd.Flags().StringVar(&f.tlsCert, "tls-cert", "", "a PEM `file` with the certificate chain to serve HTTPS with")
	cmd.Flags().StringVar(&f.tlsKey, "tls-key", "", "a PEM `file` with the certificate's key")
	cmd.Flags().StringVar(&f.externalURL, "external-url", "", "the `URL` at which people open Slipway (default externalUrl in the config)")
	cmd.Flags().StringVar(&f.trustedProxies, "trusted-proxies", "", "the `CIDRs` of reverse proxies whose X-Forwarded-For counts, separated by commas")
}

// parseNetworkFlags must be called after the config file is read, so that --external-url overrides it.
func (s *server) parseNetworkFlags() (err error) {
	if s.network.externalURL != "" {
		if s.config.ExternalURL, err = config.ParseExternalURL(s.network.externalURL); err != nil {
			return fmt.Errorf("--external-url: %w", err)
		}
	}
	s.proxies, err = parseProxies(s.network.trustedProxies)
	return err
}

func parseProxies(typed string) (proxies []netip.Prefix, err error) {
	for _, each := range strings.Fields(strings.ReplaceAll(typed, ",", " ")) {
		prefix, err := netip.ParsePrefix(each)
		if address, addrErr := netip.ParseAddr(each); addrErr == nil {
			prefix, err = address.Unmap().Prefix(address.Unmap().BitLen())
		}
		switch {
		case err != nil:
			return nil, fmt.Errorf("--trusted-proxies: %q is not an address or a CIDR such as 10.0.0.0/24", display.Sanitize(each))
		case prefix.Bits() == 0:
			return nil, fmt.Errorf("--trusted-proxies: %s would let anyone dodge the sign-in limit: name only your proxies", prefix)
		}
		proxies = append(proxies, prefix)
	}
	return proxies, nil
}

func listen(ctx context.Context, flag, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w: choose another address with %s", err, flag)
	}
	return listener, nil
}
