# Signed releases. First create the secret and the ConfigMaps of keys, as docs/cluster.md shows: without them nothing
# is promoted or served.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - settings.yaml
patches:
  - target: {kind: ServingRuntime}
    patch: |-
      - op: add
        path: /spec/containers/0/env/-
        value: {name: FLEXJUDGE_TRUSTED_KEYS, value: /keys/trusted}
      - op: add
        path: /spec/containers/0/volumeMounts/-
        value: {name: trusted-keys, mountPath: /keys/trusted, readOnly: true}
      - op: add
        path: /spec/volumes/-
        value: {name: trusted-keys, configMap: {name: flexjudge-trusted-keys}}
