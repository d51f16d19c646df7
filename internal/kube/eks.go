package kube

import (
	"cmp"
	"encoding/pem"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"slipway/internal/fleet"
)

var (
	// The name goes into a signed header. Outside EKS it is often a domain name.
	eksClusterName = regexp.MustCompile(`^[A-Za-z0-9][\w.:/@-]{0,254}$`)
	profileName    = regexp.MustCompile(`^\PC*$`)
	eksServer      = regexp.MustCompile(`^(?:https://)?[\w.-]+\.([\w-]+)\.(?:eks\.amazonaws\.com(?:\.cn)?|api\.aws|api\.amazonwebservices\.com\.cn)(?:[:/]|$)`)
)

// SignIn returns a reduced kubeconfig with a token from mint in place of its exec entry.
// One that has no such entry is returned as it is.
func (Inspector) SignIn(text fleet.Kubeconfig, mint func(fleet.EKSLogin) (string, error)) (fleet.Kubeconfig, error) {
	chosen, err := readAccess(text, "")
	if err != nil {
		return nil, err
	}
	if chosen.user.Exec == nil {
		return text, nil
	}
	if chosen.user.Token, err = mint(chosen.login); err != nil {
		return nil, err
	}
	chosen.user.Exec = nil
	return chosen.kubeconfig()
}

// Destination returns where a reduced kubeconfig leads, and how it signs in to EKS if it does.
func (Inspector) Destination(text fleet.Kubeconfig) fleet.Destination {
	chosen, _ := readAccess(text, "") // it was read when it was reduced
	endpoint, _ := serverURL(chosen.cluster.Server)
	trust, _ := chosen.tlsConfig()
	to := fleet.Destination{Endpoint: endpoint, Insecure: trust.Insecure, ServerName: trust.ServerName, Proxy: chosen.proxy(), Login: chosen.login}
	for block, rest := pem.Decode(trust.CAData); block != nil; block, rest = pem.Decode(rest) {
		to.CAs = append(to.CAs, digest(string(block.Bytes)))
	}
	slices.Sort(to.CAs)
	return to
}

// EKSKubeconfig returns the reduced form of what `aws eks update-kubeconfig` would write. The CA is in base64.
func EKSKubeconfig(endpoint, ca string, login fleet.EKSLogin) (fleet.Kubeconfig, error) {
	var a access
	a.cluster.Server, a.cluster.CA, a.user.Exec = endpoint, ca, execOf(login)
	if _, err := a.restConfig(); err != nil {
		return nil, err
	}
	return a.kubeconfig()
}

// adoptExec checks the exec entry, and rewrites it to hold only what Slipway honours.
// Its errors continue a sentence about a context, and quote no value.
func (a *access) adoptExec() error {
	login, err := a.user.Exec.login()
	if err != nil {
		return err
	}
	scope, err := fleet.ParseScope("", cmp.Or(login.Region, regionOf(a.cluster.Server)))
	switch u := a.user; {
	case u.Token+u.Cert+u.Key+u.Username+u.Password != "":
		return invalid("has both an exec entry and a token, certificate or password: keep one")
	case login.Cluster == "":
		return invalid("signs in to EKS, but names no cluster: add --cluster-name, or -i for aws-iam-authenticator")
	case !eksClusterName.MatchString(login.Cluster):
		return invalid("signs in to EKS with a cluster name that cannot be one: it has at most 255 letters, digits and . _ - : / @")
	case err != nil:
		return invalid("signs in to EKS with a region that is not an AWS region, such as eu-west-1")
	case login.RoleARN != "" && !fleet.IsRoleARN(login.RoleARN):
		return invalid("signs in to EKS with a role that is not an IAM role's ARN, such as arn:aws:iam::123456789012:role/admin")
	case !profileName.MatchString(login.Profile) || utf8.RuneCountInString(login.Profile) > 128:
		return invalid("signs in to EKS with a profile whose name is not one line of at most 128 characters")
	}
	login.Region = scope.Region
	a.login, a.user.Exec = login, execOf(login)
	return nil
}

// regionOf returns the region in the host name of an EKS endpoint, or "" for any other server.
func regionOf(server string) string {
	if match := eksServer.FindStringSubmatch(strings.ToLower(strings.TrimSpace(server))); match != nil {
		return match[1]
	}
	return ""
}

func execOf(login fleet.EKSLogin) *execEntry {
	e := &execEntry{Command: "aws", Args: []string{"eks", "get-token"}}
	for _, flag := range [][2]string{
		{"--cluster-name", login.Cluster}, {"--region", login.Region}, {"--role-arn", login.RoleARN}, {"--profile", login.Profile},
	} {
		if flag[1] != "" {
			e.Args = append(e.Args, flag[:]...)
		}
	}
	return e
}
