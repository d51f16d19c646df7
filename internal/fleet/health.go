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
			return nil, Errorf(Invalid, "the utility %q is not the name of a namespace", Sanitize(text))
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

// HealthFindings runs every check on what was last seen of a cluster, and of the VPC that it holds, if any.
func (c Cluster) HealthFindings(nodes []Node, vpc VPC, now time.Time) []Finding {
	own := Findings{At: c.SeenAt}
	own.utilities(c.Report.Utilities)
	own.nodes(c.Report, nodes)
	own.skew(c.Report, nodes)
	own.rolls(c, nodes, now)
	own.etcd(c)
	own.eks(c, nodes)
	own.credential(c.Report.CredentialExpires, now)

	network := Findings{At: vpc.ReadAt}
	if claim, ok := vpc.ClaimOf(c.ID); ok && claim.Holds() {
		network.claim(vpc, claim)
		network.home(vpc, c.Report.Endpoint, nodes)
	}
	return append(own.List, network.List...)
}

const healthCheck = "Health Check: "

type Findings struct {
	At   time.Time
	List []Finding
}

// UnreadSubject is the subject of a finding that says what could not be read. What was last read keeps its own warning, and its own snooze.
const UnreadSubject = "(unread)"

// Add returns the new finding, so that the caller can measure or date it.
func (f *Findings) Add(check Check, subject, format string, args ...any) *Finding {
	f.List = append(f.List, Finding{Check: check, Subject: subject, Message: healthCheck + fmt.Sprintf(format, args...), SeenAt: f.At})
	return &f.List[len(f.List)-1]
}

func (f *Finding) WithSeverity(e Severity) *Finding {
	f.Severity = e
	return f
}

func (f *Finding) AsOf(seenAt time.Time) { f.SeenAt = seenAt }

func (f *Findings) utilities(utilities []Utility) {
	for _, u := range utilities {
		if u.Problem != "" {
			f.Add(CheckUtility, u.Namespace+" "+UnreadSubject, "could not check the deployments in namespace %s: %s", u.Namespace, u.Problem)
		}
		switch {
		case u.Problem != "" && u.KeptFrom.IsZero():
		case u.Deployments == 0:
			f.Add(CheckUtility, u.Namespace, "failed to find any deployments in namespace %s", u.Namespace).
				WithSeverity(Severity{"not ready": everything, "down": everything, "pods": everything}).AsOf(u.seenAt(f.At))
		case len(u.NotReady) > 0:
			f.Add(CheckUtility, u.Namespace, "%s not ready in namespace %s: %s", Count(len(u.NotReady), "deployment"), u.Namespace, ListNames(u.NotReady)).
				WithSeverity(Severity{"not ready": len(u.NotReady), "down": u.Down, "pods": u.Lacking}).AsOf(u.seenAt(f.At))
		}
	}
}

func (f *Findings) nodes(report Report, nodes []Node) {
	var unready []string
	controlPlane := 0
	for _, n := range nodes {
		if !n.Ready {
			unready, controlPlane = append(unready, n.Name), controlPlane+oneIf(n.ControlPlane)
		}
	}
	if report.NodesProblem != "" {
		f.Add(CheckNodes, UnreadSubject, "could not check the Nodes or their kubelets: %s", report.NodesProblem)
	}
	if len(unready) > 0 {
		f.Add(CheckNodes, "", "%d of %s not ready: %s", len(unready), Count(len(nodes), "Node"), ListNames(unready)).
			WithSeverity(Severity{"nodes": len(unready), "control plane": controlPlane, "all": oneIf(len(unready) == len(nodes))}).AsOf(report.nodesSeenAt(f.At))
	}
}

