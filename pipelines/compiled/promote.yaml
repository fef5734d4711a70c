# PIPELINE DEFINITION
# Name: flexjudge-promote
# Description: Promote a version, under the one service account that may change serving.
# Inputs:
#    accelerator: str [Default: 'nvidia.com/gpu']
#    cache_volume: str [Default: 'flexjudge-cache']
#    infer_image: str [Default: 'flexjudge-infer']
#    judge_cpu: str [Default: '4']
#    judge_gpus: str [Default: '0']
#    judge_memory: str [Default: '16Gi']
#    node_selector: dict [Default: {}]
#    ops_image: str [Default: 'flexjudge-ops']
#    plan: str
#    request: str
#    secret: str [Default: 'flexjudge']
#    teacher_cpu: str [Default: '4']
#    teacher_gpus: str [Default: '0']
#    teacher_memory: str [Default: '16Gi']
#    tolerations: list [Default: []]
#    train_cpu: str [Default: '4']
#    train_gpus: str [Default: '0']
#    train_image: str [Default: 'flexjudge-train']
#    train_memory: str [Default: '16Gi']
components:
  comp-promote-version:
    executorLabel: exec-promote-version
    inputDefinitions:
      parameters:
        plan:
          parameterType: STRING
        request:
          parameterType: STRING
deploymentSpec:
  executors:
    exec-promote-version:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - promote_version
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef promote_version(plan: str, request: str) -> None:\n    \"\"\"\
          Verify a version again, and make it the champion.\"\"\"\n    from flexjudge\
          \ import progress\n    from flexjudge.params.stages import ReleaseStage\n\
          \    from flexjudge.pipeline import outcome\n    from flexjudge.pipeline.task\
          \ import task\n    from flexjudge.release.promotion import Promotion, Releaser\n\
          \n    with task(\"promote\", plan) as this:\n        result = Releaser(this.workspace,\
          \ this.params(ReleaseStage)).promote(Promotion.model_validate_json(request))\n\
          \        outcome.record(this.workspace, \"promote\", outcome.Reached(version=result.champion,\
          \ awaits=result.awaits))\n        this.report(result)\n        progress.note(\"\
          it waits for approval\" if result.awaits else f\"v{result.champion} is the\
          \ champion\")\n\n"
        env:
        - name: OMP_NUM_THREADS
          value: '1'
        image: '{{$.inputs.parameters[''pipelinechannel--ops_image'']}}'
        resources:
          cpuRequest: 0.5
          memoryLimit: 8.589934592
          memoryRequest: 2.147483648
          resourceCpuRequest: 500m
          resourceMemoryLimit: 8Gi
          resourceMemoryRequest: 2Gi
pipelineInfo:
  description: Promote a version, under the one service account that may change serving.
  name: flexjudge-promote
