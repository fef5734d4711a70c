# The overlays move each object with the label `component: serving` to the serving namespace.
# KServe's storage initializer reads the checkpoint with this account's secret. It needs no API access.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: flexjudge-server
  labels: {app.kubernetes.io/component: serving}
automountServiceAccountToken: false
secrets:
  - name: flexjudge-server
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: flexjudge-serving
  labels: {app.kubernetes.io/component: serving}
rules:
  - apiGroups: [serving.kserve.io]
    resources: [inferenceservices]
    # Add the serving.name of your own profile. `make test-cluster` uses the last.
    resourceNames: [flexjudge, flex-vl-7b, flex-omni-7b, flex-mol-llama, flexjudge-test]
    verbs: [get, create, patch, delete]
  # To tell why a new revision does not start.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: flexjudge-serving
  labels: {app.kubernetes.io/component: serving}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: flexjudge-serving}
subjects:
  - {kind: ServiceAccount, name: flexjudge-promoter}
