package monitoringsim

import (
	"net/http"
	"slices"

	"github.com/prometheus/common/model"
	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
)

type queryResponse struct {
	Status    string    `json:"status"`
	Data      queryData `json:"data,omitzero"`
	ErrorType string    `json:"errorType,omitempty"`
	Error     string    `json:"error,omitempty"`
}

type queryData struct {
	ResultType model.ValueType `json:"resultType"`
	Result     model.Vector    `json:"result"`
}

// query answers an instant query that is a plain selector, as one of a recording rule is.
func (m *Monitoring) query(r *http.Request) (int, any) {
	matchers, err := parser.NewParser(parser.Options{}).ParseMetricSelector(r.FormValue("query"))
	if err != nil {
		return http.StatusBadRequest, queryResponse{Status: "error", ErrorType: "bad_data", Error: `invalid parameter "query": ` + err.Error()}
	}
	i := slices.IndexFunc(matchers, func(each *labels.Matcher) bool { return each.Name == clusterLabel && each.Type == labels.MatchEqual })
	if i < 0 {
		return http.StatusUnprocessableEntity, queryResponse{Status: "error", ErrorType: "execution", Error: errNoCluster}
	}
	cluster, samples := matchers[i].Value, model.Vector{}
	series := model.Metric{model.MetricNameLabel: model.LabelValue(m.spec.Metric), clusterLabel: model.LabelValue(cluster)}
	if !slices.ContainsFunc(matchers, func(each *labels.Matcher) bool { return !each.Matches(string(series[model.LabelName(each.Name)])) }) {
		samples = append(samples, &model.Sample{Metric: series, Value: model.SampleValue(m.spec.Value(cluster)), Timestamp: model.Now()})
	}
	return http.StatusOK, queryResponse{Status: "success", Data: queryData{model.ValVector, samples}}
}
