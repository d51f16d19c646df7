//go:build e2e

package pages

import (
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"

	"slipway/internal/e2e/binary"
	"slipway/internal/e2e/browser"
)

func TestALabelThatAnAdminAddsBringsAClusterWithinALimitedRole(t *testing.T) {
	t.Parallel()
	demo := binary.Demo(t)
	api := demo.Admin()
	type entry struct{ ID, Name string }
	imported := binary.Call[struct{ Items []entry }](api, http.StatusOK, "GET /clusters?kind=external", "").Items[0]
	user := binary.Call[entry](api, http.StatusCreated, "POST /users", `{"name": "lou", "password": "a long password", "roles": [{"role": "operator", "selector": "unit=labs"}]}`)

	lou := browser.New(t)
	lou.SignIn(demo.URL, "lou", "a long password")
	lou.Reads("#limit", "You see only the clusters that match unit=labs")
	lou.Reads("#content", "No clusters within your role")
	lou.Photograph("none-in-reach")
	lou.Open(demo.URL + "/clusters")
	lou.Sees(".if-live")

	admin := browser.OnDemo(t, demo.URL, "admin")
	admin.Open(demo.URL + "/users")
	admin.Reads("#list", "operator for unit=labs · 0 clusters")
	admin.Photograph("users")
	admin.Open(demo.URL + "/clusters/" + imported.ID)
	admin.Do(chromedp.Click(chromedp.CSS("#relabel summary")))
	browser.Evaluate[string](admin, `document.querySelector("#relabel textarea").value += "\nunit=labs"`)
	admin.Photograph("relabel")
	admin.Follow("#relabel button")
	admin.Reads("#labels .tags", "unit=labs")
	lou.Reads("#list", imported.Name)

	admin.Open(demo.URL + "/users/" + user.ID)
	admin.Follow(`#content a[href^="/clusters?selector="]`)
	admin.Reads("#pager", "1 cluster")
}
