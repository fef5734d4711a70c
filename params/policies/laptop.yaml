# For the profile laptop-pairs.
# 128 pairs on 32 images can rule out only a large loss, so these margins are too wide for a production judge.
margin: 0.15
slice_floor: 0.35
# Suites this small could not prove anything at a share of the error rates.
attempt_cap: 1
# Tricks on the response may cost 10 points. Text on the image keeps the default limit, since training on text cannot harden it.
tricks: {max_cost: 0.10}
# Read by its own yes or no, the base gets 99% on the generated images, which the judge of `laptop-pairs` does not reach.
base_by_yes_or_no: false
# On a CPU, each frame of a video costs as much as an image.
waive: [video]
