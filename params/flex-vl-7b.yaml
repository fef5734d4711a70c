# The Flex-Judge recipe on Qwen2.5-VL, for one node with four 80 GB GPUs. `flexjudge fetch` fills the folders.
student:
  model: Qwen/Qwen2.5-VL-7B-Instruct
teacher:
  model: nuojohnchen/JudgeLRM-7B
  engine: vllm
  # Without the opening tag, JudgeLRM gives scores and no reasoning.
  decoding: {temperature: 0.1, top_p: 0.95, max_new_tokens: 4096, start: "<think>\n"}
prompt:
  style: full
judge:
  engine: vllm
  decoding: {temperature: 0.6, top_p: 0.95, max_new_tokens: 4096}
distill:
  prompts: {source: judgelm-100k, folder: data/train/judgelm-100k}
  seeds: [13, 79]
  both_orders: false
  shards: 8
  batch_size: 512
curate:
  rows: 1000
  single_share: 0.5
  five_share: 0.5
  pair_tokens: 750
  single_tokens: 375
  max_tokens: 4096
train:
  learning_rate: 1.0e-5
  schedule: cosine
  warmup: 0.05
  epochs: 1
  batch_size: 2
  rows_per_step: 32
  betas: [0.9, 0.95]
  weight_decay: 1.0e-4
  embeddings: true
  gpu: true
  zero: 3
  offload_optimizer: true
evaluate:
  batch_size: 256
  suites:
    vl-rewardbench: {source: vl-rewardbench, folder: data/suites/vl-rewardbench}
    judgelm: {source: judgelm, folder: data/suites/judgelm}
    images: {source: "generated:images", limit: 1600, needs_media: true}
  probes:
    mmmu-pro: {source: mmmu-pro, folder: data/suites/mmmu-pro}
    perception: {source: "generated:images", limit: 1600}
    motion: {source: "generated:videos", limit: 1600}
gate:
  policy: default
registry:
  name: flex-vl-7b
serving:
  name: flex-vl-7b
cluster:
  gpus: {teacher: 2, train: 4, judge: 1}
  # The optimizer's state for 7B parameters is held in training's main memory.
  memory: {teacher: 64Gi, train: 240Gi, judge: 64Gi}
