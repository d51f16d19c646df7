package sandbox

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
)

// selection is the set of objects that a list or a watch asks for.
type selection struct {
	target
	labels labels.Selector
	fields fields.Selector
}

func newSelection(t target, query url.Values) (selection, error) {
	byLabel, labelErr := labels.Parse(query.Get("labelSelector"))
	byField, fieldErr := fields.ParseSelector(query.Get("fieldSelector"))
	if err := errors.Join(labelErr, fieldErr); err != nil {
		return selection{}, err
	}
	for _, term := range byField.Requirements() {
		if !selectable(t.Kind, &object{}).Has(term.Field) {
			return selection{}, fmt.Errorf("field label not supported: %s", term.Field)
		}
	}
	return selection{t, byLabel, byField}, nil
}

// selectable returns the fields that a kind can be selected by. A real server refuses any other.
func selectable(kind string, o *object) fields.Set {
	set := fields.Set{"metadata.name": o.Name, "metadata.namespace": o.Namespace}
	switch kind {
	case kindPod:
		set["spec.nodeName"], set["status.phase"] = o.Spec.NodeName, o.Status.Phase
	case kindEvent:
		about := cmp.Or(o.Involved, &reference{})
		set["involvedObject.apiVersion"], set["involvedObject.kind"] = about.APIVersion, about.Kind
		set["involvedObject.namespace"], set["involvedObject.name"] = about.Namespace, about.Name
		set["involvedObject.uid"], set["type"] = string(about.UID), o.Type
	}
	return set
}

func (s selection) has(r *record) bool {
	return r != nil && r.key().kind == s.key().kind && (s.namespace == "" || r.Namespace == s.namespace) &&
		s.labels.Matches(labels.Set(r.Labels)) && s.fields.Matches(selectable(r.Kind, &r.object))
}

// selected goes by an index where it can, so that a benchmark of many clusters does not measure the simulation.
func (s *store) selected(sel selection) ([]*record, uint64) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	kind := sel.key().kind
	var records []*record
	if name, exact := sel.fields.RequiresExactMatch("metadata.name"); exact && sel.namespace != "" {
		records = []*record{s.byKind[kind][key{kind, sel.namespace, name}]}
	} else if cluster, exact := sel.labels.RequiresExactMatch(labelCluster); exact && sel.namespace != "" {
		records = slices.Clone(s.byCluster[key{kind, sel.namespace, cluster}])
	} else {
		records = slices.Collect(maps.Values(s.byKind[kind]))
	}
	records = slices.DeleteFunc(records, func(r *record) bool { return !sel.has(r) })
	slices.SortFunc(records, byName)
	return records, s.revision
}

// listPage returns the part of sorted records that a query's limit and continue ask for. Every page
// has the revision of the first, so that a watch from there misses nothing.
func listPage(records []*record, revision string, query url.Values) (body list, err error) {
	limit, err := strconv.Atoi(cmp.Or(query.Get("limit"), "0"))
	if err != nil {
		return list{}, err
	}
	if token := query.Get("continue"); token != "" {
		parts := strings.SplitN(token, "/", 3)
		if len(parts) != 3 {
			return list{}, errors.New("continue key is not valid")
		}
		next := new(record)
		revision, next.Namespace, next.Name = parts[0], parts[1], parts[2]
		from, _ := slices.BinarySearchFunc(records, next, byName)
		records = records[from:]
	}
	if limit > 0 && len(records) > limit {
		body.Continue = strings.Join([]string{revision, records[limit].Namespace, records[limit].Name}, "/")
		records = records[:limit]
	}
	body.ResourceVersion, body.Items = revision, make([]json.RawMessage, len(records))
	for i, r := range records {
		body.Items[i] = r.raw
	}
	return body, nil
}
