apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - accounts.yaml
  - cache.yaml
  - network.yaml
  - runtime.yaml
  - serving-accounts.yaml
labels:
  - pairs:
      app.kubernetes.io/part-of: flexjudge
