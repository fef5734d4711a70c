# MLflow has no login here, so only tasks may reach it. `kubectl port-forward` is not affected.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: flexjudge-mlflow
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: flexjudge-mlflow}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: flexjudge-task}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: flexjudge-postgres
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: flexjudge-postgres}
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: flexjudge-mlflow}
---
# Only the S3 port asks for keys. The store's other ports do not.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: flexjudge-s3
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: flexjudge-s3}
  ingress:
    - from:
        # The serving namespace fetches checkpoints here too.
        - namespaceSelector: {}
      ports:
        - port: 8333
