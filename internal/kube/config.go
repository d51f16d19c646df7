package kube

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// Config is one context of a kubeconfig, with only the fields on the allow-list.
type Config struct {
	Cluster clientcmdapi.Cluster
	User    clientcmdapi.AuthInfo
}

// ExecReader lets a driver recognize a kubeconfig's exec entry, whose program Slipway never runs. It returns the entry
// with only the settings that the driver supports. The caller prefixes its errors with `context "name"`. They must quote no value.
type ExecReader func(server string, exec clientcmdapi.ExecConfig) (*clientcmdapi.ExecConfig, error)

// UseServiceAccount is the advice for a kubeconfig that signs in by a means that Slipway refuses.
const UseServiceAccount = "use a ServiceAccount token instead (docs/first-steps.md shows how)"

// ParseReduced reads a kubeconfig that [Inspector.Reduce] or [Config.Kubeconfig] wrote, and keeps its exec entry.
func ParseReduced(text fleet.Kubeconfig) (Config, error) {
	return parse(text, "", keepExec)
}

func keepExec(_ string, exec clientcmdapi.ExecConfig) (*clientcmdapi.ExecConfig, error) {
	return &exec, nil
}

// parse returns the allowed fields of the named context, or else of the only or the current one.
func parse(text fleet.Kubeconfig, name string, readExec ExecReader) (Config, error) {
	file, err := load(text)
	if err != nil {
		return Config{}, err
	}
	names := slices.Sorted(maps.Keys(file.Contexts))
	switch name = strings.TrimSpace(name); {
	case name != "":
	case len(names) == 1:
		name = names[0]
	case file.CurrentContext != "":
		name = file.CurrentContext
	default:
		return Config{}, invalid("the kubeconfig has %d contexts and no current-context: choose one of %s", len(names), display.Sanitize(display.ListNames(names)))
	}
	context, err := lookup(file.Contexts, "context", name)
	if err != nil {
		return Config{}, err
	}
	cluster, err := lookup(file.Clusters, "cluster", context.Cluster)
	user := new(clientcmdapi.AuthInfo)
	if err == nil && context.AuthInfo != "" {
		user, err = lookup(file.AuthInfos, "user", context.AuthInfo)
	}
	if err != nil {
		return Config{}, err
	}
	config, err := allow(cluster, user, readExec)
	if err != nil {
		return Config{}, invalid("context %q %s", display.Sanitize(name), fault.MessageOf(err))
	}
	return config, nil
}

func lookup[T any](entries map[string]*T, kind, name string) (*T, error) {
	var others []string
	for _, each := range slices.Sorted(maps.Keys(entries)) {
		if strings.TrimSpace(each) == strings.TrimSpace(name) {
			return cmp.Or(entries[name], entries[each]), nil
		}
		others = append(others, cmp.Or(each, "one without a name"))
	}
	if len(others) == 0 {
		return nil, invalid("the kubeconfig has no %s named %q", kind, display.Sanitize(name))
	}
	return nil, invalid("the kubeconfig has no %s named %q, only %s", kind, display.Sanitize(name), display.Sanitize(display.ListNames(others)))
}

// allow is the allow-list: a client is built from the fields that it copies, and from no other.
// The caller prefixes its errors with `context "name"`.
func allow(cluster *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo, readExec ExecReader) (c Config, err error) {
	if err := refuseForbidden(cluster, user); err != nil {
		return Config{}, err
	}
	c.Cluster = clientcmdapi.Cluster{
		Server: cluster.Server, CertificateAuthorityData: cluster.CertificateAuthorityData,
		TLSServerName: cluster.TLSServerName, InsecureSkipTLSVerify: cluster.InsecureSkipTLSVerify, ProxyURL: cluster.ProxyURL,
	}
	c.User = clientcmdapi.AuthInfo{Token: user.Token, Username: user.Username, Password: user.Password, ClientCertificateData: user.ClientCertificateData}
	// kubectl ignores a key without a certificate. If the user has no other credential, the key is kept so that validation reports it.
	if len(user.ClientCertificateData) > 0 || user.Token+user.Username == "" && user.Exec == nil {
		c.User.ClientKeyData = user.ClientKeyData
	}
	switch {
	case user.Exec == nil:
	case readExec == nil: // whoever can write a discovered cluster's Secret must not get Slipway's cloud identity
		err = invalid("signs in with an exec plugin, and Slipway runs no program, and lends its own identity only to a cluster that an admin imported: %s", UseServiceAccount)
	default:
		c.User.Exec, err = readExec(cluster.Server, *user.Exec)
	}
	if err == nil && user.Exec != nil && (user.Token+user.Username+user.Password != "" || len(user.ClientCertificateData) > 0) {
		err = invalid("has both an exec entry and a token, certificate or password: keep one")
	}
	return c, err
}

