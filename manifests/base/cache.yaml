# Hub downloads, copies of checkpoints, and the saved states that a retried training task resumes from.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: flexjudge-cache
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 600Gi
---
# KFP gives its pods no fsGroup, so a new volume would belong to root. This pod has Kubernetes hand it to the images'
# group, and is ready only while it can write there. It is also the place to look at the volume, fill it or clean it.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: flexjudge-cache
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: flexjudge-task, app.kubernetes.io/component: cache}
  template:
    metadata:
      labels: {app.kubernetes.io/name: flexjudge-task, app.kubernetes.io/component: cache, sidecar.istio.io/inject: "false"}
    spec:
      automountServiceAccountToken: false
      serviceAccountName: flexjudge-trainer
      terminationGracePeriodSeconds: 0
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: cache
          image: flexjudge-ops
          command: [sleep, infinity]
          envFrom:
            - configMapRef: {name: flexjudge}
            - configMapRef: {name: flexjudge-tls, optional: true}
            - secretRef: {name: flexjudge, optional: true}
          readinessProbe:
            exec: {command: [test, -w, /cache]}
            periodSeconds: 60
            timeoutSeconds: 30
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: cache, mountPath: /cache}
            - {name: secret, mountPath: /keys/secret, readOnly: true}
            - {name: ca, mountPath: /keys/ca, readOnly: true}
      volumes:
        - name: cache
          persistentVolumeClaim: {claimName: flexjudge-cache}
        - {name: secret, secret: {secretName: flexjudge, optional: true}}
        - {name: ca, configMap: {name: flexjudge-ca, optional: true}}
