apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - accounts.yaml
  - cache.yaml
  - network.yaml
  - runtime.yaml
  # These need KFP's Kubernetes-native store. Without it, remove them: `flexjudge submit` uploads what is missing.
  - pipelines/dpo.yaml
  - pipelines/promote.yaml
  - pipelines/retrain.yaml
  - pipelines/sweep.yaml
labels:
  - pairs:
      app.kubernetes.io/part-of: flexjudge
