# Hub downloads, and the saved states that a retried training task resumes from. User 65532 must be able to write to it.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: flexjudge-cache
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 600Gi
