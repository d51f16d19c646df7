package db

import "context"

type preconditionKey struct{}

// WithPrecondition returns a context in which Update first runs check in its transaction, and changes nothing if check fails.
// Like If-Match in HTTP, the precondition belongs to the request, so the service need not know about it.
// Use it only for a call that makes one transaction: a second would see the first one's change, and fail.
func WithPrecondition(ctx context.Context, check func(Reader) error) context.Context {
	return context.WithValue(ctx, preconditionKey{}, check)
}

func checkPrecondition(ctx context.Context, r Reader) error {
	if check, ok := ctx.Value(preconditionKey{}).(func(Reader) error); ok {
		return check(r)
	}
	return nil
}
