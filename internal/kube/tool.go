package kube

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"slipway/internal/fleet"
)

// fieldManagers are the names under which each tool writes.
var fieldManagers = map[fleet.Tool][]string{
	fleet.Flux:         {"kustomize-controller", "helm-controller"},
	fleet.ArgoCD:       {"argocd-controller", "argocd-application-controller"},
	fleet.RancherFleet: {"fleetagent", "fleet-agent"},
	fleet.Helm:         {"helm"},
}

// Tool names the tool that applies an object of this kind, or returns "". Flux and Fleet install charts too, so Helm comes last.
func (m Meta) Tool(kind string) fleet.Tool {
	switch {
	case m.Labels["kustomize.toolkit.fluxcd.io/name"] != "" && !m.OptedOutOfFlux(), m.Labels["helm.toolkit.fluxcd.io/name"] != "":
		return fleet.Flux
	case m.inArgoCD(kind):
		return fleet.ArgoCD
	case m.inFleet():
		return fleet.RancherFleet
	// `helm template` output has the label too. Only a release adds the annotation.
	case m.Labels["app.kubernetes.io/managed-by"] == "Helm" && m.Annotations["meta.helm.sh/release-name"] != "":
		return fleet.Helm
	}
	return ""
}

// OptedOutOfFlux reports whether a Kustomization leaves the object alone once it exists. Flux takes a label or an annotation, in any letter case.
func (m Meta) OptedOutOfFlux() bool {
	has := func(key, value string) bool {
		key = "kustomize.toolkit.fluxcd.io/" + key
		return strings.EqualFold(m.Labels[key], value) || strings.EqualFold(m.Annotations[key], value)
	}
	return has("reconcile", "disabled") || has("ssa", "Ignore") || has("ssa", "IfNotPresent")
}

// trackingID has the form application:group/kind:namespace/name.
var trackingID = regexp.MustCompile(`^[^:]+:[^:/]*/([^:/]+):[^:/]*/(.+)$`)

func (m Meta) inArgoCD(kind string) bool {
	if id := m.Annotations["argocd.argoproj.io/tracking-id"]; id != "" {
		// An ID that names another object was copied from it, and Argo CD ignores it.
		if match := trackingID.FindStringSubmatch(id); match == nil || match[1] == kind && match[2] == m.Name {
			return true
		}
	}
	// Argo CD 2 tracks by a label that charts and people set too.
	return m.Labels["argocd.argoproj.io/instance"] != "" ||
		m.Labels["app.kubernetes.io/instance"] != "" && slices.ContainsFunc(m.Managers, Manager.isArgoCD)
}

func (m Manager) isArgoCD() bool { return slices.Contains(fieldManagers[fleet.ArgoCD], m.Name) }

// inFleet tells Fleet from Rancher's other controllers and from K3s, which set the same label but name a different owner.
func (m Meta) inFleet() bool {
	const prefix = "objectset.rio.cattle.io/"
	owner := m.Annotations[prefix+"owner-gvk"]
	return m.Labels[prefix+"hash"] != "" && m.Annotations[prefix+"id"] != "" && (owner == "" || strings.HasPrefix(owner, "fleet.cattle.io/"))
}

// trimManagedFields drops the managedFields that [Meta.Tool] does not read. They make up most of an object's size.
func trimManagedFields(object map[string]any) {
	meta, _ := object["metadata"].(map[string]any)
	entries, _ := meta["managedFields"].([]any)
	delete(meta, "managedFields")
	for _, entry := range entries {
		fields, _ := entry.(map[string]any)
		if name, _ := fields["manager"].(string); (Manager{name}).isArgoCD() {
			meta["managedFields"] = []any{map[string]any{"manager": name}}
		}
	}
}

// managedFieldsEntry is an entry of managedFields.
type managedFieldsEntry struct {
	Manager     string                     `json:"manager"`
	APIVersion  string                     `json:"apiVersion"`
	Subresource string                     `json:"subresource"`
	Time        time.Time                  `json:"time"`
	Fields      map[string]json.RawMessage `json:"fieldsV1"`
}

// writes returns the entries of managedFields that are not for a status or a scale, the newest first.
func (d Document) writes() (writes []managedFieldsEntry) {
	_ = json.Unmarshal([]byte(d.Get("metadata.managedFields")), &writes) // an object may have none
	slices.SortStableFunc(writes, func(a, b managedFieldsEntry) int { return b.Time.Compare(a.Time) })
	return slices.DeleteFunc(writes, func(w managedFieldsEntry) bool { return w.Subresource != "" })
}

// AppliedVersion returns the apiVersion of the manifest that the tool applies, or "" if the object does not tell.
func (d Document) AppliedVersion(tool fleet.Tool) string {
	writes := d.writes()
	for _, w := range writes {
		if slices.Contains(fieldManagers[tool], w.Manager) || strings.HasPrefix(strings.ToLower(w.Manager), strings.ToLower(string(tool))) {
			return w.APIVersion
		}
	}
	var applied metav1.TypeMeta
	if json.Unmarshal([]byte(d.Get("metadata.annotations"+Key("kubectl.kubernetes.io/last-applied-configuration"))), &applied) == nil {
		return applied.APIVersion
	}
	// Helm as a library writes under the name of its program, but always sets the release's annotation.
	for _, w := range writes {
		if strings.Contains(string(w.Fields["f:metadata"]), `"f:meta.helm.sh/release-name"`) {
			return w.APIVersion
		}
	}
	return ""
}

// SpecWritten returns when the spec was last written according to managedFields, or else when the object was created.
func (d Document) SpecWritten() time.Time {
	for _, w := range d.writes() {
		if w.Fields["f:spec"] != nil {
			return w.Time
		}
	}
	created, _ := time.Parse(time.RFC3339, d.Get("metadata.creationTimestamp")) // the server sets it
	return created
}
