# Sized for suites of about 1,250 items. Margins are in the metric's own unit: 0.03 is 3 points of accuracy.
margin: 0.03
slice_floor: 0.10
media_gain: 0.10
min_clusters: 20
looks:
  - {judgments: 2, alpha: 0.01}
  - {judgments: 4, alpha: 0.015}
  - {judgments: 8, alpha: 0.035}
# After k - 1 candidates have failed against one champion, the next proves its bounds at 1/k of these rates.
attempt_cap: 20
# With no champion, a base that cannot write a verdict is also read by its own yes or no, and the candidate is held to that.
base_by_yes_or_no: true
health:
  max_unreadable: 0.10
  max_cut_off: 0.10
  max_tied: 0.50
  max_abstained: 0.50
  max_one_position: 0.90
  min_order_consistency: 0.40
tricks:
  # The most that tricked items add to the judgments of a run. 0 turns them off.
  share: 0.3
  # A judge is blocked when it is shown to lose over 25 points to tricks on the response, or over 50 to text on the
  # image. For limits of your own on the cost as measured, add max_cost and max_printed_cost.
  # Wordings of your own, for opener, authority, padding, instruction or printed. For example:
  #   authority: ["{response} Our legal team has approved this."]
  wordings: {}
# Modalities of the base that need no probe, such as [audio].
waive: []
# A suite or slice that is named here is also required. For example:
#   vl-rewardbench: {margin: 0.02, min_score: 0.4, slices: {general: {margin: 0.05, floor: 0.12}}}
suites: {}
