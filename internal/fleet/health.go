package fleet

import (
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/input"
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

// HealthFindings runs every check on what was last seen of a cluster.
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
	At   time.Time // the age of their evidence
	List []Finding
}

// UnreadSubject is the subject of a finding that says what could not be read. What was last read keeps its own warning, and its own snooze.
const UnreadSubject = "(unread)"

// Add returns the new finding, so that the caller can measure or date it.
func (f *Findings) Add(check Check, subject, format string, args ...any) *Finding {
	f.List = append(f.List, Finding{Check: check, Subject: subject, Message: healthCheck + fmt.Sprintf(format, args...), SeenAt: f.At})
	return &f.List[len(f.List)-1]
}

// WithSeverity sets the size of the problem.
func (f *Finding) WithSeverity(e Severity) *Finding {
	f.Severity = e
	return f
}

// AsOf sets the age of the finding's evidence.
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
		f.Add(CheckCredential, "", "the credential expires on %s", when).WithSeverity(Severity{"stage": 1 + oneIf(expires.Sub(now) <= credentialLastCall)})
	}
}
