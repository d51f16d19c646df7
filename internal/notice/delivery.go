package notice

import (
	"errors"
	"time"

	"slipway/internal/fault"
	"slipway/internal/fleet"
)

// DeliveryState is the progress of a delivery.
type DeliveryState string

// The states of a delivery.
const (
	DeliveryPending   DeliveryState = "pending"
	DeliveryDelivered DeliveryState = "delivered"
	DeliveryFailed    DeliveryState = "failed"
)

// DeliveryStates lists every state of a delivery.
var DeliveryStates = []DeliveryState{DeliveryPending, DeliveryDelivered, DeliveryFailed}

// Delivery is one notice on its way to one receiver.
type Delivery struct {
	ID        string // the same in every attempt, so that a receiver can drop repeats
	Receiver  string // the receiver's name
	Notice    Notice
	Urgent    bool // urgent deliveries are sent first
	State     DeliveryState
	Attempts  int
	Problem   string // why the last attempt failed
	CreatedAt time.Time
	NextAt    time.Time // the earliest time of the next attempt; zero once it has ended
	EndedAt   time.Time
	// RetryAfter is the time until which the receiver asked, at the last attempt, to be sent nothing. It is zero if the receiver did not ask.
	RetryAfter time.Time
}

// NewDelivery returns a delivery that is due at once.
func NewDelivery(receiver string, n Notice) Delivery {
	urgent := n.EventType == OnFailed || n.EventType == OnHalted
	return Delivery{ID: fleet.NewID(), Receiver: receiver, Notice: n, Urgent: urgent, State: DeliveryPending, CreatedAt: n.At, NextAt: n.At}
}

// Backoff is how a delivery is retried: the wait doubles from First to Longest, until the notice is older than GiveUp.
type Backoff struct {
	First, Longest, GiveUp time.Duration
}

// DefaultBackoff outlasts a receiver that is down overnight.
var DefaultBackoff = Backoff{First: 5 * time.Second, Longest: 15 * time.Minute, GiveUp: 24 * time.Hour}

// Throttled is the error for a response that says how long to wait before a retry.
type Throttled struct {
	Err  error
	Wait time.Duration
}

func (t Throttled) Error() string { return t.Err.Error() }
func (t Throttled) Unwrap() error { return t.Err }

// Attempted records the outcome of an attempt. A Refused error is not retried, and a receiver's Retry-After is capped at the longest backoff.
func (d *Delivery) Attempted(problem error, b Backoff, now time.Time) {
	d.Attempts++
	d.RetryAfter = time.Time{}
	var asked time.Duration
	if throttled, ok := errors.AsType[Throttled](problem); ok {
		asked = min(throttled.Wait, b.Longest)
		d.RetryAfter = now.Add(asked)
	}
	switch {
	case problem == nil:
		d.end(DeliveryDelivered, "", now)
	case fault.CodeOf(problem) == fault.Refused || now.Sub(d.CreatedAt) >= b.GiveUp:
		d.end(DeliveryFailed, fault.MessageOf(problem), now)
	default:
		const doublings = 20 // more could overflow
		d.Problem, d.NextAt = fault.MessageOf(problem), now.Add(max(asked, min(b.First<<min(d.Attempts-1, doublings), b.Longest)))
	}
}

// Abandon ends a delivery whose receiver is gone.
func (d *Delivery) Abandon(now time.Time) {
	d.end(DeliveryFailed, "the receiver is no longer in the config file", now)
}

func (d *Delivery) end(state DeliveryState, problem string, now time.Time) {
	d.State, d.Problem, d.NextAt, d.EndedAt = state, problem, time.Time{}, now
}
