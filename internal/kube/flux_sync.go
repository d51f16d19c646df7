package kube

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/display"
	"slipway/internal/fleet"
)

func (o fluxObject) String() string {
	return fmt.Sprintf("Flux's %s %s/%s", o.Kind, o.Meta.Namespace, o.Meta.Name)
}

// Sync reports the first object of the chain that is suspended, since that holds a merge, or else the first that fails.
func (chain FluxChain) Sync(now time.Time) fleet.Sync {
	sync := fleet.Sync{Revision: display.Sanitize(chain.kustomization().Status.Revision)}
	for _, o := range chain {
		switch i := slices.IndexFunc(o.Status.Conditions, func(c fluxCondition) bool { return c.fails(now) }); {
		case o.Spec.Suspend && !sync.Suspended:
			sync.Problem, sync.Suspended = o.String()+" is suspended", true
		case i >= 0 && sync.Problem == "":
			sync.Problem = o.String() + " is not ready: " + o.Status.Conditions[i].summary()
		default:
			continue
		}
		sync.Command = fleet.Command("kubectl", "-n", o.Meta.Namespace, "describe", strings.ToLower(o.Kind)+"."+fluxGroups[o.Kind], o.Meta.Name)
	}
	return sync
}

type fluxCondition struct {
	Condition `json:",inline"`
	Since     metav1.Time `json:"lastTransitionTime"`
}

// passingReasons are those that a healthy Flux reports on its way to each revision. They count once they have lasted for fluxGracePeriod.
var passingReasons = []string{"Progressing", "DependencyNotReady", "SourceNotReady", "HealthCheckCanceled"}

const fluxGracePeriod = 5 * time.Minute

func (c fluxCondition) fails(now time.Time) bool {
	return c.Type == "Ready" && c.Status == False && (!slices.Contains(passingReasons, c.Reason) || now.Sub(c.Since.Time) > fluxGracePeriod)
}

var (
	// quotedContent starts where a message begins to quote a manifest or a field's value, either of which may hold a substituted secret.
	quotedContent = regexp.MustCompile("(?s)(\n|\\{|map\\[|`|([Vv]alue:?) [\"'\\[\\d]).*")
	// buildFolder has another number at each attempt.
	buildFolder = regexp.MustCompile(`[\w./-]*/kustomization-\d+/?`)
)

// summary returns the start of the message, which names the object and the cause.
func (c fluxCondition) summary() string {
	message := buildFolder.ReplaceAllString(strings.TrimSpace(c.Message), "")
	return display.Sanitize(cmp.Or(quotedContent.ReplaceAllString(message, "$2 …"), c.Reason))
}
