# Tasks only make calls. Nothing may call them.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: flexjudge-tasks
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: flexjudge-task
  policyTypes: [Ingress]
