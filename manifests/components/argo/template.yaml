# The stages of dvc.yaml, each in a pod, in a checkout on the cache volume.
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata:
  name: flexjudge-retrain
spec:
  entrypoint: retrain
  onExit: remove-checkout
  serviceAccountName: flexjudge-trainer
  arguments:
    parameters:
      - {name: repository, value: "https://git.example/team/judge.git"}
      - {name: revision, value: main}
      - {name: profile, value: flex-vl-7b}
      - {name: ops-image, value: flexjudge-ops}
      - {name: train-image, value: flexjudge-train}
      - {name: infer-image, value: flexjudge-infer}
      # For the stages that run a model.
      - {name: accelerator, value: nvidia.com/gpu}
      - {name: teacher-gpus, value: "2"}
      - {name: teacher-cpu, value: "4"}
      - {name: teacher-memory, value: 64Gi}
      - {name: train-gpus, value: "4"}
      - {name: train-cpu, value: "4"}
      - {name: train-memory, value: 240Gi}
      # For each of training's processes: its CPUs divided by its GPUs.
      - {name: train-threads, value: "1"}
      - {name: judge-gpus, value: "1"}
      - {name: judge-cpu, value: "4"}
      - {name: judge-memory, value: 64Gi}
  podMetadata:
    labels: {app.kubernetes.io/name: flexjudge-task, sidecar.istio.io/inject: "false"}
  # Argo's own containers would run as root. The openshift component leaves the ids to the cluster.
  securityContext: {runAsNonRoot: true, runAsUser: 65532, runAsGroup: 65532, seccompProfile: {type: RuntimeDefault}}
  volumes:
    - {name: cache, persistentVolumeClaim: {claimName: flexjudge-cache}}
    - {name: shared-memory, emptyDir: {medium: Memory, sizeLimit: 16Gi}}
    # No step promotes, so none has the private key.
    - {name: trusted-keys, configMap: {name: flexjudge-trusted-keys, optional: true}}
    - {name: secret, secret: {secretName: flexjudge, optional: true}}
    - {name: ca, configMap: {name: flexjudge-ca, optional: true}}
  templates:
    - name: retrain
      steps:
        - - {name: checkout, template: checkout}
        - - {name: distill, template: distill}
        - - {name: curate, template: curate}
        - - {name: train, template: train}
        - - {name: evaluate, template: evaluate}
        - - {name: gate, template: gate}
        # A blocked candidate is registered too. This step then fails with the gate's code: 3 or 4.
        - - {name: register, template: register}

    - name: checkout
      # Only a pod that was lost or ended from outside. A retry resumes from the cached replies or the saved state.
      retryStrategy: &retries
        limit: "2"
        retryPolicy: Always
        expression: >-
          lastRetry.status == 'Error' || lastRetry.exitCode in ['137', '143']
          || lastRetry.message matches '(?i)evict|preempt|shutdown|shutting down|node was low|pod deleted'
      container:
        <<: &light
          image: "{{workflow.parameters.ops-image}}"
          workingDir: /cache/checkouts/{{workflow.uid}}
          envFrom:
            - configMapRef: {name: flexjudge}
            - configMapRef: {name: flexjudge-signing, optional: true}
            - configMapRef: {name: flexjudge-tls, optional: true}
            - secretRef: {name: flexjudge, optional: true}
          env:
            - {name: FLEXJUDGE_IMAGE, value: "{{workflow.parameters.ops-image}}"}
            # Libraries would otherwise start a thread for each of the node's cores.
            - &threads {name: OMP_NUM_THREADS, valueFrom: {resourceFieldRef: {resource: requests.cpu}}}
          resources:
            requests: {cpu: 500m, memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: cache, mountPath: /cache}
            - {name: shared-memory, mountPath: /dev/shm}
            - {name: trusted-keys, mountPath: /keys/trusted, readOnly: true}
            - {name: secret, mountPath: /keys/secret, readOnly: true}
            - {name: ca, mountPath: /keys/ca, readOnly: true}
        workingDir: /tmp
        command: [flexjudge, checkout, --data-rev, "{{workflow.parameters.revision}}", --]
        args: ["{{workflow.parameters.repository}}", "/cache/checkouts/{{workflow.uid}}"]

    - name: distill
      retryStrategy: *retries
      inputs:
        parameters:
          - {name: gpus, value: "{{workflow.parameters.teacher-gpus}}"}
          - {name: cpu, value: "{{workflow.parameters.teacher-cpu}}"}
          - {name: memory, value: "{{workflow.parameters.teacher-memory}}"}
      tolerations: &tolerations
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      # A quantity cannot be a parameter anywhere else.
      podSpecPatch: &model-resources |
        containers:
          - name: main
            resources:
              requests: {cpu: "{{inputs.parameters.cpu}}", memory: "{{inputs.parameters.memory}}"}
              limits: {"{{workflow.parameters.accelerator}}": "{{inputs.parameters.gpus}}", memory: "{{inputs.parameters.memory}}"}
      container:
        <<: *light
        image: "{{workflow.parameters.infer-image}}"
        env: [{name: FLEXJUDGE_IMAGE, value: "{{workflow.parameters.infer-image}}"}, *threads]
        command: [flexjudge, distill, --profile, "{{workflow.parameters.profile}}"]

    - name: curate
      retryStrategy: *retries
      container:
        <<: *light
        command: [flexjudge, curate, --profile, "{{workflow.parameters.profile}}"]

    - name: train
      retryStrategy: *retries
      inputs:
        parameters:
          - {name: gpus, value: "{{workflow.parameters.train-gpus}}"}
          - {name: cpu, value: "{{workflow.parameters.train-cpu}}"}
          - {name: memory, value: "{{workflow.parameters.train-memory}}"}
      tolerations: *tolerations
      podSpecPatch: *model-resources
      container:
        <<: *light
        image: "{{workflow.parameters.train-image}}"
        env:
          - {name: FLEXJUDGE_IMAGE, value: "{{workflow.parameters.train-image}}"}
          - {name: OMP_NUM_THREADS, value: "{{workflow.parameters.train-threads}}"}
        command: [flexjudge, train, --profile, "{{workflow.parameters.profile}}"]

    - name: evaluate
      retryStrategy: *retries
      inputs:
        parameters:
          - {name: gpus, value: "{{workflow.parameters.judge-gpus}}"}
          - {name: cpu, value: "{{workflow.parameters.judge-cpu}}"}
          - {name: memory, value: "{{workflow.parameters.judge-memory}}"}
      tolerations: *tolerations
      podSpecPatch: *model-resources
      container:
        <<: *light
        image: "{{workflow.parameters.infer-image}}"
        env: [{name: FLEXJUDGE_IMAGE, value: "{{workflow.parameters.infer-image}}"}, *threads]
        command: [flexjudge, evaluate, --for-gate, --profile, "{{workflow.parameters.profile}}"]

    - name: gate
      retryStrategy: *retries
      container:
        <<: *light
        command: [flexjudge, gate, --evidence, build/evaluate, --out, build/gate, --exit-zero]

    - name: register
      retryStrategy: *retries
      container:
        <<: *light
        command: [flexjudge, register, --profile, "{{workflow.parameters.profile}}", --out, build/version.json]

    - name: remove-checkout
      container:
        <<: *light
        workingDir: /tmp
        # A checkout with weights that were never registered stays, since it has their only copy.
        command:
          - sh
          - -c
          - if test -f "$0/build/version.json" || ! test -d "$0/build/train/checkpoint"; then rm -rf "$0"; fi
          - /cache/checkouts/{{workflow.uid}}
