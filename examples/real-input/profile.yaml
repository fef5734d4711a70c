# A 256M model, taught by GPT-3.5's recorded reasons on PandaLM. convert.py writes the data.
student: {model: HuggingFaceTB/SmolVLM2-256M-Video-Instruct}
teacher: {model: data/train/gpt-3.5.jsonl}
prompt: {style: brief, answer: choice}
judge:
  decoding: {temperature: 0, max_new_tokens: 64}
  media: {image_edge: 512}
distill:
  prompts: {source: data/train/pandalm.jsonl, licence: Apache-2.0}
curate: {rows: 100, single_share: 0, five_share: 0, pair_tokens: 0, pick: random}
train: {learning_rate: 1.0e-4, schedule: linear, batch_size: 4}
evaluate:
  suites:
    mj-bench: {source: data/suites/mj-bench.jsonl, licence: MIT}
    pandalm: {source: data/suites/pandalm.jsonl, licence: Apache-2.0}
  probes:
    perception: {source: "generated:images", limit: 128}
gate: {policy: laptop}
registry: {name: pandalm}
