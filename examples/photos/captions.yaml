# The laptop judge, gated on your own caption pairs. Put them in data/suites/captions/pairs.jsonl.
student:
  model: HuggingFaceTB/SmolVLM2-500M-Video-Instruct
teacher:
  model: rules
prompt: {style: brief, answer: yes_no, compare: alone}
judge:
  scores: expected
  precision: int8
  decoding: {temperature: 0, max_new_tokens: 32}
  media: {image_edge: 512, video_frames: 2}
distill:
  prompts: {source: "generated:descriptions", limit: 300}
curate:
  {rows: 120, single_share: 1, five_share: 0, pair_tokens: 0, single_tokens: 0, pick: random, max_tokens: 1024, harden: 0.35}
train: {weights: attention, keep_base: 0.4, learning_rate: 1.0e-4, schedule: linear, batch_size: 4}
evaluate:
  batch_size: 64
  suites:
    captions: {source: data/suites/captions/pairs.jsonl, needs_media: true}
  # Caption pairs make no multiple-choice questions, so perception is probed on generated pictures.
  probes:
    perception: {source: "generated:images", limit: 128}
gate:
  # Unlike `laptop-strict`, this waives video. The first candidate is still held to its base's own yes or no.
  policy: laptop
