package fleet

import (
	"slices"
	"time"
)

// Report is what a probe read from a cluster's own API server.
type Report struct {
	Identity   string `json:"identity"` // the UID of kube-system, which survives changes of address and credentials
	Endpoint   string `json:"endpoint"`
	Insecure   bool   `json:"insecure,omitempty"` // the server's certificate is not verified
	Version    string `json:"version"`
	ClusterAPI string `json:"clusterApi,omitempty"` // the version of Cluster API that it serves, if any
	Nodes      int    `json:"nodes"`
	NodesReady int    `json:"nodesReady"`

	Proxy ProxyURL `json:"proxy,omitempty"` // the proxy that the probe used

	NodesProblem      string    `json:"nodesProblem,omitempty"`     // why the Nodes could not be listed
	NodesKeptFrom     time.Time `json:"nodesKeptFrom,omitzero"`     // if NodesProblem is set, when Nodes were last listed; zero if never
	CredentialExpires time.Time `json:"credentialExpires,omitzero"` // zero if the credential states no expiry
	Utilities         []Utility `json:"utilities,omitempty"`

	Fingerprint   Fingerprint `json:"fingerprint,omitzero"`    // identifies the kubeconfig that the probe used
	ImportProblem string      `json:"importProblem,omitempty"` // why the imported credentials failed, if the probe used the Secret instead
}

// merge returns the fresh report, with each part that could not be read kept from r, which dates from seenAt.
func (r Report) merge(fresh Report, seenAt time.Time) Report {
	if fresh.NodesProblem != "" {
		fresh.Nodes, fresh.NodesReady, fresh.NodesKeptFrom = r.Nodes, r.NodesReady, r.nodesSeenAt(seenAt)
	}
	fresh.Utilities = slices.Clone(fresh.Utilities)
	for i, u := range fresh.Utilities {
		if j := slices.IndexFunc(r.Utilities, func(old Utility) bool { return old.Namespace == u.Namespace }); j >= 0 && u.Problem != "" {
			kept := r.Utilities[j]
			kept.KeptFrom, kept.Problem = kept.seenAt(seenAt), u.Problem
			fresh.Utilities[i] = kept
		}
	}
	return fresh
}

func (r Report) nodesSeenAt(reported time.Time) time.Time {
	if r.NodesProblem != "" {
		return r.NodesKeptFrom
	}
	return reported
}

// NodesSeenAt returns when the cluster's Nodes were last listed, or zero if they never were.
func (c Cluster) NodesSeenAt() time.Time { return c.Report.nodesSeenAt(c.SeenAt) }

func (u Utility) seenAt(reported time.Time) time.Time {
	if u.Problem != "" {
		return u.KeptFrom
	}
	return reported
}
