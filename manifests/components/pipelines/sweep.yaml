apiVersion: pipelines.kubeflow.org/v2beta1
kind: Pipeline
metadata:
  name: flexjudge-sweep
spec:
  description: Train once for each value of a parameter, choose on half of each suite,
    and gate the winner on the other half.
  displayName: flexjudge-sweep
---
apiVersion: pipelines.kubeflow.org/v2beta1
kind: PipelineVersion
metadata:
  name: flexjudge-sweep-85c36b2b7f34
spec:
  description: Train once for each value of a parameter, choose on half of each suite,
    and gate the winner on the other half.
  displayName: flexjudge-sweep-85c36b2b7f34
  pipelineName: flexjudge-sweep
  pipelineSpec:
    components:
      comp-blocked-inconclusive:
        executorLabel: exec-blocked-inconclusive
      comp-blocked-regressed:
        executorLabel: exec-blocked-regressed
      comp-choose:
        executorLabel: exec-choose
        inputDefinitions:
          artifacts:
            measured:
              artifactType:
                schemaTitle: system.Artifact
                schemaVersion: 0.0.1
              isArtifactList: true
          parameters:
            key:
              parameterType: STRING
            trials:
              parameterType: LIST
        outputDefinitions:
          artifacts:
            model:
              artifactType:
                schemaTitle: system.Model
                schemaVersion: 0.0.1
            plot:
              artifactType:
                schemaTitle: system.HTML
                schemaVersion: 0.0.1
            rows:
              artifactType:
                schemaTitle: system.Dataset
                schemaVersion: 0.0.1
            traces:
              artifactType:
                schemaTitle: system.Dataset
                schemaVersion: 0.0.1
          parameters:
            evaluate_plan:
              parameterType: STRING
            register_plan:
              parameterType: STRING
      comp-condition-3:
        dag:
          tasks:
            blocked-regressed:
              cachingOptions: {}
              componentRef:
                name: comp-blocked-regressed
              inputs:
                parameters:
                  base_image:
                    runtimeValue:
                      constant: '{{$.inputs.parameters[''pipelinechannel--ops_image'']}}'
                  pipelinechannel--ops_image:
                    componentInputParameter: pipelinechannel--ops_image
              taskInfo:
                name: blocked-regressed
        inputDefinitions:
          parameters:
            pipelinechannel--cache_volume:
              parameterType: STRING
            pipelinechannel--ops_image:
              parameterType: STRING
            pipelinechannel--register-Output:
              parameterType: STRING
            pipelinechannel--secret:
              parameterType: STRING
      comp-condition-4:
        dag:
          tasks:
            blocked-inconclusive:
              cachingOptions: {}
              componentRef:
                name: comp-blocked-inconclusive
              inputs:
                parameters:
                  base_image:
                    runtimeValue:
                      constant: '{{$.inputs.parameters[''pipelinechannel--ops_image'']}}'
                  pipelinechannel--ops_image:
                    componentInputParameter: pipelinechannel--ops_image
              taskInfo:
                name: blocked-inconclusive
        inputDefinitions:
          parameters:
            pipelinechannel--cache_volume:
              parameterType: STRING
            pipelinechannel--ops_image:
              parameterType: STRING
            pipelinechannel--register-Output:
              parameterType: STRING
            pipelinechannel--secret:
              parameterType: STRING
      comp-curate:
        executorLabel: exec-curate
        inputDefinitions:
          artifacts:
            traces:
              artifactType:
                schemaTitle: system.Dataset
                schemaVersion: 0.0.1
          parameters:
            data:
              parameterType: STRING
            plan:
              parameterType: STRING
        outputDefinitions:
          artifacts:
            rows:
              artifactType:
                schemaTitle: system.Dataset
                schemaVersion: 0.0.1
      comp-distill:
        executorLabel: exec-distill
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
            traces:
              artifactType:
                schemaTitle: system.Dataset
                schemaVersion: 0.0.1
      comp-evaluate:
        executorLabel: exec-evaluate
        inputDefinitions:
          artifacts:
            model:
              artifactType:
                schemaTitle: system.Model
                schemaVersion: 0.0.1
          parameters:
            data:
              parameterType: STRING
            plan:
              parameterType: STRING
        outputDefinitions:
          artifacts:
            evidence:
              artifactType:
                schemaTitle: system.Artifact
                schemaVersion: 0.0.1
      comp-exit-handler-1:
        dag:
          tasks:
            choose:
              cachingOptions: {}
              componentRef:
                name: comp-choose
              dependentTasks:
              - for-loop-2
              inputs:
                artifacts:
                  measured:
                    taskOutputArtifact:
                      outputArtifactKey: pipelinechannel--measure-trial-trial
                      producerTask: for-loop-2
                parameters:
                  base_image:
                    runtimeValue:
                      constant: '{{$.inputs.parameters[''pipelinechannel--ops_image'']}}'
                  key:
                    componentInputParameter: pipelinechannel--key
                  pipelinechannel--ops_image:
                    componentInputParameter: pipelinechannel--ops_image
                  trials:
                    componentInputParameter: pipelinechannel--trials
              taskInfo:
                name: choose
            condition-3:
              componentRef:
                name: comp-condition-3
              dependentTasks:
              - register
              inputs:
                parameters:
                  pipelinechannel--cache_volume:
                    componentInputParameter: pipelinechannel--cache_volume
                  pipelinechannel--ops_image:
                    componentInputParameter: pipelinechannel--ops_image
                  pipelinechannel--register-Output:
                    taskOutputParameter:
                      outputParameterKey: Output
                      producerTask: register
                  pipelinechannel--secret:
                    componentInputParameter: pipelinechannel--secret
              taskInfo:
                name: BLOCKED, regressed
              triggerPolicy:
                condition: inputs.parameter_values['pipelinechannel--register-Output']
                  == 'regressed'
            condition-4:
              componentRef:
                name: comp-condition-4
              dependentTasks:
              - register
              inputs:
                parameters:
                  pipelinechannel--cache_volume:
                    componentInputParameter: pipelinechannel--cache_volume
                  pipelinechannel--ops_image:
                    componentInputParameter: pipelinechannel--ops_image
                  pipelinechannel--register-Output:
                    taskOutputParameter:
                      outputParameterKey: Output
                      producerTask: register
                  pipelinechannel--secret:
                    componentInputParameter: pipelinechannel--secret
              taskInfo:
                name: BLOCKED, inconclusive
              triggerPolicy:
                condition: inputs.parameter_values['pipelinechannel--register-Output']
                  == 'inconclusive'
            evaluate:
              cachingOptions: {}
              componentRef:
                name: comp-evaluate
              dependentTasks:
              - choose
              - lookup
              inputs:
                artifacts:
                  model:
                    taskOutputArtifact:
                      outputArtifactKey: model
                      producerTask: choose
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
                      outputParameterKey: evaluate_data
                      producerTask: lookup
                  memory_limit:
                    runtimeValue:
                      constant: '{{$.inputs.parameters[''pipelinechannel--judge_memory'']}}'
                  memory_request:
                    runtimeValue:
                      constant: '{{$.inputs.parameters[''pipelinechannel--judge_memory'']}}'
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
                    taskOutputParameter:
                      outputParameterKey: evaluate_plan
                      producerTask: choose
              retryPolicy:
                backoffDuration: 30s
                backoffFactor: 2.0
                backoffMaxDuration: 2592000s
                maxRetryCount: 2
              taskInfo:
                name: evaluate
            for-loop-2:
              componentRef:
                name: comp-for-loop-2
              dependentTasks:
              - lookup
              inputs:
                parameters:
                  pipelinechannel--accelerator:
                    componentInputParameter: pipelinechannel--accelerator
                  pipelinechannel--cache_volume:
                    componentInputParameter: pipelinechannel--cache_volume
                  pipelinechannel--infer_image:
                    componentInputParameter: pipelinechannel--infer_image
                  pipelinechannel--judge_cpu:
                    componentInputParameter: pipelinechannel--judge_cpu
                  pipelinechannel--judge_gpus:
                    componentInputParameter: pipelinechannel--judge_gpus
                  pipelinechannel--judge_memory:
                    componentInputParameter: pipelinechannel--judge_memory
                  pipelinechannel--lookup-curate_data:
                    taskOutputParameter:
                      outputParameterKey: curate_data
                      producerTask: lookup
                  pipelinechannel--lookup-distill_data:
                    taskOutputParameter:
                      outputParameterKey: distill_data
                      producerTask: lookup
                  pipelinechannel--lookup-occasion:
                    taskOutputParameter:
                      outputParameterKey: occasion
                      producerTask: lookup
                  pipelinechannel--lookup-store_state:
                    taskOutputParameter:
                      outputParameterKey: store_state
                      producerTask: lookup
                  pipelinechannel--lookup-train_data:
                    taskOutputParameter:
                      outputParameterKey: train_data
                      producerTask: lookup
                  pipelinechannel--node_selector:
                    componentInputParameter: pipelinechannel--node_selector
                  pipelinechannel--ops_image:
                    componentInputParameter: pipelinechannel--ops_image
                  pipelinechannel--secret:
                    componentInputParameter: pipelinechannel--secret
                  pipelinechannel--teacher_cpu:
                    componentInputParameter: pipelinechannel--teacher_cpu
                  pipelinechannel--teacher_gpus:
                    componentInputParameter: pipelinechannel--teacher_gpus
                  pipelinechannel--teacher_memory:
                    componentInputParameter: pipelinechannel--teacher_memory
                  pipelinechannel--tolerations:
                    componentInputParameter: pipelinechannel--tolerations
                  pipelinechannel--train_cpu:
                    componentInputParameter: pipelinechannel--train_cpu
                  pipelinechannel--train_gpus:
                    componentInputParameter: pipelinechannel--train_gpus
                  pipelinechannel--train_image:
                    componentInputParameter: pipelinechannel--train_image
                  pipelinechannel--train_memory:
                    componentInputParameter: pipelinechannel--train_memory
                  pipelinechannel--trials:
                    componentInputParameter: pipelinechannel--trials
              iteratorPolicy:
                parallelismLimit: 1
              parameterIterator:
                itemInput: pipelinechannel--trials-loop-item
                items:
                  inputParameter: pipelinechannel--trials
              taskInfo:
                name: for-loop-2
            gate:
              cachingOptions: {}
              componentRef:
                name: comp-gate
              dependentTasks:
              - evaluate
              inputs:
                artifacts:
                  evidence:
                    taskOutputArtifact:
                      outputArtifactKey: evidence
                      producerTask: evaluate
                parameters:
                  base_image:
                    runtimeValue:
                      constant: '{{$.inputs.parameters[''pipelinechannel--ops_image'']}}'
                  pipelinechannel--ops_image:
                    componentInputParameter: pipelinechannel--ops_image
              taskInfo:
                name: gate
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
            register:
              cachingOptions: {}
              componentRef:
                name: comp-register
              dependentTasks:
              - choose
              - evaluate
              - gate
              - lookup
              inputs:
                artifacts:
                  decision:
                    taskOutputArtifact:
                      outputArtifactKey: decision
                      producerTask: gate
                  evidence:
                    taskOutputArtifact:
                      outputArtifactKey: evidence
                      producerTask: evaluate
                  model:
                    taskOutputArtifact:
                      outputArtifactKey: model
                      producerTask: choose
                  rows:
                    taskOutputArtifact:
                      outputArtifactKey: rows
                      producerTask: choose
                  traces:
                    taskOutputArtifact:
                      outputArtifactKey: traces
                      producerTask: choose
                parameters:
                  base_image:
                    runtimeValue:
                      constant: '{{$.inputs.parameters[''pipelinechannel--ops_image'']}}'
                  data_commit:
                    taskOutputParameter:
                      outputParameterKey: data_commit
                      producerTask: lookup
                  pipelinechannel--ops_image:
                    componentInputParameter: pipelinechannel--ops_image
                  plan:
                    taskOutputParameter:
                      outputParameterKey: register_plan
                      producerTask: choose
              taskInfo:
                name: register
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
            pipelinechannel--key:
              parameterType: STRING
            pipelinechannel--lookup_plan:
              parameterType: STRING
            pipelinechannel--node_selector:
              parameterType: STRUCT
            pipelinechannel--ops_image:
              parameterType: STRING
            pipelinechannel--secret:
              parameterType: STRING
            pipelinechannel--teacher_cpu:
              parameterType: STRING
            pipelinechannel--teacher_gpus:
              parameterType: STRING
            pipelinechannel--teacher_memory:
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
            pipelinechannel--trials:
              parameterType: LIST
      comp-finish:
        executorLabel: exec-finish
        inputDefinitions:
          parameters:
            promotes:
              parameterType: BOOLEAN
      comp-for-loop-2:
        dag:
          outputs:
            artifacts:
              pipelinechannel--measure-trial-trial:
                artifactSelectors:
                - outputArtifactKey: trial
                  producerSubtask: measure-trial
          tasks:
            curate:
              cachingOptions:
                enableCache: true
              componentRef:
                name: comp-curate
              dependentTasks:
              - distill
              inputs:
                artifacts:
                  traces:
                    taskOutputArtifact:
                      outputArtifactKey: traces
                      producerTask: distill
                parameters:
                  base_image:
                    runtimeValue:
                      constant: '{{$.inputs.parameters[''pipelinechannel--ops_image'']}}'
                  data:
                    componentInputParameter: pipelinechannel--lookup-curate_data
                  pipelinechannel--ops_image:
                    componentInputParameter: pipelinechannel--ops_image
                  plan:
                    componentInputParameter: pipelinechannel--trials-loop-item
                    parameterExpressionSelector: parseJson(string_value)["curate_plan"]
              taskInfo:
                name: curate
            distill:
              cachingOptions:
                enableCache: true
              componentRef:
                name: comp-distill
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
                    componentInputParameter: pipelinechannel--lookup-distill_data
                  memory_limit:
                    runtimeValue:
                      constant: '{{$.inputs.parameters[''pipelinechannel--teacher_memory'']}}'
                  memory_request:
                    runtimeValue:
                      constant: '{{$.inputs.parameters[''pipelinechannel--teacher_memory'']}}'
                  occasion:
                    componentInputParameter: pipelinechannel--lookup-occasion
                  pipelinechannel--accelerator:
                    componentInputParameter: pipelinechannel--accelerator
                  pipelinechannel--infer_image:
                    componentInputParameter: pipelinechannel--infer_image
                  pipelinechannel--teacher_cpu:
                    componentInputParameter: pipelinechannel--teacher_cpu
                  pipelinechannel--teacher_gpus:
                    componentInputParameter: pipelinechannel--teacher_gpus
                  pipelinechannel--teacher_memory:
                    componentInputParameter: pipelinechannel--teacher_memory
                  plan:
                    componentInputParameter: pipelinechannel--trials-loop-item
                    parameterExpressionSelector: parseJson(string_value)["distill_plan"]
              retryPolicy:
                backoffDuration: 30s
                backoffFactor: 2.0
                backoffMaxDuration: 2592000s
                maxRetryCount: 2
              taskInfo:
                name: distill
            measure-trial:
              cachingOptions:
                enableCache: true
              componentRef:
                name: comp-measure-trial
              dependentTasks:
              - curate
              - distill
              - train
              inputs:
                artifacts:
                  model:
                    taskOutputArtifact:
                      outputArtifactKey: model
                      producerTask: train
                  rows:
                    taskOutputArtifact:
                      outputArtifactKey: rows
                      producerTask: curate
                  traces:
                    taskOutputArtifact:
                      outputArtifactKey: traces
                      producerTask: distill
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
                    componentInputParameter: pipelinechannel--lookup-curate_data
                  memory_limit:
                    runtimeValue:
                      constant: '{{$.inputs.parameters[''pipelinechannel--judge_memory'']}}'
                  memory_request:
                    runtimeValue:
                      constant: '{{$.inputs.parameters[''pipelinechannel--judge_memory'']}}'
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
                    componentInputParameter: pipelinechannel--trials-loop-item
                    parameterExpressionSelector: parseJson(string_value)["evaluate_plan"]
                  value:
                    componentInputParameter: pipelinechannel--trials-loop-item
                    parameterExpressionSelector: parseJson(string_value)["setting"]
              retryPolicy:
                backoffDuration: 30s
                backoffFactor: 2.0
                backoffMaxDuration: 2592000s
                maxRetryCount: 2
              taskInfo:
                name: measure-trial
            train:
              cachingOptions:
                enableCache: true
              componentRef:
                name: comp-train
              dependentTasks:
              - curate
              inputs:
                artifacts:
                  rows:
                    taskOutputArtifact:
                      outputArtifactKey: rows
                      producerTask: curate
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
                    componentInputParameter: pipelinechannel--lookup-train_data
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
                    componentInputParameter: pipelinechannel--trials-loop-item
                    parameterExpressionSelector: parseJson(string_value)["train_plan"]
                  store_state:
                    componentInputParameter: pipelinechannel--lookup-store_state
              retryPolicy:
                backoffDuration: 30s
                backoffFactor: 2.0
                backoffMaxDuration: 2592000s
                maxRetryCount: 2
              taskInfo:
                name: train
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
            pipelinechannel--lookup-curate_data:
              parameterType: STRING
            pipelinechannel--lookup-distill_data:
              parameterType: STRING
            pipelinechannel--lookup-occasion:
              parameterType: STRING
            pipelinechannel--lookup-store_state:
              parameterType: STRING
            pipelinechannel--lookup-train_data:
              parameterType: STRING
            pipelinechannel--node_selector:
              parameterType: STRUCT
            pipelinechannel--ops_image:
              parameterType: STRING
            pipelinechannel--secret:
              parameterType: STRING
            pipelinechannel--teacher_cpu:
              parameterType: STRING
            pipelinechannel--teacher_gpus:
              parameterType: STRING
            pipelinechannel--teacher_memory:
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
            pipelinechannel--trials:
              parameterType: LIST
            pipelinechannel--trials-loop-item:
              parameterType: STRUCT
        outputDefinitions:
          artifacts:
            pipelinechannel--measure-trial-trial:
              artifactType:
                schemaTitle: system.Artifact
                schemaVersion: 0.0.1
              isArtifactList: true
      comp-gate:
        executorLabel: exec-gate
        inputDefinitions:
          artifacts:
            evidence:
              artifactType:
                schemaTitle: system.Artifact
                schemaVersion: 0.0.1
        outputDefinitions:
          artifacts:
            decision:
              artifactType:
                schemaTitle: system.Artifact
                schemaVersion: 0.0.1
            metrics:
              artifactType:
                schemaTitle: system.Metrics
                schemaVersion: 0.0.1
            report:
              artifactType:
                schemaTitle: system.HTML
                schemaVersion: 0.0.1
            summary:
              artifactType:
                schemaTitle: system.Markdown
                schemaVersion: 0.0.1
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
      comp-measure-trial:
        executorLabel: exec-measure-trial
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
            traces:
              artifactType:
                schemaTitle: system.Dataset
                schemaVersion: 0.0.1
          parameters:
            data:
              parameterType: STRING
            plan:
              parameterType: STRING
            value:
              parameterType: STRING
        outputDefinitions:
          artifacts:
            trial:
              artifactType:
                schemaTitle: system.Artifact
                schemaVersion: 0.0.1
      comp-register:
        executorLabel: exec-register
        inputDefinitions:
          artifacts:
            decision:
              artifactType:
                schemaTitle: system.Artifact
                schemaVersion: 0.0.1
            evidence:
              artifactType:
                schemaTitle: system.Artifact
                schemaVersion: 0.0.1
            model:
              artifactType:
                schemaTitle: system.Model
                schemaVersion: 0.0.1
            rows:
              artifactType:
                schemaTitle: system.Dataset
                schemaVersion: 0.0.1
            traces:
              artifactType:
                schemaTitle: system.Dataset
                schemaVersion: 0.0.1
          parameters:
            data_commit:
              parameterType: STRING
            plan:
              parameterType: STRING
        outputDefinitions:
          parameters:
            Output:
              parameterType: STRING
            request:
              parameterType: STRING
      comp-train:
        executorLabel: exec-train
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
          parameters:
            weights:
              parameterType: STRING
    deploymentSpec:
      executors:
        exec-blocked-inconclusive:
          container:
            args:
            - --executor_input
            - '{{$}}'
            - --function_to_execute
            - blocked_inconclusive
            - --disable_artifact_previews
            command:
            - sh
            - -ec
            - 'program_path=$(mktemp -d)


              printf "%s" "$0" > "$program_path/ephemeral_component.py"

              _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

              '
            - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing\
              \ import *\n\ndef blocked_inconclusive() -> None:\n    \"\"\"Fail, so\
              \ that the run shows as blocked. The gate's task has the report.\"\"\
              \"\n    from flexjudge.pipeline.task import task\n\n    with task(\"\
              blocked\"):\n        raise SystemExit(\"The gate's evidence is inconclusive.\
              \ The candidate is registered, and its report says why.\")\n\n"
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
        exec-blocked-regressed:
          container:
            args:
            - --executor_input
            - '{{$}}'
            - --function_to_execute
            - blocked_regressed
            - --disable_artifact_previews
            command:
            - sh
            - -ec
            - 'program_path=$(mktemp -d)


              printf "%s" "$0" > "$program_path/ephemeral_component.py"

              _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

              '
            - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing\
              \ import *\n\ndef blocked_regressed() -> None:\n    \"\"\"Fail, so that\
              \ the run shows as blocked. The gate's task has the report.\"\"\"\n\
              \    from flexjudge.pipeline.task import task\n\n    with task(\"blocked\"\
              ):\n        raise SystemExit(\"The gate found a regression. The candidate\
              \ is registered as blocked.\")\n\n"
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
        exec-choose:
          container:
            args:
            - --executor_input
            - '{{$}}'
            - --function_to_execute
            - choose
            - --disable_artifact_previews
            command:
            - sh
            - -ec
            - 'program_path=$(mktemp -d)


              printf "%s" "$0" > "$program_path/ephemeral_component.py"

              _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

              '
            - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing\
              \ import *\n\ndef choose(\n    key: str,\n    trials: list[dict[str,\
              \ str]],\n    measured: Input[list[Artifact]],\n    traces: Output[Dataset],\n\
              \    rows: Output[Dataset],\n    model: Output[Model],\n    plot: Output[HTML],\n\
              ) -> NamedTuple(\"outputs\", evaluate_plan=str, register_plan=str):\n\
              \    \"\"\"Pick the winner, plot the curve, and hand the winner's outputs\
              \ on.\"\"\"\n    from collections import namedtuple\n    from pathlib\
              \ import Path\n\n    from flexjudge.pipeline.task import task\n    from\
              \ flexjudge.stages import sweep\n\n    with task(\"choose\") as this:\n\
              \        plans = {trial[\"setting\"]: trial for trial in trials}\n \
              \       folders = [Path(trial.path) for trial in measured]\n       \
              \ result = sweep.choose(key, list(plans), folders, Path(plot.path))\n\
              \        sweep.hand_on(result.winner, folders, sweep.Made(Path(traces.path),\
              \ Path(rows.path), Path(model.path)))\n        this.report(result)\n\
              \    outputs = namedtuple(\"outputs\", [\"evaluate_plan\", \"register_plan\"\
              ])\n    return outputs(plans[result.winner][\"evaluate_plan\"], plans[result.winner][\"\
              register_plan\"])\n\n"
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
        exec-curate:
          container:
            args:
            - --executor_input
            - '{{$}}'
            - --function_to_execute
            - curate
            - --disable_artifact_previews
            command:
            - sh
            - -ec
            - 'program_path=$(mktemp -d)


              printf "%s" "$0" > "$program_path/ephemeral_component.py"

              _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

              '
            - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing\
              \ import *\n\ndef curate(plan: str, data: str, traces: Input[Dataset],\
              \ rows: Output[Dataset]) -> None:\n    \"\"\"Select the training rows.\"\
              \"\"\n    from pathlib import Path\n\n    from flexjudge.params.stages\
              \ import CurateStage\n    from flexjudge.pipeline.task import task\n\
              \    from flexjudge.records import layout\n    from flexjudge.stages\
              \ import curate\n\n    with task(\"curate\", plan, data) as this:\n\
              \        curate.curate(\n            this.workspace, Path(traces.path,\
              \ layout.TRACES), Path(rows.path, layout.ROWS), this.params(CurateStage)\n\
              \        )\n\n"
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
        exec-distill:
          container:
            args:
            - --executor_input
            - '{{$}}'
            - --function_to_execute
            - distill
            - --disable_artifact_previews
            command:
            - sh
            - -ec
            - 'program_path=$(mktemp -d)


              printf "%s" "$0" > "$program_path/ephemeral_component.py"

              _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

              '
            - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing\
              \ import *\n\ndef distill(plan: str, data: str, occasion: str, traces:\
              \ Output[Dataset]) -> None:\n    \"\"\"Ask the teacher what no shard\
              \ has asked, and gather the traces. `occasion` is only for the cache's\
              \ sake.\"\"\"\n    from pathlib import Path\n\n    from flexjudge.params.stages\
              \ import DistillStage\n    from flexjudge.pipeline.task import task\n\
              \    from flexjudge.records import layout\n    from flexjudge.stages\
              \ import distill\n\n    with task(\"distill\", plan, data) as this:\n\
              \        distill.distill(this.workspace, Path(traces.path, layout.TRACES),\
              \ this.params(DistillStage))\n\n"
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
        exec-evaluate:
          container:
            args:
            - --executor_input
            - '{{$}}'
            - --function_to_execute
            - evaluate
            - --disable_artifact_previews
            command:
            - sh
            - -ec
            - 'program_path=$(mktemp -d)


              printf "%s" "$0" > "$program_path/ephemeral_component.py"

              _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

              '
            - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing\
              \ import *\n\ndef evaluate(plan: str, data: str, model: Input[Model],\
              \ evidence: Output[Artifact]) -> None:\n    \"\"\"Look up the champion,\
              \ make the judgments that the store lacks, and gather the evidence.\"\
              \"\"\n    from pathlib import Path\n\n    from flexjudge.models.finding\
              \ import local_model\n    from flexjudge.params.stages import EvaluateStage\n\
              \    from flexjudge.pipeline import checkpoints\n    from flexjudge.pipeline.task\
              \ import task\n    from flexjudge.stages import evaluate\n\n    with\
              \ task(\"evaluate\", plan, data) as this:\n        candidate = local_model(checkpoints.folder_of(this.workspace,\
              \ Path(model.path)))\n        evaluate.evaluate(this.workspace, candidate,\
              \ Path(evidence.path), this.params(EvaluateStage), this.policy)\n\n"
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
            - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing\
              \ import *\n\ndef finish(promotes: bool) -> None:\n    \"\"\"Post the\
              \ outcome to the webhook, and close the MLflow runs that were left open.\"\
              \"\"\n    from flexjudge.pipeline import outcome\n    from flexjudge.pipeline.task\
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
        exec-gate:
          container:
            args:
            - --executor_input
            - '{{$}}'
            - --function_to_execute
            - gate
            - --disable_artifact_previews
            command:
            - sh
            - -ec
            - 'program_path=$(mktemp -d)


              printf "%s" "$0" > "$program_path/ephemeral_component.py"

              _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

              '
            - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing\
              \ import *\n\ndef gate(\n    evidence: Input[Artifact],\n    decision:\
              \ Output[Artifact],\n    report: Output[HTML],\n    summary: Output[Markdown],\n\
              \    metrics: Output[Metrics],\n) -> None:\n    \"\"\"Decide, and write\
              \ the report.\"\"\"\n    from pathlib import Path\n\n    from flexjudge\
              \ import progress\n    from flexjudge.pipeline.task import task\n  \
              \  from flexjudge.records.decision import REPORT_FILE, SUMMARY_FILE\n\
              \    from flexjudge.stages import gate\n\n    with task(\"gate\"):\n\
              \        made = gate.gate(Path(evidence.path), Path(decision.path))\n\
              \        Path(report.path).write_bytes(Path(decision.path, REPORT_FILE).read_bytes())\n\
              \        Path(summary.path).write_bytes(Path(decision.path, SUMMARY_FILE).read_bytes())\n\
              \        metrics.metadata.update(made.metrics)\n        progress.note(made.decision)\n\
              \n"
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
            - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing\
              \ import *\n\ndef lookup(plan: str) -> NamedTuple(\n    \"outputs\"\
              ,\n    distill_data=str,\n    curate_data=str,\n    train_data=str,\n\
              \    evaluate_data=str,\n    data_commit=str,\n    occasion=str,\n \
              \   store_state=str,\n):\n    \"\"\"Find out what the data and the store\
              \ are now.\"\"\"\n    from collections import namedtuple\n\n    from\
              \ flexjudge.pipeline.lookup import Lookup, look_up\n    from flexjudge.pipeline.task\
              \ import task\n\n    with task(\"lookup\") as this:\n        found =\
              \ look_up(this.workspace, Lookup.model_validate_json(plan))\n    outputs\
              \ = namedtuple(\n        \"outputs\", \"distill_data curate_data train_data\
              \ evaluate_data data_commit occasion store_state\"\n    )\n    data\
              \ = found.data\n    return outputs(\n        data.distill, data.curate,\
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
        exec-measure-trial:
          container:
            args:
            - --executor_input
            - '{{$}}'
            - --function_to_execute
            - measure_trial
            - --disable_artifact_previews
            command:
            - sh
            - -ec
            - 'program_path=$(mktemp -d)


              printf "%s" "$0" > "$program_path/ephemeral_component.py"

              _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

              '
            - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing\
              \ import *\n\ndef measure_trial(\n    plan: str,\n    data: str,\n \
              \   value: str,\n    traces: Input[Dataset],\n    rows: Input[Dataset],\n\
              \    model: Input[Model],\n    trial: Output[Artifact],\n) -> None:\n\
              \    \"\"\"Measure a trial on the selection half of each suite, and\
              \ keep with its scores what registration would need.\"\"\"\n    from\
              \ pathlib import Path\n\n    from flexjudge.params.stages import EvaluateStage\n\
              \    from flexjudge.pipeline import checkpoints\n    from flexjudge.pipeline.task\
              \ import task\n    from flexjudge.stages import sweep\n\n    with task(\"\
              measure\", plan, data) as this:\n        checkpoint = checkpoints.folder_of(this.workspace,\
              \ Path(model.path))\n        sweep.measure_trial(\n            this.workspace,\
              \ value, checkpoint, Path(trial.path), this.params(EvaluateStage).evaluate,\
              \ this.policy\n        )\n        sweep.keep_records(sweep.Made(Path(traces.path),\
              \ Path(rows.path), Path(model.path)), Path(trial.path))\n\n"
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
        exec-register:
          container:
            args:
            - --executor_input
            - '{{$}}'
            - --function_to_execute
            - register
            - --disable_artifact_previews
            command:
            - sh
            - -ec
            - 'program_path=$(mktemp -d)


              printf "%s" "$0" > "$program_path/ephemeral_component.py"

              _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

              '
            - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing\
              \ import *\n\ndef register(\n    plan: str,\n    data_commit: str,\n\
              \    traces: Input[Dataset],\n    rows: Input[Dataset],\n    model:\
              \ Input[Model],\n    evidence: Input[Artifact],\n    decision: Input[Artifact],\n\
              \    request: OutputPath(str),\n) -> str:\n    \"\"\"Store the candidate\
              \ as a version, and return the decision. A local condition reads no\
              \ named output.\"\"\"\n    import json\n    from pathlib import Path\n\
              \n    from flexjudge.params.stages import ReleaseStage\n    from flexjudge.pipeline\
              \ import checkpoints, outcome\n    from flexjudge.pipeline.task import\
              \ task\n    from flexjudge.records import layout\n    from flexjudge.stages\
              \ import register\n\n    with task(\"register\", plan) as this, checkpoints.with_its_summary(this.workspace,\
              \ Path(model.path)) as checkpoint:\n        outputs = register.Outputs(\n\
              \            traces=Path(traces.path, layout.TRACES),\n            rows=Path(rows.path,\
              \ layout.ROWS),\n            checkpoint=checkpoint,\n            evidence=Path(evidence.path),\n\
              \            decision=Path(decision.path),\n        )\n        made\
              \ = register.register(this.workspace, outputs, this.params(ReleaseStage),\
              \ data_commit or None)\n        reached = outcome.Reached(\n       \
              \     version=made.version,\n            decision=made.decision.decision,\n\
              \            wants_labels=made.decision.waits and not made.objection,\n\
              \        )\n        outcome.record(this.workspace, \"register\", reached)\n\
              \        this.report(made)\n    Path(request).write_text(json.dumps({\"\
              model\": f\"v{made.version}\", \"automatic\": True}))\n    return made.decision.decision\n\
              \n"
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
        exec-train:
          container:
            args:
            - --executor_input
            - '{{$}}'
            - --function_to_execute
            - train
            - --disable_artifact_previews
            command:
            - sh
            - -ec
            - 'program_path=$(mktemp -d)


              printf "%s" "$0" > "$program_path/ephemeral_component.py"

              _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

              '
            - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing\
              \ import *\n\ndef train(\n    plan: str, data: str, store_state: str,\
              \ rows: Input[Dataset], model: Output[Model], weights: OutputPath(str)\n\
              ) -> None:\n    \"\"\"Fine-tune the base on text-only rows. `store_state`\
              \ is only for the cache's sake.\"\"\"\n    from functools import partial\n\
              \    from pathlib import Path\n\n    from flexjudge.params.stages import\
              \ TrainStage\n    from flexjudge.pipeline.checkpoints import train_and_store\n\
              \    from flexjudge.pipeline.task import task\n    from flexjudge.records\
              \ import layout\n    from flexjudge.stages import train\n\n    with\
              \ task(\"train\", plan, data) as this:\n        rows_file = Path(rows.path,\
              \ layout.ROWS)\n        training = partial(train.train, this.workspace,\
              \ rows_file, params=this.params(TrainStage))\n        digest = train_and_store(this.workspace,\
              \ training, this.plan, data, rows_file, Path(model.path))\n    Path(weights).write_text(digest)\n\
              \n"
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
      description: Train once for each value of a parameter, choose on half of each
        suite, and gate the winner on the other half.
      name: flexjudge-sweep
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
                pipelinechannel--key:
                  componentInputParameter: key
                pipelinechannel--lookup_plan:
                  componentInputParameter: lookup_plan
                pipelinechannel--node_selector:
                  componentInputParameter: node_selector
                pipelinechannel--ops_image:
                  componentInputParameter: ops_image
                pipelinechannel--secret:
                  componentInputParameter: secret
                pipelinechannel--teacher_cpu:
                  componentInputParameter: teacher_cpu
                pipelinechannel--teacher_gpus:
                  componentInputParameter: teacher_gpus
                pipelinechannel--teacher_memory:
                  componentInputParameter: teacher_memory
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
                pipelinechannel--trials:
                  componentInputParameter: trials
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
          key:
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
          trials:
            parameterType: LIST
    schemaVersion: 2.1.0
    sdkVersion: kfp-2.18.2
  platformSpec:
    platforms:
      kubernetes:
        deploymentSpec:
          executors:
            exec-blocked-inconclusive:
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
            exec-blocked-regressed:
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
            exec-choose:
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
            exec-curate:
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
            exec-distill:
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
            exec-evaluate:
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
            exec-gate:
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
            exec-measure-trial:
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
            exec-register:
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
            exec-train:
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
