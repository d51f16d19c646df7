package fleet

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/netip"
	"slices"
)

// Kubeconfig is a credential. It prints as a placeholder, so a careless log line leaks nothing.
type Kubeconfig []byte

// MaxKubeconfig is the size of the largest kubeconfig that Slipway reads.
const MaxKubeconfig = 4 << 20

func (Kubeconfig) String() string { return "[kubeconfig]" }

// MarshalText keeps the credential out of JSON and structured logs.
func (k Kubeconfig) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// Credential is the stored kubeconfig of an imported cluster.
type Credential struct {
	ClusterID string
	Encrypted []byte // the encrypted kubeconfig
}

// TokenSource supplies bearer tokens that expire. A client calls it before each request, so it must be fast.
type TokenSource interface {
	Token(context.Context) (string, error)
	// String identifies the principal. Sources with the same string are interchangeable.
	String() string
}

// Target is a cluster with credentials for an API server: its own, or its management cluster's for an upgrade through Cluster API.
type Target struct {
	Cluster     Cluster
	Client      ClientKey
	Kubeconfig  Kubeconfig
	Token       TokenSource // nil if the kubeconfig holds the credentials
	Destination Destination // set only if the tokens carry Slipway's own cloud identity
}

// ClientKey identifies a cached client. The zero value is for a cluster that is not stored yet, whose client is not cached.
type ClientKey struct {
	ClusterID string // the cluster that the client connects to
	Secret    bool   // the client uses the Cluster object's kubeconfig Secret instead of imported credentials
}

// SecretTarget returns the target for a discovered cluster's own API server, given the kubeconfig from its Secret.
func (c Cluster) SecretTarget(kubeconfig Kubeconfig) Target {
	return Target{Cluster: c, Client: ClientKey{ClusterID: c.ID, Secret: true}, Kubeconfig: kubeconfig}
}

// CredentialsDigest changes with the target's credentials, but not when a token is renewed.
func (t Target) CredentialsDigest() string {
	sum := sha256.Sum256(fmt.Append(slices.Clone(t.Kubeconfig), t.Token))
	return string(sum[:])
}

// Destination is the server to which a kubeconfig would send tokens for Slipway's own cloud identity.
type Destination struct {
	Code        string // an admin submits this code to confirm the destination
	Description string // completes "send the …"
	ClusterName string // whoever receives a token can act as Slipway in every cluster of this name
}

// UnconfirmedError refuses to send a token to a destination that neither the cloud provider nor an admin has confirmed.
type UnconfirmedError struct {
	Destination Destination
	Err         error
}

func (e *UnconfirmedError) Error() string { return e.Err.Error() }
func (e *UnconfirmedError) Unwrap() error { return e.Err }

// Access says where an imported cluster's credentials come from. It contains no credentials.
type Access struct {
	Scope      Scope  `json:"scope,omitzero"`       // the account and region used to read the secret and to sign in
	SecretName string `json:"secretName,omitempty"` // empty if the kubeconfig is stored, encrypted, in the database
	Context    string `json:"context,omitempty"`    // a context in the secret's kubeconfig; empty means the only or the current one
	CloudName  string `json:"eksName,omitempty"`    // its name at the cloud provider; set if the stored kubeconfig was built from the provider's API
	InCluster  bool   `json:"inCluster,omitempty"`  // Slipway runs in this cluster, and uses its pod's ServiceAccount

	// Proxy applies to an import by CloudName; empty means the account's default. Its password is stored only in the encrypted kubeconfig.
	Proxy ProxyURL `json:"proxy,omitempty"`
	// Confirmed is the code of the Destination that an admin or the cloud provider has confirmed. It gets tokens without being verified again.
	Confirmed string `json:"confirmed,omitempty"`
}

// IsLoopback reports whether a host is this machine, so that a credential may be sent to it without TLS.
// It accepts localhost in lower case only, because net/http sends any other spelling through the proxy.
func IsLoopback(host string) bool {
	address, _ := netip.ParseAddr(host) // a name gives the zero address, which is not loopback
	return host == "localhost" || address.IsLoopback()
}