// refuseForbidden rejects fields outside the allow-list that cannot just be dropped:
// the sign-in would then fail later, or use the wrong identity.
func refuseForbidden(cluster *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) error {
	const (
		flatten     = "embed it with `kubectl config view --minify --flatten`"
		readsNoFile = "refers to a file in %s, and Slipway reads no file that a kubeconfig names: %s"
	)
	switch {
	case user.AuthProvider != nil:
		return invalid("signs in with an auth-provider, which Slipway does not load: %s", UseServiceAccount)
	case cluster.CertificateAuthority != "":
		return invalid(readsNoFile, "certificate-authority", flatten)
	case user.ClientCertificate != "":
		return invalid(readsNoFile, "client-certificate", flatten)
	case user.ClientKey != "":
		return invalid(readsNoFile, "client-key", flatten)
	case user.TokenFile != "":
		return invalid(readsNoFile, "tokenFile", "put its contents in the token field")
	case user.Impersonate != "" || len(user.ImpersonateGroups) > 0:
		return invalid("impersonates another user (as, as-groups), which Slipway does not do: %s", UseServiceAccount)
	}
	return nil
}

// Kubeconfig checks the config, and writes it as a reduced kubeconfig: a file with this one context.
func (c Config) Kubeconfig() (fleet.Kubeconfig, error) {
	if _, err := c.RESTConfig(); err != nil {
		return nil, err
	}
	const name = "slipway"
	text, err := clientcmd.Write(clientcmdapi.Config{
		Contexts:  map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		Clusters:  map[string]*clientcmdapi.Cluster{name: &c.Cluster},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{name: &c.User},
	})
	if err != nil {
		return nil, invalid("the kubeconfig has a control character in one of its fields")
	}
	return text, nil
}

// RESTConfig validates each field, so that a mistake gets a clear error instead of a failed handshake later.
func (c Config) RESTConfig() (*rest.Config, error) {
	server, err := serverURL(c.Cluster.Server)
	if err != nil {
		return nil, err
	}
	config := &rest.Config{
		Host:        server,
		BearerToken: strings.TrimSpace(c.User.Token),
		Username:    c.User.Username,
		Password:    c.User.Password,
		TLSClientConfig: rest.TLSClientConfig{
			ServerName: strings.TrimSpace(c.Cluster.TLSServerName), Insecure: c.Cluster.InsecureSkipTLSVerify,
			CAData: c.Cluster.CertificateAuthorityData, CertData: c.User.ClientCertificateData, KeyData: c.User.ClientKeyData,
		},
		UserAgent: "slipway",
		QPS:       -1, // the runner limits its own rate, and the server has API Priority and Fairness
		// Deprecation notices would otherwise be logged on every read.
		WarningHandlerWithContext: rest.NoWarnings{},
	}
	if err := checkCredentials(config); err != nil {
		return nil, err
	}
	if c.Proxy() != "" {
		err = useProxy(config, c.Proxy())
	}
	return config, err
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

func checkCredentials(c *rest.Config) error {
	// kubectl prints these words in place of the data unless it is given --raw.
	encode := base64.StdEncoding.EncodeToString
	printed := []string{c.BearerToken, c.Password, encode(c.CAData), encode(c.CertData), encode(c.KeyData)}
	switch hasCA := len(c.CAData) > 0; {
	case slices.Contains(printed, "DATA+OMITTED") || slices.Contains(printed, "REDACTED"):
		return invalid("the kubeconfig's credentials were left out when it was printed: use `kubectl config view --raw`")
	case strings.ContainsFunc(c.BearerToken, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) }):
		return invalid("the kubeconfig's token has a space or a line break inside it")
	case c.BearerToken != "" && c.Username != "":
		return invalid("the kubeconfig has both a token and a username: keep one")
	case hasCA && c.Insecure:
		return invalid("the kubeconfig has both certificate-authority-data and insecure-skip-tls-verify: keep one")
	case hasCA && !x509.NewCertPool().AppendCertsFromPEM(c.CAData):
		return invalid("the kubeconfig's certificate-authority-data holds no PEM certificate")
	}
	if _, err := tls.X509KeyPair(c.CertData, c.KeyData); err != nil && len(c.CertData)+len(c.KeyData) > 0 {
		return invalid("the kubeconfig's client-certificate-data and client-key-data are not a matching pair")
	}
	return nil
}
