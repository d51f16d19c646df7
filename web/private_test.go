package web

import (
	"net/http"
	"regexp"
	"strings"
	"testing"

	"slipway/internal/account"
	"slipway/internal/sandbox"
	awssim "slipway/internal/sandbox/aws"
)

var confirmationCode = regexp.MustCompile(`with the code ([0-9a-f]{32})`)

func (r reply) code() string {
	r.client.t.Helper()
	match := confirmationCode.FindStringSubmatch(r.body)
	if match == nil {
		r.client.t.Fatalf("%s: no code in: %.2000s", r.request, r.body)
	}
	return match[1]
}

func (s *site) privateEKS(names ...string) *sandbox.Proxy {
	proxy := s.sandbox.AddProxy()
	s.secret(proxy.Password)
	for _, name := range names {
		proxy.Hide(s.region().AddEKSCluster(awssim.EKSSpec{Name: name}))
	}
	return proxy
}

func TestAnAdminConfirmsAnAddressOnThePages(t *testing.T) {
	t.Parallel()
	s := start(t)
	admin, kops := s.browser(account.Admin), s.sandbox.AddStandalone("kops", "v1.33.5", 1)
	s.region().PutSecret("kops", string(s.sandbox.AWS().EKSKubeconfig(kops, "kops.k8s.local", "eu-west-1", "")))

	asked := admin.get("/clusters/import").submit("/clusters/test", fields{"name": "kops", "secretName": "kops"}).
		want(http.StatusUnprocessableEntity, "Send the EKS token for kops.k8s.local to "+kops.Endpoint()).wantInert()
	code := asked.code()
	asked.wantMarkup(`name="confirm" value="`+code+`">`).submit("/clusters", nil).want(http.StatusUnprocessableEntity, "did not send")
	tested := asked.submit("/clusters/test", fields{"confirm": code}).want(http.StatusOK, "The cluster answered").wantMarkup(`value="` + code + `" checked`)
	page := tested.submit("/clusters", fields{"confirm": code}).follow().want(http.StatusOK, "Stable")
	path := strings.TrimPrefix(page.request, "GET ")

	s.region().PutSecret("kops", string(s.sandbox.AWS().EKSKubeconfig(kops, "kops.k8s.local", "eu-west-1", "arn:aws:iam::222222222222:role/admin")))
	page.submit("/refresh", nil)
	admin.awaitPage(path, "did not send its EKS token")
	admin.get(path+"/credentials").submit("?same-secret", fields{"secretName": "an-earlier-one"}).want(http.StatusConflict, "someone replaced the credentials")
	asked = admin.get(path+"/credentials").submit("?same-secret", nil).want(http.StatusUnprocessableEntity, "as arn:aws:iam::222222222222:role/admin")
	asked.submit("/credentials", fields{"confirm": code}).want(http.StatusUnprocessableEntity, "did not send").wantNot("address that you confirmed")
	asked.submit("/credentials", fields{"confirm": asked.code()}).follow().want(http.StatusOK, "Stable")
	admin.get("/audit").want(http.StatusOK, "Confirmed sending the EKS token for kops.k8s.local")
}

func TestAnAdminConfirmsAnAddressThroughTheAPI(t *testing.T) {
	t.Parallel()
	s := start(t)
	admin, tunnel := s.program(account.Admin), s.sandbox.AddStandalone("tunnel", "v1.33.5", 1)
	prod := s.region().AddEKSCluster(awssim.EKSSpec{Name: "prod"})
	request := object{"name": "prod", "kubeconfig": string(s.sandbox.AWS().EKSKubeconfig(tunnel, "prod", "eu-west-1", ""))}
	asked := admin.call("POST /clusters", request)
	asked.problem(http.StatusUnprocessableEntity, "to "+tunnel.Endpoint()+", since EKS reports "+prod.Endpoint())
	request["confirm"] = " " + strings.ToUpper(asked.code()) + "\n"
	admin.call("POST /clusters", request).want(http.StatusCreated)
}

func TestTheFormKeepsAProxyAndNeverShowsItsPassword(t *testing.T) {
	t.Parallel()
	s := start(t)
	admin, proxy := s.browser(account.Admin), s.privateEKS("prod")
	form, shown := admin.get("/clusters/import"), "http://…@"+proxy.Address
	form.submit("/clusters", fields{"name": "prod", "eksName": "prod", "proxyUrl": proxy.URL() + "/x"}).want(http.StatusUnprocessableEntity, "no path")
	form.submit("/clusters", fields{"name": "prod", "eksName": "prod", "proxyUrl": shown}).want(http.StatusUnprocessableEntity, "type the whole proxy URL again")
	form.submit("/clusters", fields{"name": "prod", "proxyUrl": proxy.URL()}).want(http.StatusUnprocessableEntity).wantKept("/clusters", fields{"proxyUrl": shown})

	page := form.submit("/clusters/test", fields{"name": "prod", "eksName": "prod", "proxyUrl": " " + proxy.URL() + "/ "}).
		want(http.StatusOK, "Proxy http://"+proxy.Address).wantKept("/clusters", fields{"proxyUrl": shown}).
		submit("/clusters", nil).follow().want(http.StatusOK, "Stable", "Proxy http://"+proxy.Address)

	replace := admin.get(strings.TrimPrefix(page.request, "GET ") + "/credentials")
	replace.submit("/credentials", fields{"eksName": "prod"}).want(http.StatusUnprocessableEntity, "the endpoint is private", "proxyUrl")
	replace.submit("/credentials", fields{"eksName": "prod", "proxyUrl": proxy.URL()}).follow().want(http.StatusOK, "Stable")
	admin.get("/audit").want(http.StatusOK, "through the proxy http://"+proxy.Address)
}

func TestManyClustersAreImportedThroughOneProxy(t *testing.T) {
	t.Parallel()
	s := start(t)
	admin, program, proxy := s.browser(account.Admin), s.program(account.Admin), s.privateEKS("one", "two", "three")
	s.surveyed()
	admin.get("/eks-clusters").submit("/eks-clusters", fields{"proxyUrl": proxy.URL()}).want(http.StatusUnprocessableEntity, "ticked").
		submit("/eks-clusters", fields{"picked": eksHome + "one"}).follow()
	program.call("POST /eks-clusters/import", object{"proxyUrl": "ftp://" + proxy.Address, "clusters": []object{{"eksName": "two"}}}).
		problem(http.StatusUnprocessableEntity, "must start with http://")
	program.call("POST /eks-clusters/import", object{"proxyUrl": proxy.URL(), "clusters": []object{{"eksName": "two"}}}).
		want(http.StatusOK).wantJSON(fields{"items.0.cluster.proxyUrl": "http://" + proxy.Address})
	id := program.call("POST /clusters", object{"name": "three", "eksName": "three", "proxyUrl": proxy.URL()}).want(http.StatusCreated).at("id")
	program.call("PUT /clusters/"+id+"/credentials", object{"eksName": "three", "proxyUrl": proxy.URL()}).want(http.StatusOK)
	s.wantClusters(3)
}
