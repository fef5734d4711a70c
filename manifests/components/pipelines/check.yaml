apiVersion: pipelines.kubeflow.org/v2beta1
kind: Pipeline
metadata:
  name: flexjudge-check
spec:
  description: Start a pod of each role that runs a model, and have it check itself.
    They take turns with the GPUs.
  displayName: flexjudge-check
---
apiVersion: pipelines.kubeflow.org/v2beta1
kind: PipelineVersion
metadata:
  name: flexjudge-check-0f649650f8ae
spec:
  description: Start a pod of each role that runs a model, and have it check itself.
    They take turns with the GPUs.
  displayName: flexjudge-check-0f649650f8ae
  pipelineName: flexjudge-check
  pipelineSpec:
    components:
      comp-check-machine:
        executorLabel: exec-check-machine
        inputDefinitions:
          parameters:
            data:
              parameterType: STRING
            plan:
              parameterType: STRING
            role:
              parameterType: STRING
      comp-check-machine-2:
        executorLabel: exec-check-machine-2
        inputDefinitions:
          parameters:
            data:
              parameterType: STRING
            plan:
              parameterType: STRING
            role:
              parameterType: STRING
      comp-check-machine-3:
        executorLabel: exec-check-machine-3
        inputDefinitions:
          parameters:
            data:
              parameterType: STRING
            plan:
              parameterType: STRING
            role:
              parameterType: STRING
    deploymentSpec:
      executors:
        exec-check-machine:
          container:
            args:
            - --executor_input
            - '{{$}}'
            - --function_to_execute
            - check_machine
            - --disable_artifact_previews
            command:
            - sh
            - -ec
            - 'program_path=$(mktemp -d)


              printf "%s" "$0" > "$program_path/ephemeral_component.py"

              _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

              '
            - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing\
              \ import *\n\ndef check_machine(plan: str, data: str, role: str) ->\
              \ None:\n    \"\"\"Prove that this pod has the driver, the libraries,\
              \ the memory and the disk that its role needs.\"\"\"\n    from flexjudge.pipeline.task\
              \ import task\n    from flexjudge.stages import preflight\n\n    with\
              \ task(f\"check of the {role} pod\", plan, data) as this:\n        preflight.check_role(this.workspace,\
              \ this.params(preflight.MachineStage), role)\n\n"
            env:
            - name: OMP_NUM_THREADS
              value: '4'
            image: '{{$.inputs.parameters[''pipelinechannel--infer_image'']}}'
            resources:
              accelerator:
                resourceCount: '{{$.inputs.parameters[''pipelinechannel--teacher_gpus'']}}'
                resourceType: '{{$.inputs.parameters[''pipelinechannel--accelerator'']}}'
              resourceCpuRequest: '{{$.inputs.parameters[''pipelinechannel--teacher_cpu'']}}'
              resourceMemoryLimit: '{{$.inputs.parameters[''pipelinechannel--teacher_memory'']}}'
              resourceMemoryRequest: '{{$.inputs.parameters[''pipelinechannel--teacher_memory'']}}'
        exec-check-machine-2:
          container:
            args:
            - --executor_input
            - '{{$}}'
            - --function_to_execute
            - check_machine
            - --disable_artifact_previews
            command:
            - sh
            - -ec
            - 'program_path=$(mktemp -d)


              printf "%s" "$0" > "$program_path/ephemeral_component.py"

              _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

              '
            - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing\
              \ import *\n\ndef check_machine(plan: str, data: str, role: str) ->\
              \ None:\n    \"\"\"Prove that this pod has the driver, the libraries,\
              \ the memory and the disk that its role needs.\"\"\"\n    from flexjudge.pipeline.task\
              \ import task\n    from flexjudge.stages import preflight\n\n    with\
              \ task(f\"check of the {role} pod\", plan, data) as this:\n        preflight.check_role(this.workspace,\
              \ this.params(preflight.MachineStage), role)\n\n"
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
        exec-check-machine-3:
          container:
            args:
            - --executor_input
            - '{{$}}'
            - --function_to_execute
            - check_machine
            - --disable_artifact_previews
            command:
            - sh
            - -ec
            - 'program_path=$(mktemp -d)


              printf "%s" "$0" > "$program_path/ephemeral_component.py"

              _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

              '
            - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing\
              \ import *\n\ndef check_machine(plan: str, data: str, role: str) ->\
              \ None:\n    \"\"\"Prove that this pod has the driver, the libraries,\
              \ the memory and the disk that its role needs.\"\"\"\n    from flexjudge.pipeline.task\
              \ import task\n    from flexjudge.stages import preflight\n\n    with\
              \ task(f\"check of the {role} pod\", plan, data) as this:\n        preflight.check_role(this.workspace,\
              \ this.params(preflight.MachineStage), role)\n\n"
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
    pipelineInfo:
      description: Start a pod of each role that runs a model, and have it check itself.
        They take turns with the GPUs.
      name: flexjudge-check
    root:
      dag:
        tasks:
          check-machine:
            cachingOptions: {}
            componentRef:
              name: comp-check-machine
            inputs:
              parameters:
                accelerator_count:
                  runtimeValue:
                    constant: '{{$.inputs.parameters[''pipelinechannel--teacher_gpus'']}}'
                accelerator_type:
                  runtimeValue:
                    constant: '{{$.inputs.parameters[''pipelinechannel--accelerator'']}}'
                base_image:
                  runtimeValue:
                    constant: '{{$.inputs.parameters[''pipelinechannel--infer_image'']}}'
                cpu_request:
                  runtimeValue:
                    constant: '{{$.inputs.parameters[''pipelinechannel--teacher_cpu'']}}'
                data:
                  componentInputParameter: data
                memory_limit:
                  runtimeValue:
                    constant: '{{$.inputs.parameters[''pipelinechannel--teacher_memory'']}}'
                memory_request:
                  runtimeValue:
                    constant: '{{$.inputs.parameters[''pipelinechannel--teacher_memory'']}}'
                pipelinechannel--accelerator:
                  componentInputParameter: accelerator
                pipelinechannel--infer_image:
                  componentInputParameter: infer_image
                pipelinechannel--teacher_cpu:
                  componentInputParameter: teacher_cpu
                pipelinechannel--teacher_gpus:
                  componentInputParameter: teacher_gpus
                pipelinechannel--teacher_memory:
                  componentInputParameter: teacher_memory
                plan:
                  componentInputParameter: plan
                role:
                  runtimeValue:
                    constant: teacher
            retryPolicy:
              backoffDuration: 30s
              backoffFactor: 2.0
              backoffMaxDuration: 2592000s
              maxRetryCount: 2
            taskInfo:
              name: check-teacher
          check-machine-2:
            cachingOptions: {}
            componentRef:
              name: comp-check-machine-2
            dependentTasks:
            - check-machine
            inputs:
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
                  componentInputParameter: data
                memory_limit:
                  runtimeValue:
                    constant: '{{$.inputs.parameters[''pipelinechannel--train_memory'']}}'
                memory_request:
                  runtimeValue:
                    constant: '{{$.inputs.parameters[''pipelinechannel--train_memory'']}}'
                pipelinechannel--accelerator:
                  componentInputParameter: accelerator
                pipelinechannel--train_cpu:
                  componentInputParameter: train_cpu
                pipelinechannel--train_gpus:
                  componentInputParameter: train_gpus
                pipelinechannel--train_image:
                  componentInputParameter: train_image
                pipelinechannel--train_memory:
                  componentInputParameter: train_memory
                plan:
                  componentInputParameter: plan
                role:
                  runtimeValue:
                    constant: train
            retryPolicy:
              backoffDuration: 30s
              backoffFactor: 2.0
              backoffMaxDuration: 2592000s
              maxRetryCount: 2
            taskInfo:
              name: check-train
          check-machine-3:
            cachingOptions: {}
            componentRef:
              name: comp-check-machine-3
            dependentTasks:
            - check-machine-2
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
                  componentInputParameter: data
                memory_limit:
                  runtimeValue:
                    constant: '{{$.inputs.parameters[''pipelinechannel--judge_memory'']}}'
                memory_request:
                  runtimeValue:
                    constant: '{{$.inputs.parameters[''pipelinechannel--judge_memory'']}}'
                pipelinechannel--accelerator:
                  componentInputParameter: accelerator
                pipelinechannel--infer_image:
                  componentInputParameter: infer_image
                pipelinechannel--judge_cpu:
                  componentInputParameter: judge_cpu
                pipelinechannel--judge_gpus:
                  componentInputParameter: judge_gpus
                pipelinechannel--judge_memory:
                  componentInputParameter: judge_memory
                plan:
                  componentInputParameter: plan
                role:
                  runtimeValue:
                    constant: judge
            retryPolicy:
              backoffDuration: 30s
              backoffFactor: 2.0
              backoffMaxDuration: 2592000s
              maxRetryCount: 2
            taskInfo:
              name: check-judge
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
          data:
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
  platformSpec:
    platforms:
      kubernetes:
        deploymentSpec:
          executors:
            exec-check-machine:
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
                  componentInputParameter: node_selector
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
              tolerations:
              - tolerationJson:
                  componentInputParameter: tolerations
            exec-check-machine-2:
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
                  componentInputParameter: node_selector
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
              tolerations:
              - tolerationJson:
                  componentInputParameter: tolerations
            exec-check-machine-3:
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
                  componentInputParameter: node_selector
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
              tolerations:
              - tolerationJson:
                  componentInputParameter: tolerations
