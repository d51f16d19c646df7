package fleet

import "net/netip"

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

// Target is a cluster with the means to reach it: its own kubeconfig if it was
// imported, and its management cluster's if it was discovered.
type Target struct {
	Cluster    Cluster
	Kubeconfig Kubeconfig
}

// Access says where the credentials of an imported cluster come from. It holds none itself.
type Access struct {
	Scope      Scope  `json:"scope,omitzero"`       // where its secret is read, and whose credentials sign in to EKS
	SecretName string `json:"secretName,omitempty"` // empty if the kubeconfig is stored sealed
	Context    string `json:"context,omitempty"`    // of the secret's kubeconfig; empty means the lone or the current one
	EKSName    string `json:"eksName,omitempty"`    // set if the sealed kubeconfig is made from what EKS says of this cluster
	InCluster  bool   `json:"inCluster,omitempty"`  // Slipway runs in it, and signs in as its own pod

	// Proxy is that of an import by EKS name, and empty for the account's default. Its password is stored only in the sealed kubeconfig.
	Proxy ProxyURL `json:"proxy,omitempty"`
	// Confirmed is the code of the one Destination that gets an EKS token with no question to EKS: an admin confirmed it, or EKS reported it.
	Confirmed string `json:"confirmed,omitempty"`
}

// IsLoopback reports whether a host is this machine, so that a credential may go there in clear.
// It takes localhost in lower case only: net/http sends any other spelling through the proxy.
func IsLoopback(host string) bool {
	address, _ := netip.ParseAddr(host) // a name gives the zero address, which is not loopback
	return host == "localhost" || address.IsLoopback()
}
