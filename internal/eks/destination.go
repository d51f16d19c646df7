package eks

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"

	"slipway/internal/aws"
	"slipway/internal/display"
	"slipway/internal/eks/ekstypes"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/internal/kube"
)

// destination is every field of a kubeconfig that decides who receives its EKS token, and what that token grants.
type destination struct {
	Endpoint   string
	CAs        []string // a digest of each certificate that it trusts, sorted
	Insecure   bool
	ServerName string
	Proxy      fleet.ProxyURL
	Login      aws.Login // zero if it does not sign in to EKS
}

// destinationOf reads a reduced kubeconfig.
func destinationOf(kubeconfig fleet.Kubeconfig) (to destination, err error) {
	config, err := kube.ParseReduced(kubeconfig)
	if err != nil {
		return to, err
	}
	rest, err := config.RESTConfig()
	if err != nil {
		return to, err
	}
	to = destination{Endpoint: rest.Host, Insecure: rest.Insecure, ServerName: rest.ServerName, Proxy: config.Proxy()}
	for block, more := pem.Decode(rest.CAData); block != nil; block, more = pem.Decode(more) {
		to.CAs = append(to.CAs, digest(block.Bytes))
	}
	slices.Sort(to.CAs)
	if exec := config.User.Exec; exec != nil {
		to.Login, err = readLogin(config.Cluster.Server, *exec)
	}
	return to, err
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}

// code is what an admin enters to confirm a destination. It changes with every field except the proxy's password.
// Codes are stored, so the formula cannot change.
func (d destination) code() string {
	return digest(fmt.Appendf(nil, "%q %q %t %q %q %q %q %q %q", fleet.EndpointKey(d.Endpoint), d.CAs, d.Insecure, d.ServerName, d.Proxy.String(),
		d.Login.Cluster, d.Login.Region, d.Login.RoleARN, d.Login.Profile))
}

// differs says how d departs from the destination that EKS reports, or returns "" if its token can reach no other server.
func (d destination) differs(reported destination) string {
	var with string
	switch foreign := func(ca string) bool { return !slices.Contains(reported.CAs, ca) }; {
	case d.Login.Cluster != reported.Login.Cluster, fleet.EndpointKey(d.Endpoint) != fleet.EndpointKey(reported.Endpoint):
	case d.Insecure || len(d.CAs) == 0 || slices.ContainsFunc(d.CAs, foreign):
		with = " with another CA"
	case d.ServerName != "":
		with = " with no tls-server-name"
	case d.Proxy != "": // the cluster's CA also signs certificates for its users, and a proxy could present one of those
		with = " with no proxy"
	default:
		return ""
	}
	return fmt.Sprintf("EKS reports %s for %s%s", reported.Endpoint, reported.Login.Cluster, with)
}

// String completes the phrase "send the …".
func (d destination) String() string {
	text := "EKS token for " + display.Sanitize(d.Login.Cluster)
	if d.Login.RoleARN != "" {
		text += ", as " + display.Sanitize(d.Login.RoleARN) + ","
	}
	text += " to " + display.Sanitize(d.Endpoint)
	if d.Proxy != "" {
		text += " through the proxy " + display.Sanitize(d.Proxy.String())
	}
	if d.ServerName != "" {
		text += " under the name " + display.Sanitize(d.ServerName)
	}
	if d.Insecure {
		text += " with no check of its certificate"
	}
	return text
}

func (d destination) summary() fleet.Destination {
	return fleet.Destination{Code: d.code(), Description: d.String(), ClusterName: d.Login.Cluster}
}

// checkDestination allows an EKS token to be sent only to a destination that an admin confirmed, or that EKS reports for the cluster.
// Whoever receives a token can act as Slipway in any cluster of that name.
func (d *Driver) checkDestination(ctx context.Context, c fleet.Cluster, to destination) error {
	if to.code() == c.Access.Confirmed {
		return nil
	}
	e := d.candidate(ctx, c, to, true)
	var why string
	reported, err := d.reportedDestination(ctx, e.Scope, e.Name)
	switch {
	case fault.CodeOf(err) == fault.NotFound:
		why = "EKS has no cluster named " + display.Sanitize(e.Name) + " in " + e.Scope.String()
	case fault.CodeOf(err) == fault.Internal:
		return err
	case err != nil:
		why = "that cluster's endpoint could not be read from EKS (" + fault.MessageOf(err) + ")"
	default:
		if why = to.differs(reported); why == "" {
			return nil
		}
	}
	switch was := c.Report.Endpoint; {
	case strings.Contains(strings.ToLower(why), fleet.EndpointKey(was)): // also true for a new cluster, which has no endpoint yet
	case was != to.Endpoint:
		why += ", and the cluster last answered at " + display.Sanitize(was)
	case c.Access.Confirmed != "":
		why += ", and the secret's CA, proxy or sign-in has changed"
	}
	return unconfirmed(to, why, c.ID != "", fault.CodeOf(err) == fault.Unavailable)
}

func (d *Driver) reportedDestination(ctx context.Context, scope fleet.Scope, name string) (destination, error) {
	if _, err := ekstypes.CleanName(name); err != nil { // such as the domain name of a kops cluster
		return destination{}, fault.Errorf(fault.NotFound, "%s", fault.MessageOf(err))
	}
	_, issued, err := d.kubeconfig(ctx, scope, name)
	if err != nil {
		return destination{}, err
	}
	return destinationOf(issued)
}

// unconfirmed returns the refusal to send a token, with the next step for a new or a stored cluster.
func unconfirmed(to destination, why string, stored, eksIsDown bool) error {
	code, next := fault.Invalid, "If you trust that address, confirm it"
	switch {
	case stored && eksIsDown:
		next = "It goes on once EKS answers, or once an admin replaces the cluster's credentials with the same secret, and confirms the address"
	case stored:
		code, next = fault.Refused, "Correct the secret, or have an admin replace the cluster's credentials with the same secret, and confirm the address"
	}
	if eksIsDown {
		code = fault.Unavailable
	}
	return &fleet.UnconfirmedError{
		Destination: to.summary(),
		Err:         fleet.CauseCredential.Errorf(code, "Slipway did not send its %s, since %s. %s with the code %s", to, why, next, to.code()),
	}
}
