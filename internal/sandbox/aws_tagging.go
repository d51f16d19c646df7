package sandbox

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
)

var taggingService = service{
	prefix:     "tag",
	operation:  targetOperation,
	operations: map[string]func(awsRequest) reply{"GetResources": getResources},
	refuse:     jsonError,
	throttled:  badRequest("ThrottledException"),
	denied:     badRequest("AccessDeniedException"),
	failed:     awsError{http.StatusInternalServerError, "InternalServiceException"},
}

type resourceQuery struct {
	PaginationToken     string
	ResourceTypeFilters []string
	TagFilters          []struct {
		Key    string
		Values []string // none means any
	}
}

func (q resourceQuery) matches(res *resource) bool {
	if res.kind != awsDatabase && res.kind != awsBucket {
		return false
	}
	for _, filter := range q.TagFilters {
		if value, ok := res.tags.visible()[filter.Key]; !ok || len(filter.Values) > 0 && !slices.Contains(filter.Values, value) {
			return false
		}
	}
	wholeService, _, _ := strings.Cut(res.kind, ":")
	types := q.ResourceTypeFilters
	return len(types) == 0 || slices.Contains(types, res.kind) || slices.Contains(types, wholeService)
}

type taggedResource struct {
	ResourceARN string
	Tags        []awsTag
}

func getResources(r awsRequest) reply {
	var query resourceQuery
	if err := json.Unmarshal(r.body, &query); err != nil {
		return jsonError(badRequest("InvalidParameterException"), err.Error())
	}
	// This API ends on an empty token, not an absent one.
	found, next := page(r.region.aws, r.region.where(query.matches), query.PaginationToken)
	list := make([]taggedResource, len(found))
	for i, res := range found {
		list[i] = taggedResource{res.id, res.visibleTags()}
	}
	return jsonReply(struct {
		PaginationToken        string
		ResourceTagMappingList []taggedResource
	}{next, list})
}
