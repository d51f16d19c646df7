package fleet

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/input"
)

// Utility is the observed state of the Deployments in one namespace of shared services.
type Utility struct {
	Namespace   string   `json:"namespace"`
	Deployments int      `json:"deployments"`
	NotReady    []string `json:"notReady,omitempty"` // each as in "bifrost (0 of 2 pods)"
	Lacking     int      `json:"lacking,omitempty"`  // how many pods those Deployments lack
	Down        int      `json:"down,omitempty"`     // how many of them have no pod
	Problem     string   `json:"problem,omitempty"`  // why it could not be read

	KeptFrom time.Time `json:"keptFrom,omitzero"` // if Problem is set, when the other fields were last read; zero if never
}

// DefaultUtilities are the namespaces that installations depend on.
var DefaultUtilities = []string{"mattermost-operator", "pgbouncer", "bifrost"}

const maxUtilities = 32

// CleanUtilities reads a list of namespaces as a person typed it. A nil list stays nil, and an empty one empty.
func CleanUtilities(typed []string) ([]string, error) {
	if len(typed) > maxUtilities {
		return nil, fault.Errorf(fault.Invalid, "%d utilities are more than the limit of %d", len(typed), maxUtilities)
	}
	clean := typed[:0:0]
	for _, text := range typed {
		if name := input.Keyword(text); len(validation.IsDNS1123Label(name)) > 0 {
			return nil, fault.Errorf(fault.Invalid, "the utility %q is not the name of a namespace", display.Sanitize(text))
		} else if !slices.Contains(clean, name) {
			clean = append(clean, name)
		}
	}
	return clean, nil
}

// UtilitiesToCheck returns the cluster's own list of namespaces. Without one, a cluster that may run installations gets the defaults.
func (c Cluster) UtilitiesToCheck(defaults []string) []string {
	if c.Utilities == nil && (c.VPCID != "" || c.AllowInstallations) {
		return defaults
	}
	return c.Utilities
}

const (
	credentialNotice      = 30 * 24 * time.Hour // the warning starts this long before a credential expires
	credentialFinalNotice = 7 * 24 * time.Hour  // its severity rises this long before, which ends a snooze
)

// HealthFindings runs every health check on the cluster's last observed state.
func (c Cluster) HealthFindings(nodes []Node, now time.Time) []Finding {
	own := Findings{At: c.SeenAt}
	own.utilities(c.Report.Utilities)
	own.nodes(c.Report, nodes)
	own.skew(c.Report, nodes)
	own.rolls(c, nodes, now)
	own.etcd(c)
	own.inventory(c, nodes)
	own.credential(c.Report.CredentialExpires, now)
	return own.List
}

const healthCheck = "Health Check: "

// Findings collects the findings of one or more checks.
type Findings struct {
	At   time.Time // when their evidence was read
	List []Finding
}

// UnreadSubject is the subject of a finding about a failed read. Warnings from the last successful read stay separate, and keep their snoozes.
const UnreadSubject = "(unread)"

// Add appends a finding and returns it, so that the caller can set its severity or time.
func (f *Findings) Add(check Check, subject, format string, args ...any) *Finding {
	f.List = append(f.List, Finding{Check: check, Subject: subject, Message: healthCheck + fmt.Sprintf(format, args...), SeenAt: f.At})
	return &f.List[len(f.List)-1]
}

// WithSeverity sets the size of the problem.
func (f *Finding) WithSeverity(e Severity) *Finding {
	f.Severity = e
	return f
}

// AsOf sets when the finding's evidence was read.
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
				WithSeverity(Severity{"not ready": maxSeverity, "down": maxSeverity, "pods": maxSeverity}).AsOf(u.seenAt(f.At))
		case len(u.NotReady) > 0:
			f.Add(CheckUtility, u.Namespace, "%s not ready in namespace %s: %s", display.Count(len(u.NotReady), "deployment"), u.Namespace, display.ListNames(u.NotReady)).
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
		f.Add(CheckNodes, "", "%d of %s not ready: %s", len(unready), display.Count(len(nodes), "Node"), display.ListNames(unready)).
			WithSeverity(Severity{"nodes": len(unready), "control plane": controlPlane, "all": oneIf(len(unready) == len(nodes))}).AsOf(report.nodesSeenAt(f.At))
	}
}

