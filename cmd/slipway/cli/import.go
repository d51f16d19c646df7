package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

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
		// An unset variable in a script must not send the credentials of whatever context is current.
		for _, name := range []string{"kubeconfig", "context", "secret-name", "eks-name"} {
			if f := s.cmd.Flag(name); f.Changed && f.Value.String() == "" {
				return errors.New("--" + name + " is empty: give it a value, or leave it out")
			}
		}
		if request.SecretName == "" && request.EKSName == "" && !request.InCluster {
			if request.Kubeconfig, request.Context, err = readKubeconfig(file, request.Context, a.getenv); err != nil {
				return err
			}
			s.note("Sending the context %q", request.Context)
		} else if file != "" {
			return errors.New("choose one of --kubeconfig, --secret-name, --eks-name and --in-cluster")
		}

		if dryRun {
			connection, err := post[api.Connection](ctx, s.client, "/clusters/test", request)
			if err != nil {
				return err
			}
			return show(s, connection, describeConnection)
		}
		c, err := post[api.Cluster](ctx, s.client, "/clusters", request)
		if err != nil {
			return err
		}
		return show(s, c, describeCluster)
	})
	flags := cmd.Flags()
	flags.StringVar(&file, "kubeconfig", "", "the kubeconfig `file` (default KUBECONFIG, or ~/.kube/config)")
	flags.StringVar(&request.Context, "context", "", "the `context` of the kubeconfig or the secret (default the current one)")
	flags.StringVar(&request.SecretName, "secret-name", "", "the `name` or ARN of a secret in AWS that holds the kubeconfig")
	flags.StringVar(&request.EKSName, "eks-name", "", "the cluster's `name` in Amazon EKS, in place of a kubeconfig")
	flags.BoolVar(&request.InCluster, "in-cluster", false, "the cluster that the server runs in, as its pod's ServiceAccount")
	flags.Var(&labels, "label", "a label, as `KEY=VALUE`; repeat it for more")
	flags.StringVar(&request.VPCID, "vpc", "", "claim the VPC with this `ID`")
	flags.BoolVar(&request.PickVPC, "pick-vpc", false, "claim a free VPC")
	addClaimFlags(flags, &request.ClaimOptions, &request.Scope)
	flags.StringVar(&utilities, "utilities", "", "the `namespaces` to check, with commas; empty means none (default the server's)")
	flags.BoolVar(&request.AllowInstallations, "allow-installations", false, "let the cluster accept installations")
	flags.BoolVar(&dryRun, "dry-run", false, "have the server connect, and store nothing")
	return cmd
}

func describeConnection(p *printer, c api.Connection) {
	p.field("Endpoint", c.Endpoint)
	p.field("Version", c.Version)
	p.field("Nodes", ratio(c.NodesReady, c.Nodes)+" ready")
	for _, w := range c.Warnings {
		p.field("Warning", w.Message)
	}
	p.line("Nothing was stored")
}
