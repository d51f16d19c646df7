package fleet

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"

	"slipway/internal/display"
	"slipway/internal/fault"
)

// Destination is all in a kubeconfig that decides who gets its EKS token, and what that token opens.
type Destination struct {
	Endpoint   string
	CAs        []string // a digest of each certificate that it trusts, sorted
	Insecure   bool
	ServerName string
	Proxy      ProxyURL
	Login      EKSLogin // zero if it does not sign in to EKS
}

// Code is what an admin gives to confirm a destination. Any change but that of the proxy's password gives another.
// It is empty for a kubeconfig that does not sign in to EKS.
func (d Destination) Code() string {
	if d.Login.Cluster == "" {
		return ""
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %t %q %q %q %q %q %q", EndpointKey(d.Endpoint), d.CAs, d.Insecure, d.ServerName, d.Proxy.String(),
		d.Login.Cluster, d.Login.Region, d.Login.RoleARN, d.Login.Profile))
	return hex.EncodeToString(sum[:16])
}

// Differs says how d departs from the destination that EKS reports, or returns "" if its token can reach no other server.
func (d Destination) Differs(reported Destination) string {
	var with string
	switch foreign := func(ca string) bool { return !slices.Contains(reported.CAs, ca) }; {
	case d.Login.Cluster != reported.Login.Cluster, EndpointKey(d.Endpoint) != EndpointKey(reported.Endpoint):
	case d.Insecure || len(d.CAs) == 0 || slices.ContainsFunc(d.CAs, foreign):
		with = " with another CA"
	case d.ServerName != "":
		with = " with no tls-server-name"
	case d.Proxy != "": // the cluster's CA signs certificates for its users too, and a proxy could show one of those
		with = " with no proxy"
	default:
		return ""
	}
	return fmt.Sprintf("EKS reports %s for %s%s", reported.Endpoint, reported.Login.Cluster, with)
}

// String completes "the EKS token for …".
func (d Destination) String() string {
	text := display.Sanitize(d.Login.Cluster)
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

// UnconfirmedError is the refusal to send an EKS token to a destination that neither EKS nor an admin vouches for.
type UnconfirmedError struct {
	Destination Destination
	Why         string // what EKS said in its place
	Code        fault.Code
	Stored      bool // it is about a cluster that Slipway has already
}

func (e *UnconfirmedError) Error() string { return e.Unwrap().Error() }

// Unwrap returns the message, with the way on.
func (e *UnconfirmedError) Unwrap() error {
	next := "If you trust that address, confirm it with the code "
	switch {
	case e.Stored && e.Code == fault.Unavailable:
		next = "It goes on once EKS answers, or once an admin replaces the cluster's credentials with the same secret, and confirms the address with the code "
	case e.Stored:
		next = "Correct the secret, or have an admin replace the cluster's credentials with the same secret, and confirm the address with the code "
	}
	return CauseCredential.Errorf(e.Code, "Slipway did not send its EKS token for %s, since %s. %s%s", e.Destination, e.Why, next, e.Destination.Code())
}
