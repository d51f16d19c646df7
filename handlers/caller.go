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

// Live is what the hub learns from a rendering, beside its HTML.
type Live struct {
	Ticks bool // the page changes with the clock alone
}

// WithLive marks a request as made by the hub, to update an open page. The handler fills in live.
func WithLive(ctx context.Context, live *Live) context.Context {
	return context.WithValue(ctx, liveKey{}, live)
}

func liveOf(ctx context.Context) *Live {
	live, _ := ctx.Value(liveKey{}).(*Live)
	return live
}

// IsLive reports whether the hub made a request.
func IsLive(ctx context.Context) bool { return liveOf(ctx) != nil }
