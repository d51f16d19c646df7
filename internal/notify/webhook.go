package notify

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"time"

	"slipway/internal/notice"
)

// payload has the shape that Standard Webhooks recommends. Receivers depend on its names.
type payload struct {
	Type      notice.EventType `json:"type"`
	Timestamp time.Time        `json:"timestamp"`
	Data      payloadData      `json:"data"`
}

type payloadData struct {
	Title       string `json:"title"`
	Message     string `json:"message"`
	URL         string `json:"url"`
	Actor       string `json:"actor"`
	ClusterID   string `json:"clusterId,omitempty"`
	ClusterName string `json:"clusterName,omitempty"`
	UpgradeID   string `json:"upgradeId,omitempty"`
	RolloutID   string `json:"rolloutId,omitempty"`

	PullRequestURL string `json:"pullRequestUrl,omitempty"`

	Details   []string              `json:"details,omitempty"`
	Readiness *notice.VerdictCounts `json:"readiness,omitempty"`
}

func webhookBody(n notice.Notice, link string) []byte {
	data := payloadData{n.Title, n.Message, link, n.Actor, n.ClusterID, n.ClusterName, n.UpgradeID, n.RolloutID, n.PullRequestURL, n.Details, n.Readiness}
	body, _ := json.Marshal(payload{n.EventType, n.At.UTC(), data}) // cannot fail: the notice was decoded from JSON
	return body
}

// sign returns the webhook-signature header of Standard Webhooks.
func (s Secret) sign(id, timestamp string, body []byte) string {
	mac := hmac.New(sha256.New, []byte(*s.key))
	mac.Write([]byte(id + "." + timestamp + "."))
	mac.Write(body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}
