# OpenShift gives each pod a user and a volume group from its namespace's range, and refuses one that names others.
# List this after the other components.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - target: {kind: Deployment|StatefulSet}
    patch: '[{"op": "remove", "path": "/spec/template/spec/securityContext/fsGroup"}]'
  - target: {kind: StatefulSet}
    patch: |-
      - {op: remove, path: /spec/template/spec/securityContext/runAsUser}
      - {op: remove, path: /spec/template/spec/securityContext/runAsGroup}
  - target: {kind: WorkflowTemplate}
    patch: |-
      - {op: remove, path: /spec/securityContext/runAsUser}
      - {op: remove, path: /spec/securityContext/runAsGroup}
