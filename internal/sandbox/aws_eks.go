package sandbox

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// eksRoutes names the operation of each route. A * stands for a name.
var eksRoutes = map[string]string{
	"GET /clusters":                                 "ListClusters",
	"GET /clusters/*":                               "DescribeCluster",
	"POST /clusters/*/updates":                      "UpdateClusterVersion",
	"GET /clusters/*/updates":                       "ListUpdates",
	"GET /clusters/*/updates/*":                     "DescribeUpdate",
	"GET /clusters/*/node-groups":                   "ListNodegroups",
	"GET /clusters/*/node-groups/*":                 "DescribeNodegroup",
	"POST /clusters/*/node-groups/*/update-version": "UpdateNodegroupVersion",
	"GET /clusters/*/addons":                        "ListAddons",
	"GET /clusters/*/addons/*":                      "DescribeAddon",
	"POST /clusters/*/addons/*/update":              "UpdateAddon",
	"POST /clusters/*/insights":                     "ListInsights",
	"POST /clusters/*/insights-refresh":             "StartInsightsRefresh",
	"GET /clusters/*/insights-refresh":              "DescribeInsightsRefresh",
	"GET /addons/configuration-schemas":             "DescribeAddonConfiguration",
	"GET /addons/supported-versions":                "DescribeAddonVersions",
	"GET /cluster-versions":                         "DescribeClusterVersions",
}

var eksService = service{
	prefix:    "eks",
	operation: eksOperation,
	operations: map[string]func(awsRequest) reply{
		"ListClusters":               listClusters,
		"DescribeCluster":            inCluster((*EKSCluster).describe),
		"UpdateClusterVersion":       inCluster((*EKSCluster).updateClusterVersion),
		"ListUpdates":                inCluster((*EKSCluster).listUpdates),
		"DescribeUpdate":             inCluster((*EKSCluster).describeUpdate),
		"ListNodegroups":             inCluster((*EKSCluster).listNodegroups),
		"DescribeNodegroup":          inCluster((*EKSCluster).describeNodegroup),
		"UpdateNodegroupVersion":     inCluster((*EKSCluster).updateNodegroupVersion),
		"ListAddons":                 inCluster((*EKSCluster).listAddons),
		"DescribeAddon":              inCluster((*EKSCluster).describeAddon),
		"UpdateAddon":                inCluster((*EKSCluster).updateAddon),
		"ListInsights":               inCluster((*EKSCluster).listInsights),
		"StartInsightsRefresh":       inCluster((*EKSCluster).startInsightsRefresh),
		"DescribeInsightsRefresh":    inCluster((*EKSCluster).describeInsightsRefresh),
		"DescribeAddonConfiguration": describeAddonConfiguration,
		"DescribeAddonVersions":      describeAddonVersions,
		"DescribeClusterVersions":    describeClusterVersions,
	},
	refuse:    jsonError,
	throttled: awsError{http.StatusTooManyRequests, "ThrottlingException"},
	denied:    awsError{http.StatusForbidden, "AccessDeniedException"},
	failed:    awsError{http.StatusInternalServerError, "ServerException"},
}

func eksOperation(r awsRequest) string {
	parts := strings.Split(r.URL.Path, "/")
	for i := 2; i < len(parts) && parts[1] == "clusters"; i += 2 {
		parts[i] = "*"
	}
	if name, ok := eksRoutes[r.Method+" "+strings.Join(parts, "/")]; ok {
		return name
	}
	return r.Method + " " + r.URL.Path
}

// eksRequest is a call about one cluster.
type eksRequest struct {
	awsRequest
	eksInput

	name string // of the group, add-on or update in the path
}

// eksInput holds the fields of every request's body.
type eksInput struct {
	ClientRequestToken, Version string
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
			return eksRefusal(eksNotFound("cluster", parts[2]))
		}
		if len(r.body) > 0 {
			if err := json.Unmarshal(r.body, &request.eksInput); err != nil {
				return eksRefusal(err)
			}
		}
		answer, err := operate(res.eks, request)
		if err != nil {
			return eksRefusal(err)
		}
		return answer
	}
}

// eksError is a refusal that has a code of its own. Any other error is an invalid parameter.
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

func eksRefusal(err error) reply {
	if known, ok := errors.AsType[eksError](err); ok {
		return jsonError(known.kind, known.message)
	}
	return jsonError(badRequest("InvalidParameterException"), err.Error())
}

// eksPage answers with one page of a list.
func eksPage[T any](a *AWS, field string, all []T, token string) reply {
	results, next := page(a, all, token)
	body := map[string]json.RawMessage{field: encode(append([]T{}, results...))}
	if next != "" {
		body["nextToken"] = encode(next)
	}
	return jsonReply(body)
}

func (r awsRequest) query(name string) string { return r.URL.Query().Get(name) }

// epoch is a time as EKS encodes it.
func epoch(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }

func listClusters(r awsRequest) reply {
	var names []string
	for _, res := range r.region.where(func(res *resource) bool { return res.kind == awsEKS }) {
		names = append(names, res.id)
	}
	return eksPage(r.region.aws, "clusters", names, r.query("nextToken"))
}
