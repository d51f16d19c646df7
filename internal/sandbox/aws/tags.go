package awssim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"slipway/internal/sandbox/sim"
)

const maxTags, maxTagKey = 50, 127

func createTags(r awsRequest) reply {
	for _, key := range formList(r.params, "Tag.%d.Key") {
		if len(key) > maxTagKey {
			return ec2Error(badRequest("InvalidParameterValue"), fmt.Sprintf("Tag key exceeds the maximum length of %d characters", maxTagKey))
		}
	}
	return retag(r, func(tags map[string]string) {
		for i, key := range formList(r.params, "Tag.%d.Key") {
			tags[key] = r.params.Get(tagValue(i))
		}
	})
}

func deleteTags(r awsRequest) reply {
	keys := formList(r.params, "Tag.%d.Key")
	return retag(r, func(tags map[string]string) {
		// A call that names no tag removes all but AWS's own.
		if len(keys) == 0 {
			maps.DeleteFunc(tags, func(key, _ string) bool { return !strings.HasPrefix(key, "aws:") })
		}
		for i, key := range keys {
			if !r.params.Has(tagValue(i)) || r.params.Get(tagValue(i)) == tags[key] {
				delete(tags, key)
			}
		}
	})
}

func tagValue(i int) string { return fmt.Sprintf("Tag.%d.Value", i+1) }

// retag edits the tags of every resource that a call names, atomically.
func retag(r awsRequest, edit func(tags map[string]string)) reply {
	edited := map[*resource]map[string]string{}
	for _, id := range formList(r.params, "ResourceId.%d") {
		res := r.region.find(id)
		if res == nil {
			kind, _, _ := strings.Cut(id, "-")
			return ec2Error(badRequest(cmp.Or(ec2Kinds[kind].notFound, "InvalidID")), fmt.Sprintf("The ID '%s' does not exist", id))
		}
		edited[res] = res.tags.latest()
		if edit(edited[res]); len(edited[res]) > maxTags {
			return ec2Error(badRequest("TagLimitExceeded"), "The maximum number of Tags for a resource has been reached.")
		}
	}
	if len(edited) == 0 {
		return ec2Error(badRequest("MissingParameter"), "The request must contain the parameter resourceIdSet")
	}
	for res, tags := range edited {
		res.tags.write(tags, r.region.aws.lag)
	}
	return xmlReply(formAction(r)+"Response", struct {
		Return bool `xml:"return"`
	}{true})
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
	// This API marks the last page with an empty token, not an absent one.
	found, next := page(r.region.aws, sim.Filter(r.region.resources, r.input.matches), r.input.PaginationToken)
	list := sim.Map(found, func(res *resource) taggedResource { return taggedResource{res.id, res.visibleTags()} })
	return jsonReply(struct {
		PaginationToken        string
		ResourceTagMappingList []taggedResource
	}{next, append([]taggedResource{}, list...)})
}
