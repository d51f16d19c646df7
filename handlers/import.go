package handlers

import (
	"cmp"
	"errors"

	"github.com/labstack/echo/v4"

	"slipway/internal/fleet"
	"slipway/jobs/clusters"
	"slipway/views"
)

// ImportForm shows an empty import form.
func (p *Pages) ImportForm(c echo.Context) error {
	return p.importForm(c, views.ImportForm{Draft: views.Draft{Proxy: typedProxy(c)}})
}

// showImportAgain shows the form again. Its kubeconfig stays on the server as a draft, and never returns to the browser.
func (p *Pages) showImportAgain(c echo.Context, form views.ImportForm, problem error) error {
	form.Draft.Unconfirmed, _ = errors.AsType[*fleet.UnconfirmedError](problem)
	return p.showAgain(c, problem, func(c echo.Context) error { return p.importForm(c, form) })
}

func (p *Pages) importForm(c echo.Context, form views.ImportForm) (err error) {
	if form.FreeVPCs, err = p.freeVPCs(c); err != nil {
		return err
	}
	form.DefaultUtilities = p.Clusters.DefaultUtilities()
	v := p.view(c)
	return render(c, v, v.Import(form), nil)
}

// Import imports a cluster. If the kubeconfig has several contexts, it first asks for one.
func (p *Pages) Import(c echo.Context) error {
	in, given, err := p.submittedImport(c)
	form := views.ImportForm{Draft: given.draft}
	if err != nil || given.needsContext {
		return p.showImportAgain(c, form, err)
	}
	cluster, err := p.Clusters.Import(c.Request().Context(), userOf(c), in)
	if err != nil {
		return p.showImportAgain(c, form, err)
	}
	p.dropDrafts(userOf(c))
	return seeOther(c, views.ClusterPath(cluster.ID))
}

// TestImport tests the connection, and shows the import form again with the result.
func (p *Pages) TestImport(c echo.Context) error {
	in, given, err := p.submittedImport(c)
	form := views.ImportForm{Draft: given.draft}
	if err != nil || given.needsContext {
		return p.showImportAgain(c, form, err)
	}
	cluster, err := p.Clusters.Test(c.Request().Context(), in)
	if err == nil {
		form.Tested = &cluster
	}
	return p.showImportAgain(c, form, err)
}

func (p *Pages) submittedImport(c echo.Context) (clusters.Import, credentials, error) {
	given, err1 := p.submittedCredentials(c)
	labels, err2 := parseLabels(c.FormValue("labels"))
	settings, err3 := submittedSettings(c)
	claim, err4 := ParseImportClaim(c.FormValue("vpcId"), checked(c, "pickVpc"), given.access.Scope, checked(c, "secondary"), c.FormValue("clusterType"))
	in := clusters.Import{Name: c.FormValue("name"), Kubeconfig: given.kubeconfig, Access: given.access, Labels: labels, Settings: settings, Claim: claim}
	return in, given, cmp.Or(err1, err2, err3, err4)
}
