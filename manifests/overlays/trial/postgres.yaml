apiVersion: v1
kind: Service
metadata:
  name: flexjudge-postgres
spec:
  selector: {app.kubernetes.io/name: flexjudge-postgres}
  ports:
    - port: 5432
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: flexjudge-postgres
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: flexjudge-postgres}
  template:
    metadata:
      labels: {app.kubernetes.io/name: flexjudge-postgres}
    spec:
      # The image's own user is root.
      securityContext: {runAsUser: 65532, runAsGroup: 65532, fsGroup: 65532}
      volumes:
        - {name: scratch, emptyDir: {}}
      containers:
        - name: postgres
          image: postgres:17
          env:
            - {name: POSTGRES_USER, value: mlflow}
            - {name: PGDATA, value: /var/lib/postgresql/data/files}
            - name: POSTGRES_PASSWORD
              valueFrom: {secretKeyRef: {name: flexjudge-postgres, key: password}}
          readinessProbe:
            tcpSocket: {port: 5432}
          resources:
            requests: {cpu: 50m, memory: 512Mi}
          volumeMounts:
            - {name: data, mountPath: /var/lib/postgresql/data}
            - {name: scratch, mountPath: /tmp, subPath: tmp}
            - {name: scratch, mountPath: /var/run/postgresql, subPath: run}
  serviceName: flexjudge-postgres
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
