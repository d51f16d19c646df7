# Apply ../rbac.yaml first: it has the namespace, and the ServiceAccount with its rights.
apiVersion: v1
kind: ConfigMap
metadata:
  name: slipway
  namespace: slipway
data:
  slipway.yaml: |
    maxRunningUpgrades: 50
---
apiVersion: v1
kind: Service
metadata:
  name: slipway
  namespace: slipway
spec:
  selector:
    app.kubernetes.io/name: slipway
  ports:
    - {name: http, port: 80, targetPort: http}
---
# One server owns a data directory, and a StatefulSet never runs two at once.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: slipway
  namespace: slipway
spec:
  replicas: 1
  serviceName: slipway
  selector:
    matchLabels:
      app.kubernetes.io/name: slipway
  template:
    metadata:
      labels:
        app.kubernetes.io/name: slipway
    spec:
      serviceAccountName: slipway
      automountServiceAccountToken: true
      # The Service's own variables would all begin with SLIPWAY_, as those of the flags do.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: slipway
          image: slipway:latest # replace this with the image that you built
          args: [serve, --listen=:8080, --metrics-listen=:9090, --log-format=json, --config=/etc/slipway/slipway.yaml]
          env:
            - {name: SLIPWAY_DATA_DIR, value: /var/lib/slipway/data}
            # The pod's identity, and never the Node's.
            - {name: AWS_EC2_METADATA_DISABLED, value: "true"}
          ports:
            - {name: http, containerPort: 8080}
            - {name: metrics, containerPort: 9090}
          startupProbe: # a migration comes before the first answer
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/slipway}
            - {name: config, mountPath: /etc/slipway, readOnly: true} # with a subPath, edits would never arrive
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: config, configMap: {name: slipway}}
        - {name: tmp, emptyDir: {}}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 5Gi}
