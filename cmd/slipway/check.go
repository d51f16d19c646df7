package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"slipway/internal/display"
	"slipway/internal/fleet"
)

func configCommands(p process) []*cobra.Command {
	var file string
	check := &cobra.Command{
		Use:   "check",
		Short: "Read a config file as serve would, and say what it holds",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var s server
			if err := s.readConfig(file, p.getenv); err != nil {
				return err
			}
			if file == "" {
				cmd.Println("No file is named with --config, so these are the defaults")
			} else {
				cmd.Println(file, "is valid")
			}
			for _, line := range s.summary() {
				cmd.Printf("  %-15s%s\n", line[0]+":", line[1])
			}
			return nil
		},
	}
	check.Flags().StringVar(&file, "config", "", "the YAML `file` to check")
	return []*cobra.Command{group("config", "Work with the config file", check)}
}

// summary says what the config was taken to mean. Of a receiver it gives no URL and no secret.
func (s *server) summary() [][2]string {
	var receivers []string
	for _, to := range s.endpoints {
		receivers = append(receivers, fmt.Sprintf("%s (%s)", to.Receiver.Name, to.Receiver.Kind))
	}
	utilities := "the default"
	if s.config.Utilities != nil {
		utilities = cmp.Or(strings.Join(s.config.Utilities, ", "), "none")
	}
	r := s.rules
	var kinds, tools, proxies []string
	for account, proxy := range s.eksProxies {
		proxies = append(proxies, fmt.Sprintf("%s (%s)", account, proxy))
	}
	slices.Sort(proxies)
	for kind := range s.imageFields {
		kinds = append(kinds, kind.String())
	}
	slices.Sort(kinds)
	for _, rule := range r.ManagedBy {
		tools = append(tools, fmt.Sprintf("%s (%s)", rule.Tool, cmp.Or(string(rule.Selector), "all clusters")))
	}
	return [][2]string{
		{"External URL", cmp.Or(s.externalURL, "none")},
		{"Sign-in", s.signIn.summary()},
		{"AWS", s.config.AWS.summary()},
		{"EKS proxies", cmp.Or(strings.Join(proxies, ", "), "none")},
		{"Utilities", utilities},
		{"Lifecycle", fmt.Sprintf("releases %d, removed APIs %d, with those built in", len(s.lifecycle.Releases), len(s.lifecycle.Removals))},
		{"Upgrades", fmt.Sprintf("at most %d at once; catalog entries %d, approval policies %d", r.MaxRunning, len(r.Catalog), len(r.Policies))},
		{"Templates", cmp.Or(strings.Join(kinds, ", "), "only the kinds that are built in")},
		{"Managed by", cmp.Or(strings.Join(tools, ", "), "what is detected")},
		{"Calendar", display.Count(len(r.Calendar.Windows), "window") + ", " + display.Count(len(r.Calendar.Freezes), "freeze")},
		{"Notifications", cmp.Or(strings.Join(receivers, ", "), "none")},
	}
}

func (a *awsConfig) summary() string {
	if a == nil {
		return "not called until someone needs it"
	}
	accounts := []string{fleet.DefaultAccount}
	for _, account := range a.Accounts {
		accounts = append(accounts, account.Name)
	}
	filled := a.orDefault()
	return fmt.Sprintf("accounts %s; regions %s; owner tag %s; read every %s",
		strings.Join(accounts, ", "), cmp.Or(strings.Join(a.Regions, ", "), "not listed"), filled.Owner, filled.Interval)
}
