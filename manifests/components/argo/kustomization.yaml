# Retraining on Argo Workflows alone. Set the repository and the profile in template.yaml, and the time in schedule.yaml.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - schedule.yaml
  - template.yaml
configurations:
  - images.yaml
