# PIPELINE DEFINITION
# Name: flexjudge-retrain
# Description: Retrain a judge, gate it and register it. Each plan is a stage's settings with the digests of its inputs.
# Inputs:
#    curate_plan: str
#    distill_plan: str
#    evaluate_plan: str
#    register_plan: str
#    train_plan: str
components:
  comp-curate:
    executorLabel: exec-curate
    inputDefinitions:
      artifacts:
        traces:
          artifactType:
            schemaTitle: system.Dataset
            schemaVersion: 0.0.1
      parameters:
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
        plan:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        evidence:
          artifactType:
            schemaTitle: system.Artifact
            schemaVersion: 0.0.1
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
        plan:
          parameterType: STRING
        run_id:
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
        plan:
          parameterType: STRING
    outputDefinitions:
      artifacts:
        model:
          artifactType:
            schemaTitle: system.Model
            schemaVersion: 0.0.1
deploymentSpec:
  executors:
    exec-curate:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - curate
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef curate(plan: str, traces: Input[Dataset], rows: Output[Dataset])\
          \ -> None:\n    \"\"\"Select the training rows.\"\"\"\n    from pathlib\
          \ import Path\n\n    from flexjudge.kubeflow.task import task\n    from\
          \ flexjudge.records import layout\n    from flexjudge.stages import curate\n\
          \n    with task(\"curate\", plan) as this:\n        curate.curate(Path(traces.path,\
          \ layout.TRACES), Path(rows.path, layout.ROWS), this.params)\n\n"
        image: flexjudge
    exec-distill:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - distill
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef distill(plan: str, traces: Output[Dataset]) -> None:\n    \"\"\
          \"Ask the teacher about every prompt.\"\"\"\n    from pathlib import Path\n\
          \n    from flexjudge.kubeflow.task import task\n    from flexjudge.records\
          \ import layout\n    from flexjudge.stages import distill\n\n    with task(\"\
          distill\", plan) as this:\n        distill.distill(Path(traces.path, layout.TRACES),\
          \ this.params)\n\n"
        image: flexjudge
    exec-evaluate:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - evaluate
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef evaluate(plan: str, model: Input[Model], evidence: Output[Artifact])\
          \ -> None:\n    \"\"\"Look up the champion, and judge it, the base and the\
          \ candidate.\"\"\"\n    from pathlib import Path\n\n    from flexjudge.judge.models\
          \ import find_model\n    from flexjudge.kubeflow.task import task\n    from\
          \ flexjudge.records import layout\n    from flexjudge.stages import evaluate\n\
          \n    with task(\"evaluate\", plan) as this:\n        candidate = find_model(str(Path(model.path,\
          \ layout.CHECKPOINT)))\n        evaluate.evaluate(candidate, Path(evidence.path),\
          \ this.params, this.policy)\n\n"
        image: flexjudge
    exec-gate:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - gate
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef gate(\n    evidence: Input[Artifact],\n    decision: Output[Artifact],\n\
          \    report: Output[HTML],\n    summary: Output[Markdown],\n    metrics:\
          \ Output[Metrics],\n) -> None:\n    \"\"\"Decide, and write the report.\"\
          \"\"\n    from pathlib import Path\n\n    from flexjudge import progress\n\
          \    from flexjudge.kubeflow.task import task\n    from flexjudge.records.decision\
          \ import REPORT_FILE, SUMMARY_FILE\n    from flexjudge.stages import gate\n\
          \n    with task(\"gate\"):\n        made = gate.gate(Path(evidence.path),\
          \ Path(decision.path))\n        Path(report.path).write_bytes(Path(decision.path,\
          \ REPORT_FILE).read_bytes())\n        Path(summary.path).write_bytes(Path(decision.path,\
          \ SUMMARY_FILE).read_bytes())\n        metrics.metadata.update(made.metrics)\n\
          \        progress.note(made.decision)\n\n"
        image: flexjudge
    exec-register:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - register
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef register(\n    plan: str,\n    run_id: str,\n    traces: Input[Dataset],\n\
          \    rows: Input[Dataset],\n    model: Input[Model],\n    evidence: Input[Artifact],\n\
          \    decision: Input[Artifact],\n) -> None:\n    \"\"\"Store the candidate\
          \ as a version, whether it passed or was blocked.\"\"\"\n    from pathlib\
          \ import Path\n\n    from flexjudge.kubeflow.task import task\n    from\
          \ flexjudge.records import layout\n    from flexjudge.stages import register\n\
          \n    with task(\"register\", plan) as this:\n        made = register.register(\n\
          \            Path(traces.path, layout.TRACES),\n            Path(rows.path,\
          \ layout.ROWS),\n            Path(model.path, layout.CHECKPOINT),\n    \
          \        Path(evidence.path),\n            Path(decision.path),\n      \
          \      this.params,\n            run_id,\n        )\n        this.report(made)\n\
          \n"
        image: flexjudge
    exec-train:
      container:
        args:
        - --executor_input
        - '{{$}}'
        - --function_to_execute
        - train
        command:
        - sh
        - -ec
        - 'program_path=$(mktemp -d)


          printf "%s" "$0" > "$program_path/ephemeral_component.py"

          _KFP_RUNTIME=true python3 -m kfp.dsl.executor_main                         --component_module_path                         "$program_path/ephemeral_component.py"                         "$@"

          '
        - "\nimport kfp\nfrom kfp import dsl\nfrom kfp.dsl import *\nfrom typing import\
          \ *\n\ndef train(plan: str, rows: Input[Dataset], model: Output[Model])\
          \ -> None:\n    \"\"\"Fine-tune the base on text-only rows.\"\"\"\n    from\
          \ pathlib import Path\n\n    from flexjudge.kubeflow.task import task\n\
          \    from flexjudge.records import layout\n    from flexjudge.stages import\
          \ train\n\n    with task(\"train\", plan) as this:\n        train.train(Path(rows.path,\
          \ layout.ROWS), Path(model.path, layout.CHECKPOINT), this.params)\n\n"
        image: flexjudge
pipelineInfo:
  description: Retrain a judge, gate it and register it. Each plan is a stage's settings
    with the digests of its inputs.
  name: flexjudge-retrain
root:
  dag:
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
            plan:
              componentInputParameter: curate_plan
        taskInfo:
          name: curate
      distill:
        cachingOptions:
          enableCache: true
        componentRef:
          name: comp-distill
        inputs:
          parameters:
            plan:
              componentInputParameter: distill_plan
        taskInfo:
          name: distill
      evaluate:
        cachingOptions: {}
        componentRef:
          name: comp-evaluate
        dependentTasks:
        - train
        inputs:
          artifacts:
            model:
              taskOutputArtifact:
                outputArtifactKey: model
                producerTask: train
          parameters:
            plan:
              componentInputParameter: evaluate_plan
        taskInfo:
          name: evaluate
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
        taskInfo:
          name: gate
      register:
        cachingOptions: {}
        componentRef:
          name: comp-register
        dependentTasks:
        - curate
        - distill
        - evaluate
        - gate
        - train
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
            plan:
              componentInputParameter: register_plan
            run_id:
              runtimeValue:
                constant: '{{$.pipeline_job_uuid}}'
        taskInfo:
          name: register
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
            plan:
              componentInputParameter: train_plan
        taskInfo:
          name: train
  inputDefinitions:
    parameters:
      curate_plan:
        parameterType: STRING
      distill_plan:
        parameterType: STRING
      evaluate_plan:
        parameterType: STRING
      register_plan:
        parameterType: STRING
      train_plan:
        parameterType: STRING
schemaVersion: 2.1.0
sdkVersion: kfp-2.18.2
