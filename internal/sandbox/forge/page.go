package forgesim

import (
	"bytes"
	"cmp"
	"net/http"

	"slipway/internal/fleet"
	"slipway/internal/sandbox/sim"
)

// routePages serves a page for the repository and one for each pull request. They need no sign-in, since nothing on them is real.
func (f *Forge) routePages(mux *http.ServeMux) {
	sameOrigin := http.NewCrossOriginProtection()
	mux.Handle("GET /"+f.fullName, f.serve(func(c call) answer { return f.render(c, pageData{Pulls: sim.Map(f.pulls, f.describe)}) }))
	mux.Handle("GET "+f.pullsPath()+"{number}", f.serve(f.showPull))
	mux.Handle("POST "+f.pullsPath()+"{number}", sameOrigin.Handler(f.serve(f.decide)))
}

type pageData struct {
	Repository string
	Pulls      []Pull // on the repository's page

	Pull     *Pull
	Base     string
	Checks   fleet.ChecksState
	Conflict bool
}

var noSuchPull = answer{http.StatusNotFound, []byte("This simulated repository has no such pull request.\n")}

func (f *Forge) showPull(c call) answer {
	p := f.pull(c.PathValue("number"))
	if p == nil {
		return noSuchPull
	}
	data := pageData{Pull: new(f.describe(p)), Base: p.base, Checks: cmp.Or(summary(f.checks[p.head]), "none"), Conflict: p.isOpen() && f.obstacle(p) == conflict}
	if p.isOpen() && data.Checks == fleet.ChecksPending {
		c.header.Set("Refresh", "3")
	}
	return f.render(c, data)
}

// decide leads back to the page, which shows the outcome. So a second click, or one on a stale page, changes nothing and is no error.
func (f *Forge) decide(c call) answer {
	p := f.pull(c.PathValue("number"))
	switch action := c.PostFormValue("action"); {
	case p == nil:
		return noSuchPull
	case action == "merge":
		_ = f.merge(p, f.settings.MergeMethods[0], Person)
	case action == "close" && p.isOpen():
		p.close()
	}
	c.header.Set("Location", f.pullURL(p))
	return answer{status: http.StatusSeeOther}
}

func (f *Forge) render(c call, data pageData) answer {
	var html bytes.Buffer
	data.Repository = f.fullName
	sim.Must(0, htmlPage(data).Render(c.Context(), &html))
	c.header.Set("Content-Type", "text/html; charset=utf-8")
	c.header.Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'none'")
	c.header.Set("Cache-Control", "no-store")
	return ok(html.Bytes())
}