root:
  dag:
    tasks:
      promote-version:
        cachingOptions: {}
        componentRef:
          name: comp-promote-version
        inputs:
          parameters:
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--ops_image'']}}'
            pipelinechannel--ops_image:
              componentInputParameter: ops_image
            plan:
              componentInputParameter: plan
            request:
              componentInputParameter: request
        taskInfo:
          name: promote-version
  inputDefinitions:
    parameters:
      accelerator:
        defaultValue: nvidia.com/gpu
        isOptional: true
        parameterType: STRING
      cache_volume:
        defaultValue: flexjudge-cache
        isOptional: true
        parameterType: STRING
      infer_image:
        defaultValue: flexjudge-infer
        isOptional: true
        parameterType: STRING
      judge_cpu:
        defaultValue: '4'
        isOptional: true
        parameterType: STRING
      judge_gpus:
        defaultValue: '0'
        isOptional: true
        parameterType: STRING
      judge_memory:
        defaultValue: 16Gi
        isOptional: true
        parameterType: STRING
      node_selector:
        defaultValue: {}
        isOptional: true
        parameterType: STRUCT
      ops_image:
        defaultValue: flexjudge-ops
        isOptional: true
        parameterType: STRING
      plan:
        parameterType: STRING
      request:
        parameterType: STRING
      secret:
        defaultValue: flexjudge
        isOptional: true
        parameterType: STRING
      teacher_cpu:
        defaultValue: '4'
        isOptional: true
        parameterType: STRING
      teacher_gpus:
        defaultValue: '0'
        isOptional: true
        parameterType: STRING
      teacher_memory:
        defaultValue: 16Gi
        isOptional: true
        parameterType: STRING
      tolerations:
        defaultValue: []
        isOptional: true
        parameterType: LIST
      train_cpu:
        defaultValue: '4'
        isOptional: true
        parameterType: STRING
      train_gpus:
        defaultValue: '0'
        isOptional: true
        parameterType: STRING
      train_image:
        defaultValue: flexjudge-train
        isOptional: true
        parameterType: STRING
      train_memory:
        defaultValue: 16Gi
        isOptional: true
        parameterType: STRING
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
---
platforms:
  kubernetes:
    deploymentSpec:
      executors:
        exec-promote-version:
          configMapAsEnv:
          - configMapName: flexjudge-signing
            configMapNameParameter:
              runtimeValue:
                constant: flexjudge-signing
            keyToEnv:
            - configMapKey: SIGNING_KEY_FILE
              envVar: FLEXJUDGE_SIGNING_KEY
            optional: true
          - configMapName: flexjudge
            configMapNameParameter:
              runtimeValue:
                constant: flexjudge
            keyToEnv:
            - configMapKey: MLFLOW_TRACKING_URI
              envVar: FLEXJUDGE_POD_MLFLOW_TRACKING_URI
            - configMapKey: FLEXJUDGE_STORE
              envVar: FLEXJUDGE_STORE
            - configMapKey: AWS_ENDPOINT_URL
              envVar: FLEXJUDGE_POD_AWS_ENDPOINT_URL
            - configMapKey: AWS_DEFAULT_REGION
              envVar: FLEXJUDGE_POD_AWS_DEFAULT_REGION
            - configMapKey: HF_ENDPOINT
              envVar: HF_ENDPOINT
            - configMapKey: HF_HUB_OFFLINE
              envVar: HF_HUB_OFFLINE
            - configMapKey: HTTP_PROXY
              envVar: FLEXJUDGE_POD_HTTP_PROXY
            - configMapKey: HTTPS_PROXY
              envVar: FLEXJUDGE_POD_HTTPS_PROXY
            - configMapKey: NO_PROXY
              envVar: FLEXJUDGE_POD_NO_PROXY
            optional: true
          - configMapName: flexjudge-signing
            configMapNameParameter:
              runtimeValue:
                constant: flexjudge-signing
            keyToEnv:
            - configMapKey: FLEXJUDGE_TRUSTED_KEYS
              envVar: FLEXJUDGE_TRUSTED_KEYS
            optional: true
          - configMapName: flexjudge-tls
            configMapNameParameter:
              runtimeValue:
                constant: flexjudge-tls
            keyToEnv:
            - configMapKey: SSL_CERT_FILE
              envVar: FLEXJUDGE_POD_SSL_CERT_FILE
            - configMapKey: REQUESTS_CA_BUNDLE
              envVar: FLEXJUDGE_POD_REQUESTS_CA_BUNDLE
            - configMapKey: AWS_CA_BUNDLE
              envVar: FLEXJUDGE_POD_AWS_CA_BUNDLE
            - configMapKey: GIT_SSL_CAINFO
              envVar: GIT_SSL_CAINFO
            optional: true
          configMapAsVolume:
          - configMapName: flexjudge-trusted-keys
            configMapNameParameter:
              runtimeValue:
                constant: flexjudge-trusted-keys
            mountPath: /keys/trusted
            optional: true
          - configMapName: flexjudge-ca
            configMapNameParameter:
              runtimeValue:
                constant: flexjudge-ca
            mountPath: /keys/ca
            optional: true
          fieldPathAsEnv:
          - fieldPath: metadata.labels['pipeline/runid']
            name: FLEXJUDGE_KFP_RUN
          podMetadata:
            labels:
              app.kubernetes.io/name: flexjudge-task
          pvcMount:
          - componentInputParameter: cache_volume
            mountPath: /cache
            pvcNameParameter:
              componentInputParameter: cache_volume
          secretAsVolume:
          - mountPath: /keys/signing
            optional: true
            secretName: flexjudge-signing-key
            secretNameParameter:
              runtimeValue:
                constant: flexjudge-signing-key
          - mountPath: /keys/secret
            optional: true
            secretNameParameter:
              componentInputParameter: secret
          securityContext:
            runAsNonRoot: true
