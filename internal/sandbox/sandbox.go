// Package sandbox simulates a fleet of Kubernetes clusters and AWS, for the demo and for tests.
// It starts the simulators in the packages below it, which ordinary client-go and the AWS SDK reach on loopback.
package sandbox

import (
	"bytes"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"slipway/internal/fleet"
	"slipway/internal/sandbox/apiserver"
	awssim "slipway/internal/sandbox/aws"
	capisim "slipway/internal/sandbox/capi"
	fluxsim "slipway/internal/sandbox/flux"
	forgesim "slipway/internal/sandbox/forge"
	kubesim "slipway/internal/sandbox/kube"
	monitoringsim "slipway/internal/sandbox/monitoring"
	"slipway/internal/sandbox/sim"
)

// Sandbox is a set of simulated clusters and one simulated AWS.
type Sandbox struct {
	*sim.Host
	aws         *awssim.AWS
	interceptor atomic.Pointer[Interceptor]
}

// Start returns an empty sandbox whose controllers take one step per tick.
// Upgrading three control plane machines and three workers takes about 30 steps.
func Start(tick time.Duration) (s *Sandbox, err error) {
	s = new(Sandbox)
	if s.Host, err = sim.Start(tick, s.intercepted); err != nil {
		return nil, err
	}
	if s.aws, err = awssim.Start(s.Host); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// AWS returns the sandbox's one AWS.
func (s *Sandbox) AWS() *awssim.AWS { return s.aws }

// AddStandalone adds a cluster without Cluster API. Its first Node is the control plane.
func (s *Sandbox) AddStandalone(name, version string, nodes int) *kubesim.Server {
	return kubesim.NewServer(s.Host, name, version, apiserver.Builtin).WithNodes(nodes)
}

// AddManagement adds a management cluster that serves Cluster API at apiVersion: "v1beta1" or "v1beta2".
func (s *Sandbox) AddManagement(name, apiVersion string) *capisim.Management {
	return capisim.NewManagement(s.Host, name, apiVersion)
}

// AddForge adds a stand-in for GitHub or GitLab, with one repository.
func (s *Sandbox) AddForge(kind fleet.Forge) *forgesim.Forge { return forgesim.Start(s.Host, kind) }

// AddFlux commits the manifests of clusters to a forge, and has Flux apply each later commit to their management cluster.
func (s *Sandbox) AddFlux(forge *forgesim.Forge, clusters ...*capisim.Cluster) *fluxsim.Flux {
	return fluxsim.Bootstrap(s.Host, forge, clusters...)
}

// Interceptor receives every request to the sandbox's API servers, AWS, forges and monitoring. It may call serve, or answer in its own way.
type Interceptor func(w http.ResponseWriter, r Request, serve func(http.ResponseWriter))

// Request is an intercepted request.
type Request struct {
	*http.Request
	// Name gives the operation and its object, and is the same on every run: "PATCH machinedeployments/prod-a", "ec2:CreateTags", "forge POST pulls" or "prometheus".
	Name   string
	Body   []byte
	Writes bool // true unless the request is known to be a read
}

// Intercept replaces the interceptor.
func (s *Sandbox) Intercept(interceptor Interceptor) { s.interceptor.Store(&interceptor) }

func (s *Sandbox) intercepted(handler http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		interceptor := s.interceptor.Load()
		if interceptor == nil {
			handler.ServeHTTP(w, r)
		} else if body, err := io.ReadAll(r.Body); err == nil {
			r.Body = io.NopCloser(bytes.NewReader(body))
			(*interceptor)(w, describeRequest(r, body), func(w http.ResponseWriter) { handler.ServeHTTP(w, r) })
		}
	})
}

var apiPrefix = regexp.MustCompile(`^/clusters/\w+/(apis?/([^/]+/)?v[^/]+/(namespaces/[^/]+/)?)?`)

func describeRequest(r *http.Request, body []byte) Request {
	if name, writes, ok := awssim.DescribeRequest(r, body); ok {
		return Request{r, name, body, writes}
	}
	if name, writes, ok := forgesim.DescribeRequest(r); ok {
		return Request{r, name, body, writes}
	}
	if name, ok := monitoringsim.DescribeRequest(r); ok {
		return Request{r, name, body, false}
	}
	dryRun := r.URL.Query().Has("dryRun") || bytes.Contains(body, []byte(`"dryRun"`)) || strings.HasSuffix(r.URL.Path, apiserver.ReviewPath)
	return Request{r, r.Method + " " + apiPrefix.ReplaceAllString(r.URL.Path, ""), body, r.Method != http.MethodGet && !dryRun}
}
