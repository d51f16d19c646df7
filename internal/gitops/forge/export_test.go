package forge

import (
	"net/url"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/testkit"
)

var (
	BlobID  = blobID
	Overlap = overlap
	Passed  = passed
)

// NewAt returns a client with a clock of the test's own.
func NewAt(r fleet.Repository, now func() time.Time) Client { return testkit.Must(newClient(r, now)) }

func Locate(f fleet.Forge, web string) (api, project string) {
	return locate(f, testkit.Must(url.Parse(web)))
}

func (s Snapshot) Mode(path string) string { return s.tree[path].mode }
