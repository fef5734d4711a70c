# For an MLflow server and a bucket that you already run. Replace each example value.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: kubeflow
resources:
  - ../../base
images:
  # Set newName and digest from images.json.
  - {name: flexjudge-infer, newName: registry.example/team/flexjudge-infer}
configMapGenerator:
  - name: flexjudge
    literals:
      - MLFLOW_TRACKING_URI=https://mlflow.example
      - FLEXJUDGE_STORE=s3://example-bucket/flexjudge
      - AWS_DEFAULT_REGION=us-east-1
    options:
      disableNameSuffixHash: true
