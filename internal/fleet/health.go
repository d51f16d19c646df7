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
	Lacking     int      `json:"lacking,omitempty"`  // the pods that those lack
	Down        int      `json:"down,omitempty"`     // how many of those have none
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

const (
	credentialNotice   = 30 * 24 * time.Hour // how long before its end a credential is warned of
	credentialLastCall = 7 * 24 * time.Hour  // and when an earlier snooze of that ends
)

// Findings runs every check on what was last seen of a cluster, and of the VPC that it holds, if any.
func (c Cluster) Findings(nodes []Node, vpc VPC, now time.Time) []Finding {
	own := findings{at: c.SeenAt}
	own.utilities(c.Report.Utilities)
	own.nodes(c.Report, nodes)
	own.skew(c.Report, nodes)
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

// unread is the subject of a finding that says what could not be read. What was last read keeps its own warning, and its own snooze.
const unread = "(unread)"

// add returns the new finding, so that the caller can measure or date it.
func (f *findings) add(check Check, subject, format string, args ...any) *Finding {
	f.list = append(f.list, Finding{Check: check, Subject: subject, Message: healthCheck + fmt.Sprintf(format, args...), SeenAt: f.at})
	return &f.list[len(f.list)-1]
}

func (f *Finding) measures(e Extent) *Finding {
	f.Extent = e
	return f
}

func (f *Finding) asOf(seenAt time.Time) { f.SeenAt = seenAt }

func (f *findings) utilities(utilities []Utility) {
	for _, u := range utilities {
		if u.Problem != "" {
			f.add(CheckUtility, u.Namespace+" "+unread, "could not check the deployments in namespace %s: %s", u.Namespace, u.Problem)
		}
		switch {
		case u.Problem != "" && u.KeptFrom.IsZero():
		case u.Deployments == 0:
			f.add(CheckUtility, u.Namespace, "failed to find any deployments in namespace %s", u.Namespace).
				measures(Extent{"not ready": everything, "down": everything, "pods": everything}).asOf(u.seenAt(f.at))
		case len(u.NotReady) > 0:
			f.add(CheckUtility, u.Namespace, "%s not ready in namespace %s: %s", Count(len(u.NotReady), "deployment"), u.Namespace, Enumerate(u.NotReady)).
				measures(Extent{"not ready": len(u.NotReady), "down": u.Down, "pods": u.Lacking}).asOf(u.seenAt(f.at))
		}
	}
}

func (f *findings) nodes(report Report, nodes []Node) {
	var unready []string
	controlPlane := 0
	for _, n := range nodes {
		if !n.Ready {
			unready, controlPlane = append(unready, n.Name), controlPlane+oneIf(n.ControlPlane)
		}
	}
	if report.NodesProblem != "" {
		f.add(CheckNodes, unread, "could not check the Nodes or their kubelets: %s", report.NodesProblem)
	}
	if len(unready) > 0 {
		f.add(CheckNodes, "", "%d of %s not ready: %s", len(unready), Count(len(nodes), "Node"), Enumerate(unready)).
			measures(Extent{"nodes": len(unready), "control plane": controlPlane, "all": oneIf(len(unready) == len(nodes))}).asOf(report.nodesSeenAt(f.at))
	}
}

// skew lets a kubelet be one minor behind, as every upgrade leaves it for a while.
func (f *findings) skew(report Report, nodes []Node) {
	server, seenAt := report.Version, report.nodesSeenAt(f.at)
	control, err := ParseVersion(server)
	if err != nil {
		if len(nodes) > 0 {
			f.add(CheckSkew, "", "could not check the kubelets: the API server's version %q cannot be read", server)
		}
		return
	}
	var ahead, behind, unknown []string
	newest, oldest := control.Minor, control.Minor
	for _, n := range nodes {
		kubelet, err := ParseVersion(n.Version)
		switch named := n.Name + " (" + n.Version + ")"; {
		case err != nil && n.Ready:
			unknown = append(unknown, n.Name)
		case err != nil: // it has yet to report
		case kubelet.Minor > control.Minor && !n.ControlPlane: // during a roll, it may be an older API server that answers
			ahead, newest = append(ahead, named), max(newest, kubelet.Minor)
		case kubelet.Minor < control.Minor-1:
			behind, oldest = append(behind, named), min(oldest, kubelet.Minor)
		}
	}
	if len(unknown) > 0 {
		f.add(CheckSkew, "", "could not check the kubelet of %s: its version cannot be read", Enumerate(unknown)).
			measures(Extent{"nodes": len(unknown)}).asOf(seenAt)
	}
	if len(ahead) > 0 {
		f.add(CheckSkew, "ahead", "%s newer than the API server's %s: %s", Count(len(ahead), "kubelet"), control.Series(), Enumerate(ahead)).
			measures(Extent{"nodes": len(ahead), "minors": newest - control.Minor}).asOf(seenAt)
	}
	if len(behind) > 0 {
		f.add(CheckSkew, "behind", "%s two or more minors behind the API server's %s: %s", Count(len(behind), "kubelet"), control.Series(), Enumerate(behind)).
			measures(Extent{"nodes": len(behind), "minors": control.Minor - oldest}).asOf(seenAt)
	}
}

func (f *findings) etcd(c Cluster) {
	if problem := c.Source.Etcd.Problem; problem != "" {
		f.add(CheckEtcd, "", "%s", problem).measures(c.Source.Etcd.extent()).asOf(c.Source.seenAt(f.at))
	}
	if c.Source.OwnPause && c.State != Upgrading {
		f.add(CheckEtcd, "pause", "the control plane still has the pause that Slipway set to roll etcd: request the upgrade again to finish it")
	}
}

func (f *findings) credential(expires, now time.Time) {
	switch when := expires.UTC().Format("2006-01-02 15:04 UTC"); {
	case expires.IsZero():
	case !expires.After(now):
		f.add(CheckCredential, "", "the credential expired on %s", when).measures(Extent{"stage": 3})
	case expires.Sub(now) <= credentialNotice:
		f.add(CheckCredential, "", "the credential expires on %s", when).measures(Extent{"stage": 1 + oneIf(expires.Sub(now) <= credentialLastCall)})
	}
}

func (f *findings) claim(v VPC, c Claim) {
	if drift := v.DriftOf(c); len(drift) > 0 {
		f.add(CheckDrift, v.ID, "the tags of %s have drifted: %s", v.ID, Enumerate(drift)).measures(extentOf(drift))
	} else if c.Problem != "" {
		f.add(CheckDrift, v.ID, "the tags of %s are not written yet: %s", v.ID, c.Problem).measures(Extent{"unwritten": 1})
	}
	if v.Problem != "" && c.Problem == "" {
		f.add(CheckDrift, v.ID+" "+unread, "could not check the tags of %s: %s", v.ID, v.Problem)
	}
	if missing := v.Lacks(); len(missing) > 0 {
		f.add(CheckVPC, v.ID+" parts", "%s has no %s", v.ID, strings.Join(missing, ", no ")).measures(extentOf(missing))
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
	all, readAt := v.allOccupants()
	switch subject := v.ID + " home"; {
	case slices.ContainsFunc(v.Occupants, listed):
		return
	case slices.ContainsFunc(all, listed):
	case onEKS && !readAt.IsZero() && !slices.ContainsFunc(all, ofAnotherAccount):
		f.add(CheckVPC, subject, seems+"no EKS cluster there has its endpoint", v.ID).asOf(readAt)
	case len(outside) > 0:
		f.add(CheckVPC, subject, seems+"its Nodes are at %s, outside %s", v.ID, Enumerate(outside), Enumerate(v.CIDRs))
		return
	}
	if onEKS && v.OccupantsProblem != "" {
		f.add(CheckVPC, v.ID+" home "+unread, "could not check that the cluster lives in %s: %s", v.ID, v.OccupantsProblem)
	}
}
