package web

import (
	"net/http"
	"testing"
	"time"

	"slipway/internal/account"
	"slipway/internal/eksa"
	"slipway/internal/fleet"
)

func TestAnEKSAnywhereClusterShowsItsOwnEndOfSupport(t *testing.T) {
	t.Parallel()
	in := func(days int) time.Time { return time.Now().UTC().Truncate(24*time.Hour).AddDate(0, 0, days) }
	s := startWith(t, setting{lifecycle: fleet.Lifecycle{
		Releases: []fleet.Release{{Series: "v1.33", End: in(-90)}},
		ByKind:   map[fleet.Kind]fleet.Releases{eksa.Kind: {{Series: "v1.33", End: in(-30), ExtendedEnd: in(335)}}},
	}})
	path, extended := "/clusters/"+s.workload(anywhere).id, "extended to "+in(335).Format(time.DateOnly)
	viewer := s.browser(account.Viewer)
	viewer.get(path).want(http.StatusOK, "Support "+extended, "needs a license")
	viewer.get("/").want(http.StatusOK, "v1.33 EKS Anywhere 1 "+extended).wantNot("EKS-D")
	s.program(account.Viewer).call("GET "+path, nil).wantJSON(fields{"support.state": "extended"})
}
