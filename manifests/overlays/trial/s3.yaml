apiVersion: v1
kind: Service
metadata:
  name: flexjudge-s3
spec:
  selector: {app.kubernetes.io/name: flexjudge-s3}
  ports:
    - port: 8333
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: flexjudge-s3
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: flexjudge-s3}
  template:
    metadata:
      labels: {app.kubernetes.io/name: flexjudge-s3}
    spec:
      # The image's own user is root.
      securityContext: {runAsUser: 65532, runAsGroup: 65532, fsGroup: 65532}
      volumes:
        - {name: scratch, emptyDir: {}}
      containers:
        - name: s3
          image: chrislusf/seaweedfs:4.18
          command: [weed, -logdir=/tmp, server, -dir=/data, -master.telemetry=false, -s3, -s3.port=8333]
          # It makes as many volumes as the free disk holds, and seven go to its own log before a bucket gets any.
          # At their usual 30 GB, a small disk would take no write.
          args: [-volume.max=0, -master.volumeSizeLimitMB=256]
          # It takes these keys as its one identity.
          env:
            - name: AWS_ACCESS_KEY_ID
              valueFrom: {secretKeyRef: {name: flexjudge, key: AWS_ACCESS_KEY_ID}}
            - name: AWS_SECRET_ACCESS_KEY
              valueFrom: {secretKeyRef: {name: flexjudge, key: AWS_SECRET_ACCESS_KEY}}
          lifecycle:
            postStart:
              exec:
                command:
                  - sh
                  - -c
                  - |
                    until echo s3.bucket.list | weed -logdir=/tmp shell | grep -q flexjudge; do
                      echo s3.bucket.create -name flexjudge | weed -logdir=/tmp shell || sleep 1
                    done
          readinessProbe:
            tcpSocket: {port: 8333}
          resources:
            requests: {cpu: 100m, memory: 1Gi}
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: scratch, mountPath: /tmp}
  serviceName: flexjudge-s3
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 500Gi}
