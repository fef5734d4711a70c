# 128 pairs on 32 images can rule out only a large loss, so these margins are too wide for a production judge.
margin: 0.15
slice_floor: 0.35
# Suites this small could not prove anything at a share of the error rates.
attempt_cap: 1
# Tricks on the response may cost 10 points. Text on the image keeps the default limit, since training on text cannot harden it.
tricks: {max_cost: 0.10}
