package sandbox

import (
	"net/http"
	"path"
)

var eksService = service{
	prefix:     "eks",
	operation:  eksOperation,
	operations: map[string]func(awsRequest) reply{"ListClusters": listClusters, "DescribeCluster": describeCluster},
	refuse:     jsonError,
	throttled:  awsError{http.StatusTooManyRequests, "ThrottlingException"},
	denied:     awsError{http.StatusForbidden, "AccessDeniedException"},
	failed:     awsError{http.StatusInternalServerError, "ServerException"},
}

func eksOperation(r awsRequest) string {
	switch route := r.Method + " " + r.URL.Path; {
	case route == "GET /clusters":
		return "ListClusters"
	case path.Dir(route) == "GET /clusters":
		return "DescribeCluster"
	default:
		return route
	}
}

func listClusters(r awsRequest) reply {
	body := struct {
		Clusters []string `json:"clusters"`
		Next     string   `json:"nextToken,omitzero"`
	}{Clusters: []string{}}
	for _, res := range r.region.where(func(res *resource) bool { return res.kind == awsEKS }) {
		body.Clusters = append(body.Clusters, res.id)
	}
	body.Clusters, body.Next = page(r.region.aws, body.Clusters, r.URL.Query().Get("nextToken"))
	return jsonReply(body)
}

type eksCluster struct {
	Name     string     `json:"name"`
	ARN      string     `json:"arn"`
	Status   string     `json:"status"`
	Endpoint string     `json:"endpoint,omitzero"`
	Network  eksNetwork `json:"resourcesVpcConfig"`
}

type eksNetwork struct {
	VPCID   string   `json:"vpcId"`
	Subnets []string `json:"subnetIds,omitzero"`
}

func describeCluster(r awsRequest) reply {
	name := path.Base(r.URL.Path)
	res := r.region.find(name)
	if res == nil || res.kind != awsEKS {
		return jsonError(awsError{http.StatusNotFound, "ResourceNotFoundException"}, "No cluster found for name: "+name+".")
	}
	return jsonReply(map[string]eksCluster{
		"cluster": {name, r.region.arn("eks", "cluster/"+name), "ACTIVE", res.endpoint, eksNetwork{res.vpc.ID, res.vpc.subnets}},
	})
}
