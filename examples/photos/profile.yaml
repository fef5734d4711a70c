# The judge of `laptop-pairs`, gated on your own photographs. Put them in data/suites/photos, with one folder for each class.
student:
  model: HuggingFaceTB/SmolVLM2-256M-Video-Instruct
teacher:
  model: rules
prompt: {style: brief, answer: scores, rank: pairs}
judge:
  decoding: {temperature: 0, max_new_tokens: 56}
  media: {image_edge: 512, video_frames: 2}
distill:
  prompts: {source: "generated:everyday", limit: 500}
curate:
  {rows: 400, single_share: 0.25, five_share: 0, pair_tokens: 0, single_tokens: 0, pick: random, max_tokens: 1024, harden: 0.3}
train: {weights: attention, learning_rate: 3.0e-4, schedule: linear, batch_size: 4}
evaluate:
  batch_size: 128
  # A photo gives two pairs and one probe. The limits keep a large folder to 128 photos, spread over its classes.
  suites:
    photos: {source: "imagefolder:data/suites/photos", limit: 256, needs_media: true}
  probes:
    perception: {source: "imagefolder:data/suites/photos", limit: 128}
gate:
  policy: laptop
