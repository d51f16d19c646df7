# CRDs that take any spec and status.
{{- range .}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{.Plural}}.{{.Group}}
  labels: {cluster.x-k8s.io/v1beta2: "{{.Version}}"}
spec:
  group: {{.Group}}
  names: {kind: "{{.Kind}}", plural: "{{.Plural}}"}
  scope: Namespaced
  versions:
    - name: {{.Version}}
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
{{- end}}
