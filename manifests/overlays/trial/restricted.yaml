# Pod Security "restricted", for each workload of this overlay.
- {op: add, path: /spec/template/spec/automountServiceAccountToken, value: false}
- {op: add, path: /spec/template/spec/securityContext/runAsNonRoot, value: true}
- {op: add, path: /spec/template/spec/securityContext/seccompProfile, value: {type: RuntimeDefault}}
- op: add
  path: /spec/template/spec/containers/0/securityContext
  value: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
# KFP's tasks have no Istio sidecar, so in a Kubeflow profile's namespace one here would answer them with 403.
- {op: add, path: /spec/template/metadata/labels/sidecar.istio.io~1inject, value: "false"}
