package awssim

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"slipway/internal/sandbox/sim"
)

// eksRoutes gives each route's operation and handler. A * stands for a name.
var eksRoutes = map[string]struct {
	operation string
	serve     func(awsRequest) reply
}{
	"GET /clusters":                                 {"ListClusters", listClusters},
	"GET /clusters/*":                               {"DescribeCluster", inCluster((*EKSCluster).describe)},
	"POST /clusters/*/updates":                      {"UpdateClusterVersion", inCluster((*EKSCluster).updateClusterVersion)},
	"GET /clusters/*/updates":                       {"ListUpdates", inCluster((*EKSCluster).listUpdates)},
	"GET /clusters/*/updates/*":                     {"DescribeUpdate", inCluster((*EKSCluster).describeUpdate)},
	"GET /clusters/*/node-groups":                   {"ListNodegroups", inCluster((*EKSCluster).listNodegroups)},
	"GET /clusters/*/node-groups/*":                 {"DescribeNodegroup", inCluster((*EKSCluster).describeNodegroup)},
	"POST /clusters/*/node-groups/*/update-version": {"UpdateNodegroupVersion", inCluster((*EKSCluster).updateNodegroupVersion)},
	"GET /clusters/*/addons":                        {"ListAddons", inCluster((*EKSCluster).listAddons)},
	"GET /clusters/*/addons/*":                      {"DescribeAddon", inCluster((*EKSCluster).describeAddon)},
	"POST /clusters/*/addons/*/update":              {"UpdateAddon", inCluster((*EKSCluster).updateAddon)},
	"POST /clusters/*/insights":                     {"ListInsights", inCluster((*EKSCluster).listInsights)},
	"POST /clusters/*/insights-refresh":             {"StartInsightsRefresh", inCluster((*EKSCluster).startInsightsRefresh)},
	"GET /clusters/*/insights-refresh":              {"DescribeInsightsRefresh", inCluster((*EKSCluster).describeInsightsRefresh)},
	"GET /addons/configuration-schemas":             {"DescribeAddonConfiguration", describeAddonConfiguration},
	"GET /addons/supported-versions":                {"DescribeAddonVersions", describeAddonVersions},
	"GET /cluster-versions":                         {"DescribeClusterVersions", describeClusterVersions},
}

var eksService = service{
	prefix:     "eks",
	operation:  eksOperation,
	operations: eksOperations(),
	errorReply: jsonError,
	throttled:  awsError{http.StatusTooManyRequests, "ThrottlingException"},
	denied:     awsError{http.StatusForbidden, "AccessDeniedException"},
	failed:     awsError{http.StatusInternalServerError, "ServerException"},
}

func eksOperations() operations {
	served := operations{}
	for _, route := range eksRoutes {
		served[route.operation] = route.serve
	}
	return served
}

func eksOperation(r awsRequest) string {
	parts := strings.Split(r.URL.Path, "/")
	for i := 2; i < len(parts) && parts[1] == "clusters"; i += 2 {
		parts[i] = "*"
	}
	return cmp.Or(eksRoutes[r.Method+" "+strings.Join(parts, "/")].operation, r.Method+" "+r.URL.Path)
}

// eksRequest is a call about one cluster.
type eksRequest struct {
	awsRequest

	name string // of the group, add-on or update in the path
}

// eksInput holds the fields of every EKS request's body.
type eksInput struct {
	ClientRequestToken, Version string
	ReleaseVersion              string
	Force                       bool
	LaunchTemplate              *eksTemplateRef

	AddonVersion, ServiceAccountRoleArn, ConfigurationValues, ResolveConflicts string

	Filter    struct{ Categories, KubernetesVersions, Statuses []string }
	NextToken string
}

func inCluster(operate func(*EKSCluster, eksRequest) (reply, error)) func(awsRequest) reply {
	return func(r awsRequest) reply {
		parts, request := strings.Split(r.URL.Path, "/"), eksRequest{awsRequest: r}
		if len(parts) > 4 {
			request.name = parts[4]
		}
		res := r.region.find(parts[2])
		if res == nil || res.kind != awsEKS {
			return eksErrorReply(eksNotFound("cluster", parts[2]))
		}
		answer, err := operate(res.eks, request)
		if err != nil {
			return eksErrorReply(err)
		}
		return answer
	}
}

// eksError is an error with its own code. Any other error is sent as InvalidParameterException.
type eksError struct {
	kind    awsError
	message string
}

func (e eksError) Error() string { return e.message }

func eksNotFound(what, name string) error {
	return eksError{awsError{http.StatusNotFound, "ResourceNotFoundException"}, fmt.Sprintf("No %s found for name: %s.", what, name)}
}

func eksInvalid(format string, args ...any) error {
	return eksError{badRequest("InvalidParameterException"), fmt.Sprintf(format, args...)}
}

func eksErrorReply(err error) reply {
	if known, ok := errors.AsType[eksError](err); ok {
		return jsonError(known.kind, known.message)
	}
	return jsonError(badRequest("InvalidParameterException"), err.Error())
}

// eksPage answers with one page of a list.
func eksPage[T any](a *AWS, field string, all []T, token string) reply {
	results, next := page(a, all, token)
	body := map[string]json.RawMessage{field: sim.Encode(append([]T{}, results...))}
	if next != "" {
		body["nextToken"] = sim.Encode(next)
	}
	return jsonReply(body)
}

func (r awsRequest) query(name string) string { return r.URL.Query().Get(name) }

// epochSeconds encodes a time as EKS does.
func epochSeconds(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }

func listClusters(r awsRequest) reply {
	clusters := sim.Filter(r.region.resources, func(res *resource) bool { return res.kind == awsEKS })
	names := sim.Map(clusters, func(res *resource) string { return res.id })
	return eksPage(r.region.aws, "clusters", names, r.query("nextToken"))
}
