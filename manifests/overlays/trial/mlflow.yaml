apiVersion: v1
kind: Service
metadata:
  name: flexjudge-mlflow
spec:
  selector: {app.kubernetes.io/name: flexjudge-mlflow}
  ports:
    - port: 5000
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: flexjudge-mlflow
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: flexjudge-mlflow}
  template:
    metadata:
      labels: {app.kubernetes.io/name: flexjudge-mlflow}
    spec:
      securityContext: {fsGroup: 65532}
      volumes:
        - {name: scratch, emptyDir: {}}
      containers:
        - name: mlflow
          image: flexjudge-ops
          command:
            - mlflow
            - server
            - --host=0.0.0.0
            - --workers=1
            - --backend-store-uri=postgresql+psycopg2://mlflow@flexjudge-postgres/mlflow
            # Clients write to the bucket themselves. Large files time out through the server.
            - --default-artifact-root=s3://flexjudge/mlflow
            - --no-serve-artifacts
            - --allowed-hosts=flexjudge-mlflow:5000,localhost:*,127.0.0.1:*
          envFrom:
            - configMapRef: {name: flexjudge}
          env:
            - {name: MLFLOW_DISABLE_TELEMETRY, value: "true"}
            - {name: MLFLOW_MODEL_CATALOG_URI, value: ""}
            - {name: MLFLOW_SERVER_ENABLE_JOB_EXECUTION, value: "false"}
            - name: PGPASSWORD
              valueFrom: {secretKeyRef: {name: flexjudge-postgres, key: password}}
            - name: AWS_ACCESS_KEY_ID
              valueFrom: {secretKeyRef: {name: flexjudge, key: AWS_ACCESS_KEY_ID}}
            - name: AWS_SECRET_ACCESS_KEY
              valueFrom: {secretKeyRef: {name: flexjudge, key: AWS_SECRET_ACCESS_KEY}}
          readinessProbe:
            httpGet: {path: /health, port: 5000}
          resources:
            requests: {cpu: 100m, memory: 1Gi}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
