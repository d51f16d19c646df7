package monitoringsim

import (
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/alertmanager/pkg/labels"
	"github.com/prometheus/common/model"
)

// alert has the fields that Alertmanager's API requires of one.
type alert struct {
	Labels      model.LabelSet `json:"labels"`
	Annotations struct{}       `json:"annotations"`
	Fingerprint string         `json:"fingerprint"`
	Receivers   []receiver     `json:"receivers"`
	Status      alertStatus    `json:"status"`
	StartsAt    time.Time      `json:"startsAt"`
	UpdatedAt   time.Time      `json:"updatedAt"`
	EndsAt      time.Time      `json:"endsAt"`
}

type receiver struct {
	Name string `json:"name"`
}

type alertStatus struct {
	State       string   `json:"state"`
	SilencedBy  []string `json:"silencedBy"`
	InhibitedBy []string `json:"inhibitedBy"`
}

// alerts lists the firing alerts that match each filter. Nothing is ever silenced or inhibited, and no history is kept.
func (m *Monitoring) alerts(r *http.Request) (int, any) {
	var matchers labels.Matchers
	for _, filter := range r.URL.Query()["filter"] {
		matcher, err := labels.ParseMatcher(filter)
		if err != nil {
			return http.StatusBadRequest, err.Error()
		}
		matchers = append(matchers, matcher)
	}
	i := slices.IndexFunc(matchers, func(each *labels.Matcher) bool { return each.Name == clusterLabel && each.Type == labels.MatchEqual })
	if i < 0 {
		return http.StatusBadRequest, errNoCluster
	}
	cluster, now := matchers[i].Value, time.Now().UTC()
	set := model.LabelSet{model.AlertNameLabel: model.LabelValue(m.spec.Alert), clusterLabel: model.LabelValue(cluster), "severity": "critical"}
	if !matchers.Matches(set) || m.spec.Value(cluster) <= m.spec.Threshold {
		return http.StatusOK, []alert{}
	}
	return http.StatusOK, []alert{{
		Labels: set, Fingerprint: set.Fingerprint().String(), Receivers: []receiver{{"on-call"}}, Status: alertStatus{"active", []string{}, []string{}},
		StartsAt: now, UpdatedAt: now, EndsAt: now.Add(4 * time.Minute),
	}}
}
