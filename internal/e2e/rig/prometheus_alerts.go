//go:build e2e

package rig

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"testing"
	"time"
)

type alert struct {
	Labels map[string]string `json:"labels"`
}

// firing reports whether Alertmanager has a cluster's ErrorAlert, even if it is silenced or inhibited.
func (m *Monitoring) firing(ctx context.Context, cluster string) (bool, error) {
	var alerts []alert
	answer, err := m.callAlertmanager(ctx, http.MethodGet, "/alerts", nil)
	if err == nil {
		err = json.Unmarshal(answer, &alerts)
	}
	return slices.ContainsFunc(alerts, func(a alert) bool { return a.Labels["alertname"] == ErrorAlert && a.Labels["cluster"] == cluster }), err
}

// Fire sends Alertmanager an alert that lasts five minutes. One named Maintenance inhibits the critical alerts of its cluster.
func (m *Monitoring) Fire(t testing.TB, labels map[string]string) {
	t.Helper()
	_, err := m.callAlertmanager(t.Context(), http.MethodPost, "/alerts", []alert{{labels}})
	must(t, err)
}

// Silence silences a cluster's alerts for an hour.
func (m *Monitoring) Silence(t testing.TB, cluster string) {
	t.Helper()
	_, err := m.callAlertmanager(t.Context(), http.MethodPost, "/silences", map[string]any{
		"matchers": []map[string]any{{"name": "cluster", "value": cluster, "isRegex": false}},
		"startsAt": time.Now(), "endsAt": time.Now().Add(time.Hour), "createdBy": "rig", "comment": t.Name(),
	})
	must(t, err)
}

func (m *Monitoring) callAlertmanager(ctx context.Context, method, path string, body any) ([]byte, error) {
	text, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, method, m.AlertmanagerURL+"/api/v2"+path, bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s %s: %s: %s", method, path, response.Status, answer)
	}
	return answer, err
}
