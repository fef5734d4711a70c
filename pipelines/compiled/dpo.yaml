# PIPELINE DEFINITION
# Name: flexjudge-dpo
# Description: Have a judge choose between a policy's answers, tune the policy on its choices, and register the result.
# Inputs:
#    accelerator: str [Default: 'nvidia.com/gpu']
#    cache_volume: str [Default: 'flexjudge-cache']
#    infer_image: str [Default: 'flexjudge-infer']
#    judge_cpu: str [Default: '4']
#    judge_gpus: str [Default: '0']
#    judge_memory: str [Default: '16Gi']
#    lookup_plan: str
#    node_selector: dict [Default: {}]
#    ops_image: str [Default: 'flexjudge-ops']
#    plan: str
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
  comp-exit-handler-1:
    dag:
      tasks:
        lookup:
          cachingOptions: {}
          componentRef:
            name: comp-lookup
          inputs:
            parameters:
              base_image:
                runtimeValue:
                  constant: '{{$.inputs.parameters[''pipelinechannel--ops_image'']}}'
              pipelinechannel--ops_image:
                componentInputParameter: pipelinechannel--ops_image
              plan:
                componentInputParameter: pipelinechannel--lookup_plan
          taskInfo:
            name: lookup
        prefer:
          cachingOptions:
            enableCache: true
          componentRef:
            name: comp-prefer
          dependentTasks:
          - lookup
          inputs:
            parameters:
              accelerator_count:
                runtimeValue:
                  constant: '{{$.inputs.parameters[''pipelinechannel--judge_gpus'']}}'
              accelerator_type:
                runtimeValue:
                  constant: '{{$.inputs.parameters[''pipelinechannel--accelerator'']}}'
              base_image:
                runtimeValue:
                  constant: '{{$.inputs.parameters[''pipelinechannel--infer_image'']}}'
              cpu_request:
                runtimeValue:
                  constant: '{{$.inputs.parameters[''pipelinechannel--judge_cpu'']}}'
              data:
                taskOutputParameter:
                  outputParameterKey: distill_data
                  producerTask: lookup
              memory_limit:
                runtimeValue:
                  constant: '{{$.inputs.parameters[''pipelinechannel--judge_memory'']}}'
              memory_request:
                runtimeValue:
                  constant: '{{$.inputs.parameters[''pipelinechannel--judge_memory'']}}'
              occasion:
                taskOutputParameter:
                  outputParameterKey: occasion
                  producerTask: lookup
              pipelinechannel--accelerator:
                componentInputParameter: pipelinechannel--accelerator
              pipelinechannel--infer_image:
                componentInputParameter: pipelinechannel--infer_image
              pipelinechannel--judge_cpu:
                componentInputParameter: pipelinechannel--judge_cpu
              pipelinechannel--judge_gpus:
                componentInputParameter: pipelinechannel--judge_gpus
              pipelinechannel--judge_memory:
                componentInputParameter: pipelinechannel--judge_memory
              plan:
                componentInputParameter: pipelinechannel--plan
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 2592000s
            maxRetryCount: 2
          taskInfo:
            name: prefer
        register-policy:
          cachingOptions: {}
          componentRef:
            name: comp-register-policy
          dependentTasks:
          - prefer
          - tune-policy
          inputs:
            artifacts:
              model:
                taskOutputArtifact:
                  outputArtifactKey: model
                  producerTask: tune-policy
              rows:
                taskOutputArtifact:
                  outputArtifactKey: rows
                  producerTask: prefer
            parameters:
              base_image:
                runtimeValue:
                  constant: '{{$.inputs.parameters[''pipelinechannel--ops_image'']}}'
              pipelinechannel--ops_image:
                componentInputParameter: pipelinechannel--ops_image
              plan:
                componentInputParameter: pipelinechannel--plan
          taskInfo:
            name: register-policy
        tune-policy:
          cachingOptions:
            enableCache: true
          componentRef:
            name: comp-tune-policy
          dependentTasks:
          - lookup
          - prefer
          inputs:
            artifacts:
              rows:
                taskOutputArtifact:
                  outputArtifactKey: rows
                  producerTask: prefer
            parameters:
              accelerator_count:
                runtimeValue:
                  constant: '{{$.inputs.parameters[''pipelinechannel--train_gpus'']}}'
              accelerator_type:
                runtimeValue:
                  constant: '{{$.inputs.parameters[''pipelinechannel--accelerator'']}}'
              base_image:
                runtimeValue:
                  constant: '{{$.inputs.parameters[''pipelinechannel--train_image'']}}'
              cpu_request:
                runtimeValue:
                  constant: '{{$.inputs.parameters[''pipelinechannel--train_cpu'']}}'
              data:
                taskOutputParameter:
                  outputParameterKey: train_data
                  producerTask: lookup
              memory_limit:
                runtimeValue:
                  constant: '{{$.inputs.parameters[''pipelinechannel--train_memory'']}}'
              memory_request:
                runtimeValue:
                  constant: '{{$.inputs.parameters[''pipelinechannel--train_memory'']}}'
              pipelinechannel--accelerator:
                componentInputParameter: pipelinechannel--accelerator
              pipelinechannel--train_cpu:
                componentInputParameter: pipelinechannel--train_cpu
              pipelinechannel--train_gpus:
                componentInputParameter: pipelinechannel--train_gpus
              pipelinechannel--train_image:
                componentInputParameter: pipelinechannel--train_image
              pipelinechannel--train_memory:
                componentInputParameter: pipelinechannel--train_memory
              plan:
                componentInputParameter: pipelinechannel--plan
              store_state:
                taskOutputParameter:
                  outputParameterKey: store_state
                  producerTask: lookup
          retryPolicy:
            backoffDuration: 30s
            backoffFactor: 2.0
            backoffMaxDuration: 2592000s
            maxRetryCount: 2
          taskInfo:
            name: tune-policy
    inputDefinitions:
      parameters:
        pipelinechannel--accelerator:
          parameterType: STRING
        pipelinechannel--cache_volume:
          parameterType: STRING
        pipelinechannel--infer_image:
          parameterType: STRING
        pipelinechannel--judge_cpu:
          parameterType: STRING
        pipelinechannel--judge_gpus:
          parameterType: STRING
        pipelinechannel--judge_memory:
          parameterType: STRING
        pipelinechannel--lookup_plan:
          parameterType: STRING
        pipelinechannel--node_selector:
          parameterType: STRUCT
        pipelinechannel--ops_image:
          parameterType: STRING
        pipelinechannel--plan:
          parameterType: STRING
        pipelinechannel--secret:
          parameterType: STRING
        pipelinechannel--tolerations:
          parameterType: LIST
        pipelinechannel--train_cpu:
          parameterType: STRING
        pipelinechannel--train_gpus:
          parameterType: STRING
        pipelinechannel--train_image:
          parameterType: STRING
        pipelinechannel--train_memory:
          parameterType: STRING
  comp-finish:
    executorLabel: exec-finish
    inputDefinitions:
      parameters:
        promotes:
          parameterType: BOOLEAN
  comp-lookup:
    executorLabel: exec-lookup
    inputDefinitions:
      parameters:
        plan:
          parameterType: STRING
    outputDefinitions:
      parameters:
        curate_data:
          parameterType: STRING
        data_commit:
          parameterType: STRING
        distill_data:
          parameterType: STRING
        evaluate_data:
          parameterType: STRING
        occasion:
          parameterType: STRING
        store_state:
          parameterType: STRING
        train_data:
          parameterType: STRING
  comp-prefer:
    executorLabel: exec-prefer
    inputDefinitions:
      parameters:
        data:
          parameterType: STRING
        occasion:
          parameterType: STRING
        plan:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        rows:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
  comp-register-policy:
    executorLabel: exec-register-policy
    inputDefinitions:
      artifacts:
        model:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
        rows:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        plan:
          parameterType: STRING
  comp-tune-policy:
    executorLabel: exec-tune-policy
    inputDefinitions:
      artifacts:
        rows:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
        data:
          parameterType: STRING
        plan:
          parameterType: STRING
        store_state:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        model:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
