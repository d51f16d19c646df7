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

// Credential is how the means to reach an imported cluster are stored.
type Credential struct {
	ClusterID string
	Sealed    []byte // a kubeconfig
}

// TokenSource supplies bearer tokens that expire. A client asks it before each request, so it must be quick.
type TokenSource interface {
	Token(context.Context) (string, error)
	// String says whose tokens they are. Two sources that say the same can stand in for each other.
	String() string
}

// Target is a cluster with the means to reach an API server: its own, or for an upgrade through Cluster API, its management cluster's.
type Target struct {
	Cluster     Cluster
	Client      ClientKey
	Kubeconfig  Kubeconfig
	Token       TokenSource // nil if the kubeconfig holds the credentials
	Destination Destination // zero unless the tokens are of Slipway's own cloud identity
}

// ClientKey names a long-lived client. The zero value stands for a cluster that is not stored yet, whose client is not kept.
type ClientKey struct {
	ClusterID string // of the cluster whose API server it talks to
	Secret    bool   // it signs in with the kubeconfig Secret of the Cluster object, and not as the cluster was imported
}

// SecretTarget returns the way to a discovered cluster's own API server, given the kubeconfig in its Secret.
func (c Cluster) SecretTarget(kubeconfig Kubeconfig) Target {
	return Target{Cluster: c, Client: ClientKey{ClusterID: c.ID, Secret: true}, Kubeconfig: kubeconfig}
}

// CredentialsDigest changes with the target's credentials, but not when a token is renewed.
func (t Target) CredentialsDigest() string {
	sum := sha256.Sum256(fmt.Append(slices.Clone(t.Kubeconfig), t.Token))
	return string(sum[:])
}

// Destination is where a kubeconfig sends tokens of Slipway's own cloud identity.
type Destination struct {
	Code        string // what an admin gives to confirm it
	Description string // completes "send the …"
	ClusterName string // whoever receives a token can act as Slipway in every cluster of this name
}

// UnconfirmedError is the refusal to send a token to a destination that neither the cloud provider nor an admin vouches for.
type UnconfirmedError struct {
	Destination Destination
	Err         error
}

func (e *UnconfirmedError) Error() string { return e.Err.Error() }
func (e *UnconfirmedError) Unwrap() error { return e.Err }

// Access says where the credentials of an imported cluster come from. It holds none itself.
type Access struct {
	Scope      Scope  `json:"scope,omitzero"`       // where its secret is read, and whose cloud identity signs in
	SecretName string `json:"secretName,omitempty"` // empty if the kubeconfig is stored sealed
	Context    string `json:"context,omitempty"`    // of the secret's kubeconfig; empty means the lone or the current one
	CloudName  string `json:"eksName,omitempty"`    // its name at its cloud provider; set if the sealed kubeconfig is made from what that reports
	InCluster  bool   `json:"inCluster,omitempty"`  // Slipway runs in it, and signs in as its own pod

	// Proxy is that of an import by cloud name, and empty for the account's default. Its password is stored only in the sealed kubeconfig.
	Proxy ProxyURL `json:"proxy,omitempty"`
	// Confirmed is the code of the one Destination that gets a token with no question to the cloud provider: an admin confirmed it, or the provider reported it.
	Confirmed string `json:"confirmed,omitempty"`
}

// IsLoopback reports whether a host is this machine, so that a credential may go there in clear.
// It takes localhost in lower case only: net/http sends any other spelling through the proxy.
func IsLoopback(host string) bool {
	address, _ := netip.ParseAddr(host) // a name gives the zero address, which is not loopback
	return host == "localhost" || address.IsLoopback()
}
