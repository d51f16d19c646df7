// Package api is the JSON API. Its types are the contract with programs: they
// change only by growing, whatever happens to the fleet types behind them.
package api

import (
	"context"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humaecho"
	"github.com/labstack/echo/v4"

	"slipway/handlers"
	"slipway/internal/account"
	"slipway/internal/display"
	"slipway/internal/fault"
	"slipway/internal/fleet"
	"slipway/jobs"
)

// Prefix is where the API is served.
const Prefix = "/api/v1"

// Route is an operation, and the least role that may call it. The server enforces that, not this package.
type Route struct {
	Method, Path string // in echo's syntax
	Role         account.Role
}

type api struct {
	handlers.Services
	huma   huma.API
	routes []Route
}

// schemaName keeps the name under which TokenInfo was published, because generated clients depend on it.
func schemaName(t reflect.Type, hint string) string {
	return strings.Replace(huma.DefaultSchemaNamer(t, hint), "TokenInfo", "Ticket", 1)
}

// Mount adds the operations to e. It returns them, and the OpenAPI document that describes them.
func Mount(e *echo.Echo, services handlers.Services) ([]Route, *huma.OpenAPI) {
	config := huma.DefaultConfig("Slipway", "1")
	config.OpenAPIPath, config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", "", nil
	config.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"token": {}}}
	config.Transformers = []huma.Transformer{explainValidation}

	a := &api{Services: services, huma: humaecho.NewV4(e, config)}
	a.clusterRoutes()
	a.importRoutes()
	a.imageRoutes()
	a.readinessRoutes()
	a.addonRoutes()
	a.eksRoutes()
	a.claimRoutes()
	a.vpcRoutes()
	a.warningRoutes()
	a.upgradeRoutes()
	a.rolloutRoutes()
	a.patternRoutes()
	a.switchRoutes()
	a.configRoutes()
	a.notificationRoutes()
	a.eventRoutes()
	a.accountRoutes()
	a.userRoutes()
	a.documentDrivers()
	return a.routes, a.huma.OpenAPI()
}

// documentDrivers lists in the OpenAPI document the values that come from the drivers.
func (a *api) documentDrivers() {
	spec, drivers := a.huma.OpenAPI(), a.DB.Drivers
	schemas := spec.Components.Schemas.Map()
	schemas["Cluster"].Properties["kind"].Description = anyOf(drivers.Kinds())
	for _, name := range []string{"Finding", "Warning"} {
		schemas[name].Properties["check"].Description = anyOf(drivers.Checks())
	}
	for _, p := range spec.Paths[Prefix+"/clusters"].Get.Parameters {
		if p.Name == "calendar" {
			p.Description = "Whose dates of support hold: " + anyOf(drivers.CalendarIDs())
		}
	}
}

// anyOf lists two or more values, as in "a, b or c."
func anyOf[T ~string](values []T) string {
	text := string(values[0])
	for _, value := range values[1 : len(values)-1] {
		text += ", " + string(value)
	}
	return text + " or " + string(values[len(values)-1]) + "."
}

// operation describes a route.
type operation struct {
	id, method, path string
	role             account.Role
	summary          string
	status           int // zero means 200, or 204 with no body
}

// actionOn describes the route of an action on an upgrade or a rollout.
func actionOn(kind, noun, collection string, action fleet.Action) operation {
	id, verb := string(action), display.Capitalize(string(action))
	switch action {
	case fleet.OverrideWindow:
		id, verb = "overrideWindowOf", "Override the windows and freezes of"
	case fleet.Waive:
		if verb = "Waive the health issues or the checks that hold"; kind == "Rollout" {
			verb = "Waive the checks that hold"
		}
	case fleet.Skip:
		id, verb = "skipClusterOf", "Skip one cluster of"
	}
	return operation{id + kind, http.MethodPost, collection + "/{id}/" + string(action), action.Role(), verb + " " + noun, 0}
}

// documentAsText gives a GET's answer its content types, where huma would describe the bytes as base64 in JSON.
func (a *api) documentAsText(path string, contentTypes ...string) {
	content := map[string]*huma.MediaType{}
	for _, name := range contentTypes {
		content[name] = &huma.MediaType{Schema: &huma.Schema{Type: huma.TypeString}}
	}
	a.huma.OpenAPI().Paths[Prefix+path].Get.Responses["200"].Content = content
}

type response[T any] struct{ Body T }

// handle adds an operation that answers with a body.
func handle[In, Out any](a *api, op operation, call func(context.Context, *In) (Out, error)) {
	register(a, op, func(ctx context.Context, in *In) (*response[Out], error) {
		out, err := call(ctx, in)
		return &response[Out]{out}, err
	})
}

func register[In, Out any](a *api, op operation, call func(context.Context, *In) (*Out, error)) {
	a.routes = append(a.routes, Route{op.method, Prefix + strings.NewReplacer("{", ":", "}", "").Replace(op.path), op.role})
	var before huma.Middlewares
	if strings.HasPrefix(op.id, "list") || strings.HasPrefix(op.id, "export") || slices.Contains([]string{"getExtendedSupport", "getReadinessSummary", "refreshReadiness"}, op.id) {
		before = append(before, a.refuseUnknownFilters)
	}
	huma.Register(a.huma, huma.Operation{
		OperationID: op.id, Method: op.method, Path: Prefix + op.path, DefaultStatus: op.status,
		Summary: op.summary, Description: "Takes the " + string(op.role) + " role.", Middlewares: before,
		MaxBodyBytes: -1, BodyReadTimeout: -1, // the server limits both, for every route
	}, func(ctx context.Context, in *In) (*Out, error) {
		out, err := call(ctx, in)
		if err == nil {
			return out, nil
		}
		if fault.CodeOf(err) == fault.Internal && ctx.Err() == nil {
			a.Log.ErrorContext(ctx, "request failed", "operation", op.id, "error", err)
		}
		return nil, Problem(jobs.ErrorWithRequestID(ctx, err))
	})
}

// Problem returns an error in the form of RFC 9457.
func Problem(err error) *huma.ErrorModel {
	status := handlers.Status(err)
	return &huma.ErrorModel{Status: status, Title: http.StatusText(status), Detail: fault.MessageOf(err)}
}

// explainValidation moves what huma found wrong into the detail. It drops the
// offending values, which huma would echo: one may be a kubeconfig.
func explainValidation(_ huma.Context, _ string, body any) (any, error) {
	problem, ok := body.(*huma.ErrorModel)
	if !ok || len(problem.Errors) == 0 {
		return body, nil
	}
	causes := make([]string, len(problem.Errors))
	for i, e := range problem.Errors {
		causes[i] = display.Sanitize(strings.TrimPrefix(e.Location+": "+e.Message, ": "))
	}
	return &huma.ErrorModel{Status: problem.Status, Title: problem.Title, Detail: display.ListNames(causes)}, nil
}

type byID struct {
	ID string `path:"id"`
}

// withBody is the input of an operation that changes one resource. If T is a pointer, the body is optional.
type withBody[T any] struct {
	ID   string `path:"id"`
	Body T
}

type byName struct {
	Name string `path:"name"`
}

func caller(ctx context.Context) account.User { return handlers.CallerOf(ctx).User }
