# What every control plane needs, in flow style, so that it fits at any depth.

# Without this, the controller would dial each machine to read its certificate.
{{define "machineMetadata" -}}
{annotations: {machine.cluster.x-k8s.io/certificates-expiry: "2099-01-01T00:00:00Z"}}
{{- end}}

# The controller manages no members of an external etcd, and never dials it.
{{define "kubeadmConfigSpec" -}}
{clusterConfiguration: {
          {{- with .APIServerArgs}}apiServer: {extraArgs: [{{range $name, $value := .}}{name: "{{$name}}", value: "{{$value}}"}, {{end}}]}, {{end -}}
          etcd: {external: {
          endpoints: [{{range .EtcdEndpoints}}"{{.}}", {{end}}],
          caFile: /etc/kubernetes/pki/etcd/ca.crt,
          certFile: /etc/kubernetes/pki/apiserver-etcd-client.crt,
          keyFile: /etc/kubernetes/pki/apiserver-etcd-client.key } } } }
{{- end}}