// skew lets a kubelet be one minor behind, as every upgrade leaves it for a while.
func (f *Findings) skew(report Report, nodes []Node) {
	server, seenAt := report.Version, report.nodesSeenAt(f.At)
	control, err := ParseVersion(server)
	if err != nil {
		if len(nodes) > 0 {
			f.Add(CheckSkew, "", "could not check the kubelets: the API server's version %q cannot be read", server)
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
		f.Add(CheckSkew, "", "could not check the kubelet of %s: its version cannot be read", ListNames(unknown)).
			WithSeverity(Severity{"nodes": len(unknown)}).AsOf(seenAt)
	}
	if len(ahead) > 0 {
		f.Add(CheckSkew, "ahead", "%s newer than the API server's %s: %s", Count(len(ahead), "kubelet"), control.Series(), ListNames(ahead)).
			WithSeverity(Severity{"nodes": len(ahead), "minors": newest - control.Minor}).AsOf(seenAt)
	}
	if len(behind) > 0 {
		f.Add(CheckSkew, "behind", "%s two or more minors behind the API server's %s: %s", Count(len(behind), "kubelet"), control.Series(), ListNames(behind)).
			WithSeverity(Severity{"nodes": len(behind), "minors": control.Minor - oldest}).AsOf(seenAt)
	}
}

func (f *Findings) etcd(c Cluster) {
	if problem := c.Source.Etcd.Problem; problem != "" {
		f.Add(CheckEtcd, "", "%s", problem).WithSeverity(c.Source.Etcd.severity()).AsOf(c.Source.seenAt(f.At))
	}
	if c.Source.OwnPause && c.State != Upgrading {
		f.Add(CheckEtcd, "pause", "the control plane still has the pause that Slipway set to roll etcd: request the upgrade again to finish it")
	}
}

func (f *Findings) credential(expires, now time.Time) {
	switch when := expires.UTC().Format("2006-01-02 15:04 UTC"); {
	case expires.IsZero():
	case !expires.After(now):
		f.Add(CheckCredential, "", "the credential expired on %s", when).WithSeverity(Severity{"stage": 3})
	case expires.Sub(now) <= credentialNotice:
		f.Add(CheckCredential, "", "the credential expires on %s", when).WithSeverity(Severity{"stage": 1 + oneIf(expires.Sub(now) <= credentialLastCall)})
	}
}

func (f *Findings) claim(v VPC, c Claim) {
	if drift := v.DriftOf(c); len(drift) > 0 {
		f.Add(CheckDrift, v.ID, "the tags of %s have drifted: %s", v.ID, ListNames(drift)).WithSeverity(SeverityOf(drift))
	} else if c.Problem != "" {
		f.Add(CheckDrift, v.ID, "the tags of %s are not written yet: %s", v.ID, c.Problem).WithSeverity(Severity{"unwritten": 1})
	}
	if v.Problem != "" && c.Problem == "" {
		f.Add(CheckDrift, v.ID+" "+UnreadSubject, "could not check the tags of %s: %s", v.ID, v.Problem)
	}
	if missing := v.Lacks(); len(missing) > 0 {
		f.Add(CheckVPC, v.ID+" parts", "%s has no %s", v.ID, strings.Join(missing, ", no ")).WithSeverity(SeverityOf(missing))
	}
}

var eksEndpoint = regexp.MustCompile(`^https://[^/]+\.(eks\.amazonaws\.com(\.cn)?|api\.aws)$`)

// home looks for signs that the cluster lives in another VPC than the one that it holds.
func (f *Findings) home(v VPC, endpoint string, nodes []Node) {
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
		f.Add(CheckVPC, subject, seems+"no EKS cluster there has its endpoint", v.ID).AsOf(readAt)
	case len(outside) > 0:
		f.Add(CheckVPC, subject, seems+"its Nodes are at %s, outside %s", v.ID, ListNames(outside), ListNames(v.CIDRs))
		return
	}
	if onEKS && v.OccupantsProblem != "" {
		f.Add(CheckVPC, v.ID+" home "+UnreadSubject, "could not check that the cluster lives in %s: %s", v.ID, v.OccupantsProblem)
	}
}
