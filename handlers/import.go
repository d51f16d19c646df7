package handlers

import (
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"slipway/internal/fleet"
	"slipway/jobs"
	"slipway/views"
)

// ImportForm shows an empty import form.
func (p *Pages) ImportForm(c echo.Context) error {
	v := p.visit(c)
	return render(c, v, v.Import(views.ImportForm{}), nil)
}

// Import brings a cluster in, first asking which context is meant if there are several.
func (p *Pages) Import(c echo.Context) error {
	ctx, v := c.Request().Context(), p.visit(c)
	kubeconfig, fresh, err := p.submittedKubeconfig(c)
	var form views.ImportForm
	if err == nil {
		form.Contexts, form.Context, err = p.Clusters.Inspector.Contexts(kubeconfig)
	}
	if err != nil {
		return render(c, v, v.Import(form), err)
	}
	// A draft keeps its ID and its expiry through any number of tries, so the Back button works.
	if form.Draft = c.FormValue("draft"); fresh {
		form.Draft = p.drafts.keep(v.User, kubeconfig)
	}
	switch {
	case len(form.Contexts) == 1:
		form.Context = form.Contexts[0]
	case fresh:
		return render(c, v, v.Import(form), nil)
	default:
		form.Context = c.FormValue("context")
	}

	labels, err := parseLabels(c.FormValue("labels"))
	var cluster fleet.Cluster
	if err == nil {
		cluster, err = p.Clusters.Import(ctx, v.User, jobs.Import{Name: c.FormValue("name"), Kubeconfig: kubeconfig, Access: fleet.Access{Context: form.Context}, Labels: labels})
	}
	if err != nil {
		return render(c, v, v.Import(form), err)
	}
	p.drafts.drop(v.User)
	return seeOther(c, views.ClusterPath(cluster.ID))
}

// submittedKubeconfig returns the file or the text that came with the form, or else the draft that it names.
func (p *Pages) submittedKubeconfig(c echo.Context) (text fleet.Kubeconfig, fresh bool, err error) {
	pasted := c.FormValue("kubeconfig")
	file, _, err := c.Request().FormFile("file")
	switch uploaded, typed := err == nil, strings.TrimSpace(pasted) != ""; {
	case uploaded && typed:
		return nil, false, errors.Join(fleet.Errorf(fleet.Invalid, "both a file and pasted text were given: choose one"), file.Close())
	case uploaded:
		defer file.Close()
		text, err = io.ReadAll(file)
		return text, true, err
	case !errors.Is(err, http.ErrMissingFile) && !errors.Is(err, http.ErrNotMultipart):
		return nil, false, err
	case typed || c.FormValue("draft") == "":
		return fleet.Kubeconfig(pasted), true, nil
	}
	text, err = p.drafts.find(CallerOf(c.Request().Context()).User, c.FormValue("draft"))
	return text, false, err
}

// parseLabels reads "env=prod, region=eu".
func parseLabels(text string) (map[string]string, error) {
	labels := map[string]string{}
	for pair := range strings.SplitSeq(text, ",") {
		if strings.TrimSpace(pair) == "" {
			continue
		}
		key, value, ok := strings.Cut(pair, "=")
		if _, twice := labels[key]; twice || !ok {
			return nil, fleet.Errorf(fleet.Invalid, "the label %q must be written key=value, with each key given once", fleet.Quote(pair))
		}
		labels[key] = value
	}
	return labels, nil
}
