# Only KFP's Kubernetes-native store has these kinds. Elsewhere `flexjudge submit` uploads what is missing.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - check.yaml
  - dpo.yaml
  - promote.yaml
  - retrain.yaml
  - sweep.yaml
