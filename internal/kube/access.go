package kube

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"k8s.io/client-go/rest"

	"slipway/internal/display"
	"slipway/internal/fleet"
)

// access is the allow-list: a client is built from these fields of a kubeconfig, and from no other.
type access struct {
	cluster struct {
		Server     string `json:"server"`
		CA         string `json:"certificate-authority-data,omitempty"`
		ServerName string `json:"tls-server-name,omitempty"`
		Insecure   bool   `json:"insecure-skip-tls-verify,omitempty"`
		ProxyURL   string `json:"proxy-url,omitempty"`
	}
	user struct {
		Token    string     `json:"token,omitempty"`
		Cert     string     `json:"client-certificate-data,omitempty"`
		Key      string     `json:"client-key-data,omitempty"`
		Username string     `json:"username,omitempty"`
		Password string     `json:"password,omitempty"`
		Exec     *execEntry `json:"exec,omitempty"`
	}
	login fleet.EKSLogin // what the exec entry asks for, if there is one
}

const useAccount = "use a ServiceAccount token instead (docs/first-steps.md shows how)"

// forbiddenFields are decoded only to explain a refusal. Dropping them in
// silence would fail later, or sign in as someone other than was meant.
type forbiddenFields struct {
	AuthProvider *struct{} `json:"auth-provider"`
	CAFile       string    `json:"certificate-authority"`
	CertFile     string    `json:"client-certificate"`
	KeyFile      string    `json:"client-key"`
	TokenFile    string    `json:"tokenFile"`
	As           string    `json:"as"`
	AsGroups     []string  `json:"as-groups"`
}

func (f forbiddenFields) refuse(context string) error {
	const (
		flatten = "embed it with `kubectl config view --minify --flatten`"
		readsNo = "context %q refers to a file in %s, and Slipway reads no file that a kubeconfig names: %s"
	)
	switch {
	case f.AuthProvider != nil:
		return invalid("context %q signs in with an auth-provider, which Slipway does not load: %s", context, useAccount)
	case f.CAFile != "":
		return invalid(readsNo, context, "certificate-authority", flatten)
	case f.CertFile != "":
		return invalid(readsNo, context, "client-certificate", flatten)
	case f.KeyFile != "":
		return invalid(readsNo, context, "client-key", flatten)
	case f.TokenFile != "":
		return invalid(readsNo, context, "tokenFile", "put its contents in the token field")
	case f.As != "" || len(f.AsGroups) > 0:
		return invalid("context %q impersonates another user (as, as-groups), which Slipway does not do: %s", context, useAccount)
	}
	return nil
}

// restConfig checks each field, so that a mistake is named now and not by a failed handshake later.
func (a access) restConfig() (*rest.Config, error) {
	server, err := serverURL(a.cluster.Server)
	if err != nil {
		return nil, err
	}
	config := &rest.Config{
		Host:        server,
		BearerToken: strings.TrimSpace(a.user.Token),
		Username:    a.user.Username,
		Password:    a.user.Password,
		UserAgent:   "slipway",
		QPS:         -1, // the runner paces itself, and the server has its own fairness
		// Deprecation notices would otherwise be logged on every read.
		WarningHandlerWithContext: rest.NoWarnings{},
	}
	switch {
	case strings.ContainsFunc(config.BearerToken, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }):
		return nil, invalid("the kubeconfig's token has a space or a line break inside it")
	case config.BearerToken != "" && config.Username != "":
		return nil, invalid("the kubeconfig has both a token and a username: keep one")
	}
	if config.TLSClientConfig, err = a.tlsConfig(); err != nil {
		return nil, err
	}
	if a.proxy() != "" {
		if err := useProxy(config, a.proxy()); err != nil {
			return nil, err
		}
	}
	return config, nil
}

func serverURL(server string) (string, error) {
	if server = strings.TrimSpace(server); server == "" {
		return "", invalid("the kubeconfig's cluster has no server")
	}
	if !strings.Contains(server, "://") {
		server = "https://" + server
	}
	u, err := url.Parse(server)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "https" && u.Scheme != "http":
		return "", invalid("the kubeconfig's server is not an https URL")
	case u.User != nil || u.RawQuery != "":
		return "", invalid("the kubeconfig's server URL holds a user name or a query: put credentials in the user entry")
	case u.Scheme == "http" && !fleet.IsLoopback(u.Hostname()):
		return "", invalid("the kubeconfig's server %s is plain HTTP, which would send credentials in clear: use https", display.Sanitize(u.Host))
	}
	return strings.TrimSuffix(u.String(), "/"), nil
}

func (a access) tlsConfig() (rest.TLSClientConfig, error) {
	config := rest.TLSClientConfig{ServerName: strings.TrimSpace(a.cluster.ServerName), Insecure: a.cluster.Insecure}
	for _, field := range []struct {
		name, text string
		data       *[]byte
	}{
		{"certificate-authority-data", a.cluster.CA, &config.CAData},
		{"client-certificate-data", a.user.Cert, &config.CertData},
		{"client-key-data", a.user.Key, &config.KeyData},
	} {
		// kubectl prints these words in place of the data unless it is given --raw.
		if field.text == "DATA+OMITTED" || slices.Contains([]string{field.text, a.user.Token, a.user.Password}, "REDACTED") {
			return config, invalid("the kubeconfig's credentials were left out when it was printed: use `kubectl config view --raw`")
		}
		// A terminal wraps long lines, and YAML turns each break into a space.
		data, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(field.text), ""))
		if err != nil {
			return config, invalid("the kubeconfig's %s is not valid base64", field.name)
		}
		*field.data = data
	}

	switch hasCA := len(config.CAData) > 0; {
	case hasCA && config.Insecure:
		return config, invalid("the kubeconfig has both certificate-authority-data and insecure-skip-tls-verify: keep one")
	case hasCA && !x509.NewCertPool().AppendCertsFromPEM(config.CAData):
		return config, invalid("the kubeconfig's certificate-authority-data holds no PEM certificate")
	}
	if len(config.CertData) > 0 || len(config.KeyData) > 0 {
		if _, err := tls.X509KeyPair(config.CertData, config.KeyData); err != nil {
			return config, invalid("the kubeconfig's client-certificate-data and client-key-data are not a matching pair")
		}
	}
	return config, nil
}
