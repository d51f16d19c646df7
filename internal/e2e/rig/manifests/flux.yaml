# What has Flux apply one folder of a repository.
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{.Namespace}}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{.Name}}
  namespace: {{.Namespace}}
stringData: {username: "{{.User}}", password: "{{.Password}}"}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata:
  name: {{.Name}}
  namespace: {{.Namespace}}
spec:
  url: {{.URL}}
  ref: {branch: "{{.Branch}}"}
  secretRef: {name: "{{.Name}}"}
  interval: 2s
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: {{.Name}}
  namespace: {{.Namespace}}
spec:
  sourceRef: {kind: GitRepository, name: "{{.Name}}"}
  path: {{.Path}}
  prune: false
  interval: 1h
  retryInterval: 5s
