package handlers

import (
	"context"

	"slipway/internal/account"
)

// Caller identifies who makes a request. The zero Caller is anonymous.
type Caller struct {
	User    account.User
	Token   account.Token // the session or API token in use
	Session string        // the cookie's secret; empty for an API token
}

type (
	callerKey struct{}
	liveKey   struct{}
)

// WithCaller records who makes a request.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, caller)
}

// CallerOf returns who makes a request.
func CallerOf(ctx context.Context) Caller {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	return caller
}

// WithLive marks a request as made by the hub, to update an open page.
func WithLive(ctx context.Context) context.Context {
	return context.WithValue(ctx, liveKey{}, true)
}

// IsLive reports whether the hub made a request.
func IsLive(ctx context.Context) bool { return ctx.Value(liveKey{}) != nil }
