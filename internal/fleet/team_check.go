package fleet

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"slipway/internal/display"
	"slipway/internal/selector"
)

// CheckType says what a team's check asks.
type CheckType string

// The types of check.
const (
	PrometheusCheck   CheckType = "prometheus"
	AlertmanagerCheck CheckType = "alertmanager"
	HTTPCheck         CheckType = "http"
)

// CheckTypes lists every type of check.
var CheckTypes = []CheckType{PrometheusCheck, AlertmanagerCheck, HTTPCheck}

// MaxCheckTimeout leaves time to write before a passing result has expired.
const MaxCheckTimeout = 30 * time.Second

// TeamCheck is a check from the config file, which must pass before each write and through a soak.
type TeamCheck struct {
	Name     string
	Type     CheckType
	Selector selector.Selector
	URL      string
	Token    BearerToken
	CA       string        // PEM certificates to trust in place of the system's
	Interval time.Duration // how long one result stands
	Timeout  time.Duration

	Query    string
	Min, Max *float64 // nil means no bound
	Matchers []string
}

// BearerToken is a credential, so it never prints.
type BearerToken string

func (BearerToken) String() string { return "(hidden)" }

// MarshalText hides the token from JSON and from logs.
func (t BearerToken) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// Placeholder matches {{cluster}} and {{labels.KEY}}. Its one group is the text between the braces.
var Placeholder = regexp.MustCompile(`\{\{\s*(cluster|labels\.[^{}\s]+)\s*\}\}`)

// Values returns the text for each placeholder that the check uses, keyed by Placeholder's group.
// A missing label is an error, because an empty value would ask about some other cluster, or about none.
func (c TeamCheck) Values(cluster string, labels map[string]string) (map[string]string, error) {
	values := map[string]string{}
	for _, match := range Placeholder.FindAllStringSubmatch(strings.Join(append([]string{c.URL, c.Query}, c.Matchers...), "\n"), -1) {
		value := cluster
		if key, isLabel := strings.CutPrefix(match[1], "labels."); isLabel {
			if value = labels[key]; value == "" {
				return nil, fmt.Errorf("the cluster has no label %s", display.Sanitize(key))
			}
		}
		values[match[1]] = value
	}
	return values, nil
}

// CheckOutcome is the verdict of one evaluation.
type CheckOutcome string

// The outcomes. Only CheckPassed releases anything.
const (
	CheckPassed  CheckOutcome = "pass"
	CheckFailed  CheckOutcome = "fail"
	CheckUnknown CheckOutcome = "unknown" // no answer, an error, an empty result or NaN
)

// CheckOutcomes lists every outcome.
var CheckOutcomes = []CheckOutcome{CheckPassed, CheckFailed, CheckUnknown}

// CheckResult is one evaluation of a team's check.
type CheckResult struct {
	Check   string       `json:"check"`
	At      time.Time    `json:"at"` // when the evaluation began
	Outcome CheckOutcome `json:"outcome"`
	// Value is the worst sample of a query, the number of firing alerts, or a probe's seconds. It is nil if there is none, and always finite.
	Value *float64 `json:"value,omitempty"`
	// Message is a clause that says what was seen, as in "0.31 is above the maximum of 0.01".
	Message string `json:"message"`
	// Failures lists each alert or series that fails, under a key that is stable while it does. A waiver covers only those listed.
	Failures []HealthIssue `json:"failures,omitempty"`
}

// CheckSummary counts the kept results of one check, for one upgrade and its soak.
type CheckSummary struct {
	UpgradeID               string
	Passed, Failed, Unknown int
	Last                    CheckResult
}

// CheckRecord is a stored result.
type CheckRecord struct {
	CheckResult
	Soak bool // it is from the soak after the upgrade
}

// CheckHistory is what a chart of one check shows.
type CheckHistory struct {
	CheckSummary
	// Points are in order. If there are more results than MaxCheckPoints, each point is the worst of several.
	Points []CheckRecord
}

// MaxCheckPoints is the most points that a CheckHistory has.
const MaxCheckPoints = 120
