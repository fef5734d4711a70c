# Adds MLflow, PostgreSQL and an S3 store. Each is one pod with no backup, so this is for a trial alone.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# Where tasks run. With a standalone KFP, that is KFP's own namespace.
namespace: kubeflow
resources:
  - ../../base
  - mlflow.yaml
  - network.yaml
  - postgres.yaml
  - s3.yaml
# components:
#   - ../../components/pipelines  # for a KFP that keeps its pipelines as Kubernetes objects
#   - ../../components/argo       # for Argo Workflows without KFP
#   - ../../components/monitor    # for a daily look at recorded traffic
#   - ../../components/signing    # for signed releases
#   - ../../components/private-ca # for hosts whose certificates come from your own authority
#   - ../../components/openshift  # for OpenShift, after the others
images:
  # Set each newName and digest from images.json.
  - {name: flexjudge-ops, newName: registry.example/team/flexjudge-ops}
  - {name: flexjudge-train, newName: registry.example/team/flexjudge-train}
  - {name: flexjudge-infer, newName: registry.example/team/flexjudge-infer}
configMapGenerator:
  - name: flexjudge
    literals:
      - MLFLOW_TRACKING_URI=http://flexjudge-mlflow:5000
      - FLEXJUDGE_STORE=s3://flexjudge/store
      - AWS_ENDPOINT_URL=http://flexjudge-s3:8333
      - AWS_DEFAULT_REGION=us-east-1
      # The secret with the keys to KFP's own store, which its launcher reads in each task.
      - KFP_STORE_SECRET=mlpipeline-minio-artifact
    options:
      disableNameSuffixHash: true
patches:
  - path: restricted.yaml
    target: {kind: StatefulSet|Deployment, name: flexjudge-(mlflow|postgres|s3)}
replacements:
  - source: {kind: ConfigMap, name: flexjudge, fieldPath: data.KFP_STORE_SECRET}
    targets:
      - select: {kind: Role, name: flexjudge-task}
        fieldPaths: [rules.3.resourceNames.0]
  - source: {kind: ServiceAccount, name: flexjudge-promoter, fieldPath: metadata.namespace}
    targets:
      - select: {kind: RoleBinding, name: flexjudge-serving}
        fieldPaths: [subjects.0.namespace]
        options: {create: true}
transformers:
  # Where releases are served. KServe fetches no weights for pods in Kubeflow's own namespace.
  - |-
    apiVersion: builtin
    kind: PatchTransformer
    metadata: {name: serving-namespace}
    target: {labelSelector: app.kubernetes.io/component=serving}
    patch: '[{"op": "replace", "path": "/metadata/namespace", "value": "flexjudge-serving"}]'
