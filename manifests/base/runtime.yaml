# `flexjudge serve` verifies the checkpoint against the digest that the InferenceService passes, and serves verdicts,
# on the version's own engine. --behind-gateway lets any pod call it with no token. Only `serving.public` opens it further.
# Then the ingress or mesh must check callers, or set FLEXJUDGE_SERVE_TOKEN from a secret: see docs/serving.md.
apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata:
  name: flexjudge-vllm
  labels: {app.kubernetes.io/component: serving}
spec:
  annotations:
    prometheus.kserve.io/port: "8080"
    prometheus.kserve.io/path: /metrics
  supportedModelFormats:
    - name: flexjudge
  containers:
    - name: kserve-container
      image: flexjudge-infer
      command: [flexjudge, serve, /mnt/models, --host=0.0.0.0, --port=8080, --behind-gateway]
      # The components add to this.
      env: []
      # A failed promotion quotes this.
      terminationMessagePolicy: FallbackToLogsOnError
      ports:
        - containerPort: 8080
      readinessProbe:
        httpGet: {path: /health, port: 8080}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
        readOnlyRootFilesystem: true
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      volumeMounts:
        - {name: scratch, mountPath: /tmp}
        - {name: cache, mountPath: /cache}
        - {name: shared-memory, mountPath: /dev/shm}
  volumes:
    - {name: scratch, emptyDir: {}}
    - {name: cache, emptyDir: {}}
    - {name: shared-memory, emptyDir: {medium: Memory, sizeLimit: 8Gi}}