// skew allows a kubelet to be one minor behind, since that is normal during an upgrade.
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
		case err != nil: // the kubelet has not reported its version yet
		case kubelet.Minor > control.Minor && !n.ControlPlane: // during a roll, an old API server may have reported the version
			ahead, newest = append(ahead, named), max(newest, kubelet.Minor)
		case kubelet.Minor < control.Minor-1:
			behind, oldest = append(behind, named), min(oldest, kubelet.Minor)
		}
	}
	if len(unknown) > 0 {
		f.Add(CheckSkew, "", "could not check the kubelet of %s: its version cannot be read", display.ListNames(unknown)).
			WithSeverity(Severity{"nodes": len(unknown)}).AsOf(seenAt)
	}
	if len(ahead) > 0 {
		f.Add(CheckSkew, "ahead", "%s newer than the API server's %s: %s", display.Count(len(ahead), "kubelet"), control.Series(), display.ListNames(ahead)).
			WithSeverity(Severity{"nodes": len(ahead), "minors": newest - control.Minor}).AsOf(seenAt)
	}
	if len(behind) > 0 {
		f.Add(CheckSkew, "behind", "%s two or more minors behind the API server's %s: %s", display.Count(len(behind), "kubelet"), control.Series(), display.ListNames(behind)).
			WithSeverity(Severity{"nodes": len(behind), "minors": control.Minor - oldest}).AsOf(seenAt)
	}
}

func (f *Findings) inventory(c Cluster, nodes []Node) {
	if c.Hosted.Problem != "" {
		f.Add(Check(c.Hosted.Kind), "", "could not check with %s: %s", c.HostName(), c.Hosted.Problem)
	}
	f.List = append(f.List, c.Inventory(nodes).Findings...)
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
		f.Add(CheckCredential, "", "the credential expires on %s", when).WithSeverity(Severity{"stage": 1 + oneIf(expires.Sub(now) <= credentialFinalNotice)})
	}
}

// Checked describes one health check that passed, or why it was skipped.
type Checked struct {
	Check Check
	Text  string
}

// Checked lists the passed and the skipped checks of a cluster that has no warnings. It omits checks that do not apply to the cluster's kind.
func (c Cluster) Checked(support Support) (passed, skipped []Checked) {
	either := func(check Check, ran bool, proof, otherwise string) {
		if ran {
			passed = append(passed, Checked{check, proof})
		} else if otherwise != "" {
			skipped = append(skipped, Checked{check, otherwise})
		}
	}
	namespaces := display.Strings(c.Report.Utilities, func(u Utility) string { return u.Namespace })
	nodes, expires, etcd := c.Report.Nodes, c.Report.CredentialExpires, c.Source.Etcd

	either(CheckNodes, nodes > 0, "Every Node is ready ("+display.Count(nodes, "Node")+")", "Nodes and kubelets: it has none")
	either(CheckSkew, nodes > 0, "No worker's kubelet is newer than the API server, and none is two minors behind", "")
	either(CheckUtility, len(namespaces) > 0, "The Deployments are ready in "+strings.Join(namespaces, ", "), "Utilities: no namespace is set")
	if len(c.Source.Groups) > 0 {
		either(CheckRoll, c.State != Upgrading, "No roll is stuck or half done", "Unfinished rolls: an upgrade is under way")
	}
	if etcd.Mode == EtcdManaged {
		either(CheckEtcd, etcd.Rolling == "", "Every member of etcd is healthy", "etcd: it is rolling")
	} else if !c.IsHosted() {
		either(CheckEtcd, false, "", "etcd: no EtcdadmCluster reports on it")
	}
	either(CheckCredential, !expires.IsZero(), "The credential lasts until "+expires.UTC().Format(time.DateOnly), "The credential: it states no expiry")
	either(CheckDiscovery, c.Discovered() || c.Imported() && c.Report.ClusterAPI != "", "Discovery is current", "")
	either(CheckSupport, support.State != SupportUnknown, "Its version is supported until "+support.End.Format(time.DateOnly), "The end of support: it is unknown for this version")
	either(Check(c.Hosted.Kind), c.IsHosted(), c.HostName()+" describes it", "")
	either(CheckVPC, c.VPCID != "", c.VPCID+" has its subnets and security groups", "")
	either(CheckDrift, c.VPCID != "", "The tags of "+c.VPCID+" show no drift", "")
	return passed, skipped
}
