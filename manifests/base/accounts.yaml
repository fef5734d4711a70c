apiVersion: v1
kind: ServiceAccount
metadata:
  name: flexjudge-trainer
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: flexjudge-promoter
---
# KServe's storage initializer reads the checkpoint with this account's secret. It needs no API access.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: flexjudge-server
automountServiceAccountToken: false
secrets:
  - name: flexjudge-server
---
# What Argo's executor and KFP's driver and launcher need to run a task.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: flexjudge-task
rules:
  - apiGroups: [argoproj.io]
    resources: [workflowtaskresults]
    verbs: [create, patch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  - apiGroups: [""]
    resources: [configmaps]
    resourceNames: [kfp-launcher]
    verbs: [get]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [mlpipeline-minio-artifact]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: flexjudge-task
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: flexjudge-task}
subjects:
  - {kind: ServiceAccount, name: flexjudge-trainer}
  - {kind: ServiceAccount, name: flexjudge-promoter}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: flexjudge-serving
rules:
  - apiGroups: [serving.kserve.io]
    resources: [inferenceservices]
    # Add the serving.name of your own profile.
    resourceNames: [flexjudge, flex-vl-7b, flex-omni-7b, flex-mol-llama]
    verbs: [get, create, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: flexjudge-serving
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: flexjudge-serving}
subjects:
  - {kind: ServiceAccount, name: flexjudge-promoter}
