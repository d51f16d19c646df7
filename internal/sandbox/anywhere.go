package sandbox

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"slipway/internal/sandbox/anywhere"
)

// outageSteps is how long a SelfManaged cluster's API is down when it loses a control plane machine.
const outageSteps = 2

// inProcess carries the simulator's requests to a server. It meets no fault, and keeps no
// connection that would cost an idle cluster a goroutine.
type inProcess struct{ server *Server }

func (p inProcess) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "application/json")
	if err := p.server.route(w, r); err != nil {
		refuse(w, err)
	}
	return w.Result(), nil
}

func simulated(r *http.Request) bool { return r.UserAgent() == anywhere.UserAgent }

func (s *Server) simulatorClient() dynamic.Interface {
	return must(dynamic.NewForConfig(&rest.Config{Host: "http://sandbox.invalid", Transport: inProcess{s}, UserAgent: anywhere.UserAgent, QPS: -1}))
}

func (c *Cluster) newSimulator() *anywhere.Simulator {
	typ := c.mgmt.api.typeOf(kindCluster)
	return anywhere.New(anywhere.Config{
		Management:   c.mgmt.simulatorClient(),
		Workload:     c.simulatorClient(),
		APIVersion:   typ.GroupVersionKind().Version,
		Namespace:    c.namespace,
		Name:         c.Name,
		ControlPlane: c.spec.controlPlaneName(),
	})
}

func (c *Cluster) installAnywhere() {
	cs, manager := c.spec, c.mgmt.Name
	if cs.SelfManaged {
		manager = c.Name
	}
	must(c, c.anywhere.InstallCluster(context.Background(), anywhere.Cluster{
		Namespace: cs.Namespace, Provider: anywhere.Provider(cs.EKSAnywhere), Image: cs.Image, Management: manager, GitOps: cs.Flux,
	}))
}

func (c *Cluster) stepAnywhere() {
	if c.anywhere == nil {
		return
	}
	again, err := c.anywhere.Step(context.Background())
	if err != nil && !apierrors.IsConflict(err) {
		slog.Warn("a simulated controller will try again", "cluster", c.Name, "error", err)
	}
	if again {
		c.wake()
	}
}

// FailEKSAnywhere makes the cluster's controller stop with that failureMessage. "" clears it.
func (c *Cluster) FailEKSAnywhere(message string) {
	c.anywhere.Fail(message)
	c.wake()
}

func (c *Cluster) beginOutage() {
	if c.faults.swap(Healthy, Down) {
		c.outage = outageSteps
	}
}

// sitOutOutage reports whether the API is down for this step, and the controllers with it.
func (c *Cluster) sitOutOutage() bool {
	if c.outage == 0 {
		return false
	}
	if c.outage--; c.outage == 0 {
		c.faults.swap(Down, Healthy)
	}
	c.wake()
	return true
}
