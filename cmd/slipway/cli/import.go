package cli

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"slipway/handlers/api"
)

func (a *app) clusterImport() *cobra.Command {
	var request api.ImportRequest
	var file, utilities string
	var labels repeated
	var dryRun bool
	cmd := a.command("import NAME", "Import a cluster from a local kubeconfig, a secret or EKS", func(ctx context.Context, s *session, args []string) (err error) {
		request.Name = args[0]
		if request.Labels, err = labels.pairs("label"); err != nil {
			return err
		}
		if s.cmd.Flags().Changed("utilities") {
			request.Utilities = append([]string{}, strings.FieldsFunc(utilities, func(r rune) bool { return r == ',' || r == ' ' })...)
		}
		if err := a.readCredentials(s, file, &request.Credentials); err != nil {
			return err
		}

		if dryRun {
			connection, err := post[api.Connection](ctx, s.client, "/clusters/test", request)
			if err != nil {
				return err
			}
			return show(s, connection, describeConnection)
		}
		said, err := s.warnBeforeClaim(ctx, request)
		if err != nil {
			return err
		}
		c, err := post[api.Cluster](ctx, s.client, "/clusters", request)
		if err != nil {
			return err
		}
		s.warnOfClaim(c.value.ClaimWarnings, said)
		return show(s, c, describeCluster)
	})
	flags := cmd.Flags()
	addCredentialFlags(flags, &file, &request.Credentials)
	flags.Var(&labels, "label", "a label, as `KEY=VALUE`; repeat it for more")
	flags.StringVar(&request.VPCID, "vpc", "", "claim the VPC with this `ID`")
	flags.BoolVar(&request.PickVPC, "pick-vpc", false, "claim a free VPC")
	addClaimFlags(flags, &request.ClaimOptions, &request.Scope)
	flags.StringVar(&utilities, "utilities", "", "the `namespaces` to check, with commas; empty means none (default the server's)")
	flags.BoolVar(&request.AllowInstallations, "allow-installations", false, "let the cluster accept installations")
	flags.StringVar(&request.VersionTool, "version-tool", "", "on EKS, the `tool` that manages its version, such as Terraform, or none (default by its tags)")
	flags.BoolVar(&dryRun, "dry-run", false, "have the server connect, and store nothing")
	return cmd
}

func describeConnection(p *printer, c api.Connection) {
	p.field("Endpoint", c.Endpoint)
	p.field("Proxy", c.ProxyURL)
	p.field("Version", c.Version)
	p.field("Nodes", ratio(c.NodesReady, c.Nodes)+" ready")
	for _, w := range c.Warnings {
		p.field("Warning", w.Message)
	}
	p.line("Nothing was stored")
}

func (a *app) clusterCredentials() *cobra.Command {
	var request api.Credentials
	var file string
	cmd := a.clusterCommand("credentials CLUSTER", "Replace an imported cluster's credentials", func(ctx context.Context, s *session, c result[api.Cluster], _ []string) (err error) {
		if err := a.readCredentials(s, file, &request); err != nil {
			return err
		}
		if request.Scope == (api.Scope{}) { // as on the page
			request.Scope = c.value.Scope
		}
		if c, err = call[api.Cluster](ctx, s.client, http.MethodPut, pathOf("/clusters", c.value.ID)+"/credentials", request); err != nil {
			return err
		}
		return show(s, c, describeCluster)
	})
	flags := cmd.Flags()
	addCredentialFlags(flags, &file, &request)
	flags.StringVar(&request.Account, "account", "", "the AWS account's `name` in the server's config (default the cluster's, with its region)")
	flags.StringVar(&request.Region, "region", "", "the AWS `region`")
	return cmd
}

func addCredentialFlags(flags *pflag.FlagSet, file *string, c *api.Credentials) {
	flags.StringVar(file, "kubeconfig", "", "the kubeconfig `file` (default KUBECONFIG, or ~/.kube/config)")
	flags.StringVar(&c.Context, "context", "", "the `context` of the kubeconfig or the secret (default the current one)")
	flags.StringVar(&c.SecretName, "secret-name", "", "the `name` or ARN of a secret in AWS that holds the kubeconfig")
	flags.StringVar(&c.EKSName, "eks-name", "", "the cluster's `name` in Amazon EKS, in place of a kubeconfig")
	flags.StringVar(&c.ProxyURL, "proxy-url", "", "with --eks-name, the `URL` of a proxy that reaches the endpoint, or none (default the account's)")
	flags.BoolVar(&c.InCluster, "in-cluster", false, "the cluster that the server runs in, as its pod's ServiceAccount")
	flags.StringVar(&c.Confirm, "confirm", "", "send EKS tokens to an address that EKS does not report, by the `code` in the refusal")
}

// readCredentials adds the local kubeconfig, unless the flags name another source of credentials.
func (a *app) readCredentials(s *session, file string, c *api.Credentials) (err error) {
	// An unset variable in a script must not send the credentials of whatever context is current.
	for _, name := range []string{"kubeconfig", "context", "secret-name", "eks-name", "proxy-url"} {
		if f := s.cmd.Flag(name); f.Changed && f.Value.String() == "" {
			return errors.New("--" + name + " is empty: give it a value, or leave it out")
		}
	}
	switch local := c.SecretName == "" && c.EKSName == "" && !c.InCluster; {
	case c.ProxyURL != "" && c.EKSName == "":
		return errors.New("--proxy-url goes only with --eks-name: a kubeconfig names its proxy in proxy-url")
	case !local && file != "":
		return errors.New("choose one of --kubeconfig, --secret-name, --eks-name and --in-cluster")
	case local:
		if c.Kubeconfig, c.Context, err = readKubeconfig(file, c.Context, a.getenv); err != nil {
			return err
		}
		s.note("Sending the context %q", c.Context)
	}
	return nil
}
