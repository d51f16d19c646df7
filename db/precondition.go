package db

import "context"

type preconditionKey struct{}

// WithPrecondition returns a context in which Update runs check first, in the same transaction, and changes nothing if that fails.
// Like If-Match in HTTP, it belongs to the request, and the job that makes the change need not know of it.
// It is for a job that makes one transaction, since a second would find what the first has changed.
func WithPrecondition(ctx context.Context, check func(Reader) error) context.Context {
	return context.WithValue(ctx, preconditionKey{}, check)
}

// guarded returns change, after the context's precondition if it has one.
func guarded(ctx context.Context, change func(Tx) error) func(Tx) error {
	return func(tx Tx) error {
		if check, ok := ctx.Value(preconditionKey{}).(func(Reader) error); ok {
			if err := check(tx.Reader); err != nil {
				return err
			}
		}
		return change(tx)
	}
}
