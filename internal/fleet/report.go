package fleet

import (
	"slices"
	"time"
)

// Report is what a cluster's own API server said about it.
type Report struct {
	Identity   string `json:"identity"` // the UID of kube-system, which no change of address or credential alters
	Endpoint   string `json:"endpoint"`
	Insecure   bool   `json:"insecure,omitempty"` // the server's certificate is not verified
	Version    string `json:"version"`
	ClusterAPI string `json:"clusterApi,omitempty"` // the version of Cluster API that it serves, if any
	Nodes      int    `json:"nodes"`
	NodesReady int    `json:"nodesReady"`

	Proxy ProxyURL `json:"proxy,omitempty"` // that it answered through

	NodesProblem      string    `json:"nodesProblem,omitempty"`     // why the Nodes could not be listed
	NodesKeptFrom     time.Time `json:"nodesKeptFrom,omitzero"`     // with a NodesProblem, when they last were; zero if never
	CredentialExpires time.Time `json:"credentialExpires,omitzero"` // zero if it does not say
	Utilities         []Utility `json:"utilities,omitempty"`

	Fingerprint   Fingerprint `json:"fingerprint,omitzero"`    // of the kubeconfig that it was read with
	ImportProblem string      `json:"importProblem,omitempty"` // why that was not the one of its import
}

// then returns a fresh report, in which each part that could not be read is kept from r, which was made at seenAt.
func (r Report) then(fresh Report, seenAt time.Time) Report {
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
