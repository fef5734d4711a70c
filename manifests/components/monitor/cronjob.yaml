apiVersion: v1
kind: ConfigMap
metadata:
  name: flexjudge-monitor
data:
  REPOSITORY: https://git.example/team/judge.git
  REVISION: main
  FLEXJUDGE_PROFILE: flex-vl-7b
  # The workspace's file of labels on traffic, once there is one.
  LABELS: ""
  # That of a standalone KFP in this namespace.
  KF_PIPELINES_ENDPOINT: http://ml-pipeline:8888
  # Where it remembers the data that it last retrained on.
  SUBMITTED: /cache/monitor-submitted
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: flexjudge-monitor
spec:
  # It is off until you have set the repository and the profile.
  suspend: true
  schedule: "0 6 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # An alarm fails the job, and a second try would find the same.
      backoffLimit: 0
      activeDeadlineSeconds: 3600
      template:
        metadata:
          # Istio's sidecar would keep the job from ending.
          labels: {app.kubernetes.io/name: flexjudge-task, app.kubernetes.io/component: monitor, sidecar.istio.io/inject: "false"}
        spec:
          restartPolicy: Never
          serviceAccountName: flexjudge-trainer
          automountServiceAccountToken: false
          securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
          volumes:
            - {name: work, emptyDir: {}}
            - {name: cache, persistentVolumeClaim: {claimName: flexjudge-cache}}
            - {name: trusted-keys, configMap: {name: flexjudge-trusted-keys, optional: true}}
            - {name: secret, secret: {secretName: flexjudge, optional: true}}
            - {name: ca, configMap: {name: flexjudge-ca, optional: true}}
          initContainers:
            - <<: &container
                image: flexjudge-ops
                workingDir: /work/judge
                envFrom:
                  - configMapRef: {name: flexjudge}
                  - configMapRef: {name: flexjudge-monitor}
                  - configMapRef: {name: flexjudge-signing, optional: true}
                  - configMapRef: {name: flexjudge-tls, optional: true}
                  - secretRef: {name: flexjudge, optional: true}
                env: [{name: OMP_NUM_THREADS, value: "1"}]
                resources:
                  requests: {cpu: 250m, memory: 1Gi}
                securityContext:
                  allowPrivilegeEscalation: false
                  capabilities: {drop: [ALL]}
                volumeMounts:
                  - {name: work, mountPath: /work}
                  - {name: cache, mountPath: /cache}
                  - {name: trusted-keys, mountPath: /keys/trusted, readOnly: true}
                  - {name: secret, mountPath: /keys/secret, readOnly: true}
                  - {name: ca, mountPath: /keys/ca, readOnly: true}
              name: checkout
              workingDir: /work
              command: [sh, -ec, 'flexjudge checkout --data-rev "$REVISION" -- "$REPOSITORY" judge']
          containers:
            - <<: *container
              name: monitor
              command: [sh, -ec, 'flexjudge monitor ${LABELS:+--labels "$LABELS"}']
            # New data starts a retraining. An alarm does not, since the same data would give the same judge.
            - <<: *container
              name: retrain
              command:
                - sh
                - -ec
                - |
                  data=$(git ls-files --stage -- 'data/train*' 'data/suites*')
                  if test -f "$SUBMITTED" && test "$data" = "$(cat "$SUBMITTED")"; then
                    echo "No new data."
                    exit
                  fi
                  flexjudge submit --images images.json
                  printf '%s\n' "$data" > "$SUBMITTED"
