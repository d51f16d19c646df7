package fleet

import (
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Utility is what one namespace of shared services looked like.
type Utility struct {
	Namespace   string   `json:"namespace"`
	Deployments int      `json:"deployments"`
	NotReady    []string `json:"notReady,omitempty"` // each as in "bifrost (0 of 2 pods)"
	Problem     string   `json:"problem,omitempty"`  // why it could not be read

	KeptFrom time.Time `json:"keptFrom,omitzero"` // with a Problem, when the rest was read; zero if never
}

// DefaultUtilities are the namespaces that installations depend on.
var DefaultUtilities = []string{"mattermost-operator", "pgbouncer", "bifrost"}

const maxUtilities = 32

var namespaceName = regexp.MustCompile(`^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$`)

// CleanUtilities reads a list of namespaces as a person typed it. A nil list stays nil, and an empty one empty.
func CleanUtilities(typed []string) ([]string, error) {
	if len(typed) > maxUtilities {
		return nil, Errorf(Invalid, "%d utilities are more than the limit of %d", len(typed), maxUtilities)
	}
	clean := typed[:0:0]
	for _, text := range typed {
		if name := plain(text); !namespaceName.MatchString(name) {
			return nil, Errorf(Invalid, "the utility %q is not the name of a namespace", Quote(text))
		} else if !slices.Contains(clean, name) {
			clean = append(clean, name)
		}
	}
	return clean, nil
}

// UtilitiesToCheck returns the cluster's own list, or else the default one if it may run installations.
func (c Cluster) UtilitiesToCheck(defaults []string) []string {
	if c.Utilities == nil && (c.VPCID != "" || c.AllowInstallations) {
		return defaults
	}
	return c.Utilities
}

// credentialNotice is how long before its end a credential is warned of.
const credentialNotice = 30 * 24 * time.Hour

// Findings runs every check on what was last seen of a cluster, and of the VPC that it holds, if any.
func (c Cluster) Findings(nodes []Node, vpc VPC, now time.Time) []Finding {
	own := findings{at: c.SeenAt}
	own.utilities(c.Report.Utilities)
	own.nodes(c.Report, nodes)
	own.skew(c.Report.Version, nodes)
	own.rolls(c, nodes, now)
	own.etcd(c)
	own.eks(c, nodes)
	own.credential(c.Report.CredentialExpires, now)

	network := findings{at: vpc.ReadAt}
	if claim, ok := vpc.ClaimOf(c.ID); ok && claim.Holds() {
		network.claim(vpc, claim)
		network.home(vpc, c.Report.Endpoint, nodes)
	}
	return append(own.list, network.list...)
}

const healthCheck = "Health Check: "

type findings struct {
	at   time.Time
	list []Finding
}

func (f *findings) add(check Check, subject, format string, args ...any) {
	f.list = append(f.list, Finding{check, subject, healthCheck + fmt.Sprintf(format, args...), f.at})
}

func (f *findings) utilities(utilities []Utility) {
	for _, u := range utilities {
		switch {
		case u.Problem != "":
			f.add(CheckUtility, u.Namespace, "could not check the deployments in namespace %s: %s", u.Namespace, u.Problem)
		case u.Deployments == 0:
			f.add(CheckUtility, u.Namespace, "failed to find any deployments in namespace %s", u.Namespace)
		case len(u.NotReady) > 0:
			f.add(CheckUtility, u.Namespace, "%s not ready in namespace %s: %s", Count(len(u.NotReady), "deployment"), u.Namespace, Enumerate(u.NotReady))
		}
	}
}

func (f *findings) nodes(report Report, nodes []Node) {
	var unready []string
	for _, n := range nodes {
		if !n.Ready {
			unready = append(unready, n.Name)
		}
	}
	if report.NodesProblem != "" {
		f.add(CheckNodes, "", "could not check the Nodes or their kubelets: %s", report.NodesProblem)
	} else if len(unready) > 0 {
		f.add(CheckNodes, "", "%d of %s not ready: %s", len(unready), Count(len(nodes), "Node"), Enumerate(unready))
	}
}

// skew lets a kubelet be one minor behind, as every upgrade leaves it for a while.
func (f *findings) skew(server string, nodes []Node) {
	control, err := ParseVersion(server)
	if err != nil {
		if len(nodes) > 0 {
			f.add(CheckSkew, "", "could not check the kubelets: the API server's version %q cannot be read", server)
		}
		return
	}
	var ahead, behind, unknown []string
	for _, n := range nodes {
		kubelet, err := ParseVersion(n.Version)
		switch named := n.Name + " (" + n.Version + ")"; {
		case err != nil && n.Ready:
			unknown = append(unknown, n.Name)
		case err != nil: // it has yet to report
		case kubelet.Minor > control.Minor && !n.ControlPlane: // during a roll, it may be an older API server that answers
			ahead = append(ahead, named)
		case kubelet.Minor < control.Minor-1:
			behind = append(behind, named)
		}
	}
	if len(unknown) > 0 {
		f.add(CheckSkew, "", "could not check the kubelet of %s: its version cannot be read", Enumerate(unknown))
	}
	if len(ahead) > 0 {
		f.add(CheckSkew, "ahead", "%s newer than the API server's %s: %s", Count(len(ahead), "kubelet"), control.Series(), Enumerate(ahead))
	}
	if len(behind) > 0 {
		f.add(CheckSkew, "behind", "%s two or more minors behind the API server's %s: %s", Count(len(behind), "kubelet"), control.Series(), Enumerate(behind))
	}
}

func (f *findings) etcd(c Cluster) {
	if problem := c.Source.Etcd.Problem; problem != "" {
		f.add(CheckEtcd, "", "%s", problem)
	}
	if c.Source.OwnPause && c.State != Upgrading {
		f.add(CheckEtcd, "pause", "the control plane still has the pause that Slipway set to roll etcd: request the upgrade again to finish it")
	}
}

func (f *findings) credential(expires, now time.Time) {
	switch when := expires.UTC().Format("2006-01-02 15:04 UTC"); {
	case expires.IsZero():
	case !expires.After(now):
		f.add(CheckCredential, "", "the credential expired on %s", when)
	case expires.Sub(now) <= credentialNotice:
		f.add(CheckCredential, "", "the credential expires on %s", when)
	}
}

func (f *findings) claim(v VPC, c Claim) {
	if drift := v.DriftOf(c); len(drift) > 0 {
		f.add(CheckDrift, v.ID, "the tags of %s have drifted: %s", v.ID, Enumerate(drift))
	} else if c.Problem != "" {
		f.add(CheckDrift, v.ID, "the tags of %s are not written yet: %s", v.ID, c.Problem)
	} else if v.Problem != "" {
		f.add(CheckDrift, v.ID, "could not check the tags of %s: %s", v.ID, v.Problem)
	}
	if missing := v.Lacks(); len(missing) > 0 {
		f.add(CheckVPC, v.ID+" parts", "%s has no %s", v.ID, strings.Join(missing, ", no "))
	}
}

var eksEndpoint = regexp.MustCompile(`^https://[^/]+\.(eks\.amazonaws\.com(\.cn)?|api\.aws)$`)

// home looks for signs that the cluster lives in another VPC than the one that it holds.
func (f *findings) home(v VPC, endpoint string, nodes []Node) {
	var outside []string
	for _, n := range nodes {
		address, err := netip.ParseAddr(n.Address)
		if err != nil {
			continue
		}
		if slices.ContainsFunc(v.CIDRs, func(cidr string) bool { block, _ := netip.ParsePrefix(cidr); return block.Contains(address) }) {
			outside = nil
			break
		}
		outside = append(outside, n.Address)
	}
	// Many VPCs have the same addresses, so for EKS its own word counts too.
	endpoint = EndpointKey(endpoint)
	onEKS := eksEndpoint.MatchString(endpoint)
	listed := func(o Occupant) bool { return onEKS && plain(o.Endpoint) == endpoint }
	ofAnotherAccount := func(o Occupant) bool { return o.Type == EKS && o.Endpoint == "" }

	const seems = "the cluster seems to live in another VPC than %s: "
	switch subject := v.ID + " home"; {
	case slices.ContainsFunc(v.Occupants, listed):
	case onEKS && v.OccupantsProblem == "" && !slices.ContainsFunc(v.Occupants, ofAnotherAccount):
		f.add(CheckVPC, subject, seems+"no EKS cluster there has its endpoint", v.ID)
	case len(outside) > 0:
		f.add(CheckVPC, subject, seems+"its Nodes are at %s, outside %s", v.ID, Enumerate(outside), Enumerate(v.CIDRs))
	case onEKS && v.OccupantsProblem != "":
		f.add(CheckVPC, subject, "could not check that the cluster lives in %s: %s", v.ID, v.OccupantsProblem)
	}
}
