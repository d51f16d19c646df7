package api

import (
	"context"
	"net/http"
	"time"

	"slipway/internal/account"
	"slipway/internal/notice"
)

// Receiver is a place that notices go to. Its URL is a credential, and is never served.
type Receiver struct {
	Name     string   `json:"name"`
	Kind     string   `json:"kind" doc:"slack or webhook."`
	Events   []string `json:"events" nullable:"false"`
	Selector string   `json:"selector" doc:"The clusters that it hears of. Empty means all."`
}

// Delivery is one notice on its way to one receiver.
type Delivery struct {
	ID        string    `json:"id"`
	Receiver  string    `json:"receiver"`
	Event     string    `json:"event"`
	Title     string    `json:"title"`
	Message   string    `json:"message"`
	Link      string    `json:"link" doc:"The path of its page."`
	State     string    `json:"state" doc:"pending, delivered or failed."`
	Attempts  int       `json:"attempts"`
	Problem   string    `json:"problem,omitempty" doc:"Why the last attempt failed."`
	CreatedAt time.Time `json:"createdAt"`
	NextAt    time.Time `json:"nextAt,omitzero" doc:"The earliest time of the next attempt."`
	EndedAt   time.Time `json:"endedAt,omitzero"`
}

func receiverOf(r notice.Receiver) Receiver {
	return Receiver{Name: r.Name, Kind: string(r.Kind), Events: each(r.EventTypes, func(o notice.EventType) string { return string(o) }), Selector: string(r.Selector)}
}

func deliveryOf(d notice.Delivery) Delivery {
	return Delivery{
		ID: d.ID, Receiver: d.Receiver, Event: string(d.Notice.EventType), Title: d.Notice.Title, Message: d.Notice.Message, Link: d.Notice.Path,
		State: string(d.State), Attempts: d.Attempts, Problem: d.Problem, CreatedAt: d.CreatedAt, NextAt: d.NextAt, EndedAt: d.EndedAt,
	}
}

func (a *api) notificationRoutes() {
	handle(a, operation{"listReceivers", http.MethodGet, "/notifications/receivers", account.Admin, "List the receivers of the config file", 0}, a.listReceivers)
	handle(a, operation{"testReceiver", http.MethodPost, "/notifications/receivers/{name}/test", account.Admin, "Queue a test notice", http.StatusAccepted}, a.testReceiver)
	handle(a, operation{"listDeliveries", http.MethodGet, "/notifications/deliveries", account.Admin, "List deliveries, newest first", 0}, a.listDeliveries)
}

func (a *api) listReceivers(context.Context, *struct{}) (List[Receiver], error) {
	return wholeList(a.Notifier.Receivers(), receiverOf), nil
}

func (a *api) testReceiver(ctx context.Context, in *byName) (Delivery, error) {
	d, err := a.Notifier.Test(ctx, caller(ctx), unescaped(in.Name))
	return deliveryOf(d), err
}

func (a *api) listDeliveries(ctx context.Context, in *struct {
	Paging
	State string `query:"state"`
},
) (List[Delivery], error) {
	q := in.query()
	q.State = in.State
	page, err := a.Read(ctx).Deliveries(ctx, q)
	return listOf(page, deliveryOf), err
}
