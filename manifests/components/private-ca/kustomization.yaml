# A private certificate authority. First create the ConfigMap flexjudge-ca in both namespaces, as docs/cluster.md shows.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - settings.yaml
patches:
  # For a server that records to the store.
  - target: {kind: ServingRuntime}
    patch: |-
      - op: add
        path: /spec/containers/0/env/-
        value: {name: SSL_CERT_FILE, value: /keys/ca/ca-bundle.crt}
      - op: add
        path: /spec/containers/0/env/-
        value: {name: AWS_CA_BUNDLE, value: /keys/ca/ca-bundle.crt}
      - op: add
        path: /spec/containers/0/volumeMounts/-
        value: {name: ca, mountPath: /keys/ca, readOnly: true}
      - op: add
        path: /spec/volumes/-
        value: {name: ca, configMap: {name: flexjudge-ca}}
