# Watches the champion's recorded traffic, and retrains when new data lands. Set the variables in cronjob.yaml.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - cronjob.yaml
