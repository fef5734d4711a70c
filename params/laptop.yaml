# A judge of hallucination on two CPU cores. It says whether each response is accurate, and is read by how sure it is.
student:
  model: HuggingFaceTB/SmolVLM2-500M-Video-Instruct
teacher:
  # Rule-based: models small enough for a laptop are at chance as teachers.
  model: rules
prompt:
  style: brief
  answer: yes_no
  compare: alone
judge:
  scores: expected
  precision: int8
  decoding: {temperature: 0, max_new_tokens: 32}
  media: {image_edge: 512, video_frames: 2}
distill:
  prompts: {source: "generated:descriptions", limit: 300}
curate:
  rows: 120
  single_share: 1
  five_share: 0
  pair_tokens: 0
  single_tokens: 0
  pick: random
  max_tokens: 1024
  harden: 0.35
train:
  weights: attention
  keep_base: 0.4
  learning_rate: 1.0e-4
  schedule: linear
  batch_size: 4
evaluate:
  batch_size: 64
  suites:
    images: {source: "generated:described-images", limit: 128, needs_media: true}
    videos: {source: "generated:described-videos", limit: 96, needs_media: true}
    text: {source: "generated:descriptions", limit: 64, seed: 1}
  probes:
    perception: {source: "generated:images", limit: 128}
    motion: {source: "generated:videos", limit: 128}
gate:
  policy: laptop-strict
registry:
  name: flexjudge
serving: {}
