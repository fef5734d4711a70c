# 128 pairs on 32 images can rule out only a large loss, so these margins are too wide for a production judge.
margin: 0.15
slice_floor: 0.35
# Suites this small could not prove anything at a share of the error rates.
attempt_cap: 1
tricks:
  # Tricks on the response may cost 10 points.
  max_cost: 0.10
  # Trained on text alone, the laptop judge believes most answers that are printed on a picture, which is past the default
  # limit of 50 points. Each decision says that the limit is lifted. Remove this line if others can edit your images.
  max_shown_printed_cost: null
