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
    # The overlay's KFP_STORE_SECRET replaces this.
    resourceNames: [mlpipeline-minio-artifact]
    verbs: [get]
  # A run's last task looks whether the run was cancelled.
  - apiGroups: [argoproj.io]
    resources: [workflows]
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