deploymentSpec:
  executors:
    exec-finish:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - finish
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef finish(promotes: bool) -> None:\n    \"\"\"Post the outcome to\
          \ the webhook, and close the MLflow runs that were left open.\"\"\"\n  \
          \  from flexjudge.pipeline import outcome\n    from flexjudge.pipeline.task\
          \ import task\n\n    with task(\"finish\") as this:\n        outcome.finish(this.workspace,\
          \ promotes)\n\n"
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
    exec-lookup:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - lookup
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef lookup(plan: str) -> NamedTuple(\n    \"outputs\",\n    distill_data=str,\n\
          \    curate_data=str,\n    train_data=str,\n    evaluate_data=str,\n   \
          \ data_commit=str,\n    occasion=str,\n    store_state=str,\n):\n    \"\"\
          \"Find out what the data and the store are now.\"\"\"\n    from collections\
          \ import namedtuple\n\n    from flexjudge.pipeline.lookup import Lookup,\
          \ look_up\n    from flexjudge.pipeline.task import task\n\n    with task(\"\
          lookup\") as this:\n        found = look_up(this.workspace, Lookup.model_validate_json(plan))\n\
          \    outputs = namedtuple(\n        \"outputs\", \"distill_data curate_data\
          \ train_data evaluate_data data_commit occasion store_state\"\n    )\n \
          \   data = found.data\n    return outputs(\n        data.distill, data.curate,\
          \ data.train, data.evaluate, found.data_commit, found.occasion, found.store_state\n\
          \    )\n\n"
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
    exec-prefer:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - prefer
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef prefer(plan: str, data: str, occasion: str, rows: Output[Dataset])\
          \ -> None:\n    \"\"\"Sample two answers to each prompt, and keep the pairs\
          \ that the judge is sure of.\"\"\"\n    from pathlib import Path\n\n   \
          \ from flexjudge.params.stages import PreferenceStage\n    from flexjudge.pipeline.task\
          \ import task\n    from flexjudge.records import layout\n    from flexjudge.stages\
          \ import preferences\n\n    with task(\"prefer\", plan, data) as this:\n\
          \        preferences.prefer(this.workspace, Path(rows.path, layout.ROWS),\
          \ this.params(PreferenceStage))\n\n"
        env:
        - name: OMP_NUM_THREADS
          value: '4'
        image: '{{$.inputs.parameters[''pipelinechannel--infer_image'']}}'
        resources:
          accelerator:
            resourceCount: '{{$.inputs.parameters[''pipelinechannel--judge_gpus'']}}'
            resourceType: '{{$.inputs.parameters[''pipelinechannel--accelerator'']}}'
          resourceCpuRequest: '{{$.inputs.parameters[''pipelinechannel--judge_cpu'']}}'
          resourceMemoryLimit: '{{$.inputs.parameters[''pipelinechannel--judge_memory'']}}'
          resourceMemoryRequest: '{{$.inputs.parameters[''pipelinechannel--judge_memory'']}}'
    exec-register-policy:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - register_policy
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef register_policy(plan: str, rows: Input[Dataset], model: Input[Model])\
          \ -> None:\n    \"\"\"Store the policy as a version whose lineage names\
          \ the judge.\"\"\"\n    from pathlib import Path\n\n    from flexjudge.params.stages\
          \ import PreferenceStage\n    from flexjudge.pipeline import checkpoints,\
          \ outcome\n    from flexjudge.pipeline.task import task\n    from flexjudge.records\
          \ import layout\n    from flexjudge.stages import preferences\n\n    with\
          \ task(\"register\", plan) as this, checkpoints.with_its_summary(this.workspace,\
          \ Path(model.path)) as checkpoint:\n        made = preferences.register_policy(\n\
          \            this.workspace, Path(rows.path, layout.ROWS), checkpoint, this.params(PreferenceStage)\n\
          \        )\n        outcome.record(this.workspace, \"register\", outcome.Reached(version=made.version))\n\
          \        this.report(made)\n\n"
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
    exec-tune-policy:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - tune_policy
        - --disable_artifact_previews
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef tune_policy(plan: str, data: str, store_state: str, rows: Input[Dataset],\
          \ model: Output[Model]) -> None:\n    \"\"\"Tune the policy with DPO. `store_state`\
          \ is only for the cache's sake.\"\"\"\n    from functools import partial\n\
          \    from pathlib import Path\n\n    from flexjudge.params.stages import\
          \ PreferenceStage\n    from flexjudge.pipeline.checkpoints import train_and_store\n\
          \    from flexjudge.pipeline.task import task\n    from flexjudge.records\
          \ import layout\n    from flexjudge.stages import preferences\n\n    with\
          \ task(\"tune\", plan, data) as this:\n        rows_file = Path(rows.path,\
          \ layout.ROWS)\n        training = partial(preferences.tune_policy, this.workspace,\
          \ rows_file, params=this.params(PreferenceStage))\n        train_and_store(this.workspace,\
          \ training, this.plan, data, rows_file, Path(model.path))\n\n"
        env:
        - name: OMP_NUM_THREADS
          value: '4'
        image: '{{$.inputs.parameters[''pipelinechannel--train_image'']}}'
        resources:
          accelerator:
            resourceCount: '{{$.inputs.parameters[''pipelinechannel--train_gpus'']}}'
            resourceType: '{{$.inputs.parameters[''pipelinechannel--accelerator'']}}'
          resourceCpuRequest: '{{$.inputs.parameters[''pipelinechannel--train_cpu'']}}'
          resourceMemoryLimit: '{{$.inputs.parameters[''pipelinechannel--train_memory'']}}'
          resourceMemoryRequest: '{{$.inputs.parameters[''pipelinechannel--train_memory'']}}'
pipelineInfo:
  description: Have a judge choose between a policy's answers, tune the policy on
    its choices, and register the result.
  name: flexjudge-dpo
root:
  dag:
    tasks:
      exit-handler-1:
        componentRef:
          name: comp-exit-handler-1
        inputs:
          parameters:
            pipelinechannel--accelerator:
              componentInputParameter: accelerator
            pipelinechannel--cache_volume:
              componentInputParameter: cache_volume
            pipelinechannel--infer_image:
              componentInputParameter: infer_image
            pipelinechannel--judge_cpu:
              componentInputParameter: judge_cpu
            pipelinechannel--judge_gpus:
              componentInputParameter: judge_gpus
            pipelinechannel--judge_memory:
              componentInputParameter: judge_memory
            pipelinechannel--lookup_plan:
              componentInputParameter: lookup_plan
            pipelinechannel--node_selector:
              componentInputParameter: node_selector
            pipelinechannel--ops_image:
              componentInputParameter: ops_image
            pipelinechannel--plan:
              componentInputParameter: plan
            pipelinechannel--secret:
              componentInputParameter: secret
            pipelinechannel--tolerations:
              componentInputParameter: tolerations
            pipelinechannel--train_cpu:
              componentInputParameter: train_cpu
            pipelinechannel--train_gpus:
              componentInputParameter: train_gpus
            pipelinechannel--train_image:
              componentInputParameter: train_image
            pipelinechannel--train_memory:
              componentInputParameter: train_memory
        taskInfo:
          name: exit-handler-1
      finish:
        cachingOptions: {}
        componentRef:
          name: comp-finish
        dependentTasks:
        - exit-handler-1
        inputs:
          parameters:
            base_image:
              runtimeValue:
                constant: '{{$.inputs.parameters[''pipelinechannel--ops_image'']}}'
            pipelinechannel--ops_image:
              componentInputParameter: ops_image
            promotes:
              runtimeValue:
                constant: false
        taskInfo:
          name: finish
        triggerPolicy:
          strategy: ALL_UPSTREAM_TASKS_COMPLETED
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
      lookup_plan:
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
        exec-finish:
          configMapAsEnv:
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
          - fieldPath: metadata.labels['workflows.argoproj.io/workflow']
            name: FLEXJUDGE_WORKFLOW
          - fieldPath: metadata.namespace
            name: FLEXJUDGE_WORKFLOW_NAMESPACE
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
          - mountPath: /keys/secret
            optional: true
            secretNameParameter:
              componentInputParameter: secret
          securityContext:
            runAsNonRoot: true
        exec-lookup:
          configMapAsEnv:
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
          - componentInputParameter: pipelinechannel--cache_volume
            mountPath: /cache
            pvcNameParameter:
              componentInputParameter: pipelinechannel--cache_volume
          secretAsVolume:
          - mountPath: /keys/secret
            optional: true
            secretNameParameter:
              componentInputParameter: pipelinechannel--secret
          securityContext:
            runAsNonRoot: true
        exec-prefer:
          configMapAsEnv:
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
          emptyDirMounts:
          - medium: Memory
            mountPath: /dev/shm
            sizeLimit: 16Gi
            volumeName: shared-memory
          fieldPathAsEnv:
          - fieldPath: metadata.labels['pipeline/runid']
            name: FLEXJUDGE_KFP_RUN
          nodeSelector:
            nodeSelectorJson:
              componentInputParameter: pipelinechannel--node_selector
          podMetadata:
            labels:
              app.kubernetes.io/name: flexjudge-task
          pvcMount:
          - componentInputParameter: pipelinechannel--cache_volume
            mountPath: /cache
            pvcNameParameter:
              componentInputParameter: pipelinechannel--cache_volume
          secretAsVolume:
          - mountPath: /keys/secret
            optional: true
            secretNameParameter:
              componentInputParameter: pipelinechannel--secret
          securityContext:
            runAsNonRoot: true
          tolerations:
          - tolerationJson:
              componentInputParameter: pipelinechannel--tolerations
        exec-register-policy:
          configMapAsEnv:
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
          - componentInputParameter: pipelinechannel--cache_volume
            mountPath: /cache
            pvcNameParameter:
              componentInputParameter: pipelinechannel--cache_volume
          secretAsVolume:
          - mountPath: /keys/secret
            optional: true
            secretNameParameter:
              componentInputParameter: pipelinechannel--secret
          securityContext:
            runAsNonRoot: true
        exec-tune-policy:
          configMapAsEnv:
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
          emptyDirMounts:
          - medium: Memory
            mountPath: /dev/shm
            sizeLimit: 16Gi
            volumeName: shared-memory
          fieldPathAsEnv:
          - fieldPath: metadata.labels['pipeline/runid']
            name: FLEXJUDGE_KFP_RUN
          nodeSelector:
            nodeSelectorJson:
              componentInputParameter: pipelinechannel--node_selector
          podMetadata:
            labels:
              app.kubernetes.io/name: flexjudge-task
          pvcMount:
          - componentInputParameter: pipelinechannel--cache_volume
            mountPath: /cache
            pvcNameParameter:
              componentInputParameter: pipelinechannel--cache_volume
          secretAsVolume:
          - mountPath: /keys/secret
            optional: true
            secretNameParameter:
              componentInputParameter: pipelinechannel--secret
          securityContext:
            runAsNonRoot: true
          tolerations:
          - tolerationJson:
              componentInputParameter: pipelinechannel--tolerations
