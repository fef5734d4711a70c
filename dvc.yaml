# The KFP pipeline's stages, as DVC runs them. Keep prompts, templates and recorded replies under data/train,
# and suites and probes under data/suites, so that a change to one reruns the stages after it.
vars:
  - profile: laptop

stages:
  distill:
    cmd: flexjudge distill --profile ${profile}
    # It looks ahead to curation, so as to ask the teacher for nothing that would be dropped.
    deps: [data/train, data/suites]
    params:
      - params/${profile}.yaml: [teacher, prompt, distill, registry, student, curate, evaluate]
    outs: [build/distill]
  curate:
    cmd: flexjudge curate --profile ${profile}
    deps: [build/distill, data/suites]
    params:
      - params/${profile}.yaml: [student, prompt, curate, evaluate]
    outs: [build/curate]
  train:
    cmd: flexjudge train --profile ${profile}
    deps: [build/curate]
    params:
      - params/${profile}.yaml: [student, prompt, judge, train]
    outs:
      # The store keeps the weights once they are registered.
      - build/train/checkpoint: {cache: false}
      - build/train/checkpoint.summary.json
      - build/train/checkpoint.loss.csv
  evaluate:
    cmd: flexjudge evaluate --for-gate --profile ${profile}
    deps: [build/train/checkpoint, data/suites, params/policies]
    params:
      - params/${profile}.yaml: [student, evaluate, gate, registry]
    outs: [build/evaluate]
  gate:
    # A blocked candidate is registered too, so the next stage is the one that exits with the gate's code.
    cmd: flexjudge gate --evidence build/evaluate --out build/gate --exit-zero
    deps: [build/evaluate]
    outs: [build/gate/decision.json, build/gate/report.html, build/gate/summary.md, build/gate/metrics.json]
  register:
    cmd: flexjudge register --profile ${profile} --out build/version.json
    deps: [build/distill, build/curate, build/train/checkpoint, build/evaluate, build/gate/decision.json]
    params:
      - params/${profile}.yaml: [registry]
    outs:
      - build/version.json: {cache: false}

metrics:
  - build/gate/metrics.json
plots:
  - build/train/checkpoint.loss.csv: {x: step, y: loss}
