package handlers

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/labstack/echo/v4"

	"slipway/internal/account"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/views"
)

// CredentialsForm shows the form that replaces a cluster's credentials.
func (p *Pages) CredentialsForm(c echo.Context) error {
	return p.credentialsForm(c, views.Draft{Proxy: typedProxy(c)})
}

// showCredentialsAgain shows the form again, with its draft.
func (p *Pages) showCredentialsAgain(c echo.Context, draft views.Draft, problem error) error {
	draft.Unconfirmed, _ = errors.AsType[*fleet.UnconfirmedError](problem)
	return p.showAgain(c, problem, func(c echo.Context) error { return p.credentialsForm(c, draft) })
}

func (p *Pages) credentialsForm(c echo.Context, draft views.Draft) error {
	cluster, err := p.read(c).Cluster(c.Request().Context(), c.Param("id"))
	if err != nil {
		return err
	}
	if !cluster.Imported() {
		return seeOther(c, views.ClusterPath(cluster.ID))
	}
	v := p.view(c)
	if len(v.Typed) == 0 {
		v.Typed = url.Values{"account": {cluster.Access.Scope.Account}, "region": {cluster.Access.Scope.Region}}
	}
	return render(c, v, v.Credentials(cluster, draft), nil)
}

// ReplaceCredentials replaces a cluster's credentials.
func (p *Pages) ReplaceCredentials(c echo.Context) error {
	ctx := c.Request().Context()
	user := CallerOf(ctx).User
	given, err := p.submittedCredentials(c)
	if err != nil || given.needsContext {
		return p.showCredentialsAgain(c, given.draft, err)
	}
	if c.QueryParams().Has("same-secret") {
		present, err := p.Read(ctx).Cluster(ctx, c.Param("id"))
		if err != nil {
			return err
		}
		if a, b := present.Access, given.access; a.SecretName != b.SecretName || a.Scope != b.Scope || a.Context != b.Context {
			return fault.Errorf(fault.Conflict, "someone replaced the credentials after the page was loaded, and this would have undone that")
		}
	}
	cluster, err := p.Clusters.ReplaceCredentials(ctx, user, c.Param("id"), given.kubeconfig, given.access)
	if err != nil {
		return p.showCredentialsAgain(c, given.draft, err)
	}
	p.dropDrafts(user)
	return seeOther(c, views.ClusterPath(cluster.ID))
}

func (p *Pages) dropDrafts(user account.User) {
	p.drafts.drop(user)
	p.proxies.drop(user)
}

// credentials are the parsed credential fields of a form.
type credentials struct {
	kubeconfig   fleet.Kubeconfig
	access       fleet.Access
	draft        views.Draft
	needsContext bool // the user has yet to choose a context
}

// submittedCredentials reads the credential fields. It keeps a kubeconfig as a draft, even if another field is wrong.
func (p *Pages) submittedCredentials(c echo.Context) (given credentials, err error) {
	proxy, shown, badProxy := p.submittedProxy(c)
	defer func() { given.draft.Proxy, err = shown, cmp.Or(err, badProxy) }()
	var fresh bool
	if given.kubeconfig, fresh, err = p.submittedKubeconfig(c); err != nil {
		return given, err
	}
	context := strings.TrimSpace(c.FormValue("secretContext"))
	if len(given.kubeconfig) > 0 {
		if given.draft, err = p.draftOf(c, given.kubeconfig, fresh); err != nil {
			return given, err
		}
		context, given.needsContext = given.draft.Context, fresh && len(given.draft.Contexts) > 1
	}
	given.access, err = ParseAccess(given.kubeconfig, fleet.Access{
		SecretName: c.FormValue("secretName"), CloudName: c.FormValue("eksName"), InCluster: checked(c, "inCluster"), Context: context,
		Scope: fleet.Scope{Account: c.FormValue("account"), Region: c.FormValue("region")},
		Proxy: proxy, Confirmed: c.FormValue("confirm"),
	})
	return given, err
}

func (p *Pages) draftOf(c echo.Context, kubeconfig fleet.Kubeconfig, fresh bool) (d views.Draft, err error) {
	if d.Contexts, d.Context, err = p.Clusters.Contexts(kubeconfig); err != nil {
		return d, err
	}
	// A draft keeps its ID and its expiry through any number of tries, so the Back button works.
	if d.ID = c.FormValue("draft"); fresh {
		d.ID = fleet.NewID()
		p.drafts.keep(userOf(c), d.ID, kubeconfig)
	}
	if len(d.Contexts) == 1 {
		d.Context = d.Contexts[0]
	} else if !fresh {
		d.Context = c.FormValue("context")
	}
	return d, nil
}

// submittedKubeconfig returns the uploaded or pasted kubeconfig, as fresh. Without one it returns the saved draft, unless the form names another source of credentials.
func (p *Pages) submittedKubeconfig(c echo.Context) (text fleet.Kubeconfig, fresh bool, err error) {
	pasted := c.FormValue("kubeconfig")
	file, _, err := c.Request().FormFile("file")
	switch uploaded, typed := err == nil, strings.TrimSpace(pasted) != ""; {
	case uploaded && typed:
		return nil, false, errors.Join(fault.Errorf(fault.Invalid, "both a file and pasted text were given: choose one"), file.Close())
	case uploaded:
		defer file.Close()
		text, err = io.ReadAll(file)
		return text, true, err
	case !errors.Is(err, http.ErrMissingFile) && !errors.Is(err, http.ErrNotMultipart):
		return nil, false, err
	case typed:
		return fleet.Kubeconfig(pasted), true, nil
	case c.FormValue("draft") == "" || strings.TrimSpace(c.FormValue("secretName")+c.FormValue("eksName")+c.FormValue("inCluster")) != "":
		return nil, false, nil
	}
	text, held := p.drafts.find(userOf(c), c.FormValue("draft"))
	if !held {
		return nil, false, fault.Errorf(fault.Invalid, "Slipway no longer holds the kubeconfig that you gave: give it again")
	}
	return text, false, nil
}

// redactedUserinfo replaces a proxy's user and password in a form.
const redactedUserinfo = "://…@"

// submittedProxy parses the proxy field, and returns the text that the field may show if the form is shown again.
// A password stays on the server as a draft. An invalid URL is not shown again, since a password could be anywhere in it.
func (p *Pages) submittedProxy(c echo.Context) (proxy fleet.ProxyURL, shown string, err error) {
	user, typed := userOf(c), strings.TrimSpace(c.FormValue("proxyUrl"))
	if strings.Contains(typed, redactedUserinfo) {
		proxy, held := p.proxies.find(user, typed)
		if !held {
			return "", "", fault.Errorf(fault.Invalid, "Slipway does not hold the password of that proxy: type the whole proxy URL again")
		}
		return proxy, typed, nil
	}
	if proxy, err = fleet.ParseProxyURL(typed); proxy == proxy.Redacted() {
		return proxy, proxy.String(), err
	}
	shown = strings.Replace(proxy.String(), "://", redactedUserinfo, 1)
	p.proxies.keep(user, shown, proxy)
	return proxy, shown, nil
}

// typedProxy returns the proxy field of the saved form that a page shows. A URL with a password is never saved.
func typedProxy(c echo.Context) string { return c.Request().PostForm.Get("proxyUrl") }
