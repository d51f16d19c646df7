package aws

import "context"

// paginator is what the SDK's paginators have in common.
type paginator[Page, Options any] interface {
	HasMorePages() bool
	NextPage(context.Context, ...func(*Options)) (Page, error)
}

// EachPage hands the pages to fold one by one, so that only one is in memory at a time.
func EachPage[Page, Options any](ctx context.Context, pages paginator[Page, Options], fold func(Page)) error {
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return err
		}
		fold(page)
	}
	return nil
}
