# A smaller judge, which reasons on both responses together. It names what is in a picture, and catches no hallucination.
student:
  model: HuggingFaceTB/SmolVLM2-256M-Video-Instruct
teacher:
  # Rule-based: models small enough for a laptop are at chance as teachers.
  model: rules
prompt:
  style: brief
  answer: scores
  # It is trained on one and two responses, so it ranks more by comparing every two.
  rank: pairs
judge:
  decoding: {temperature: 0, max_new_tokens: 56}
  # At 256 pixels this model loses most of its perception.
  media: {image_edge: 512, video_frames: 2}
distill:
  prompts: {source: "generated:everyday", limit: 500}
curate:
  rows: 400
  single_share: 0.25
  five_share: 0
  pair_tokens: 0
  single_tokens: 0
  pick: random
  max_tokens: 1024
  harden: 0.3
train:
  # Tuning the whole decoder this far costs it part of its sight.
  weights: attention
  learning_rate: 3.0e-4
  schedule: linear
  batch_size: 4
evaluate:
  batch_size: 128
  suites:
    images: {source: "generated:images", limit: 128, needs_media: true}
    text: {source: "generated:scenes", limit: 32, seed: 1}
    scoring: {source: "generated:scenes", limit: 32, seed: 2, task: pointwise}
  probes:
    perception: {source: "generated:images", limit: 128}
gate:
  policy: laptop
registry:
  name: flexjudge
serving: {}
