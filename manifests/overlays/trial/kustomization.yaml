# Adds MLflow, PostgreSQL and an S3 store. Each is one pod with no backup, so this is for a trial alone.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kubeflow
resources:
  - ../../base
  - mlflow.yaml
  - network.yaml
  - postgres.yaml
  - s3.yaml
images:
  # Set newName and digest from images.json.
  - {name: flexjudge-infer, newName: registry.example/team/flexjudge-infer}
  - {name: flexjudge-ops, newName: registry.example/team/flexjudge-ops}
configMapGenerator:
  - name: flexjudge
    literals:
      - MLFLOW_TRACKING_URI=http://flexjudge-mlflow:5000
      - FLEXJUDGE_STORE=s3://flexjudge/store
      - AWS_ENDPOINT_URL=http://flexjudge-s3:8333
      - AWS_DEFAULT_REGION=us-east-1
    options:
      disableNameSuffixHash: true
patches:
  - path: restricted.yaml
    target: {kind: StatefulSet|Deployment}
