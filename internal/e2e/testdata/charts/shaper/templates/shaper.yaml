apiVersion: flowcontrol.apiserver.k8s.io/{{ .Values.api }}
kind: FlowSchema
metadata:
  name: {{ .Release.Name }}
spec:
  priorityLevelConfiguration: {name: workload-low}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
stringData:
  password: {{ .Values.password }}
