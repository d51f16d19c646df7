apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  # Reviews are sent as creates, but store nothing.
  - level: None
    resources:
      - group: authorization.k8s.io
      - group: authentication.k8s.io
  - level: Metadata
    verbs: [create, update, patch, delete, deletecollection]
  - level: Metadata
    userGroups: ["system:serviceaccounts"]
