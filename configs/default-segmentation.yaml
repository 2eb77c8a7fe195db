# The built-in default for segmentation. Copy it to gate.yaml to change it.
# It asks: is the candidate worse than the baseline, by enough to matter, beyond sampling and retraining noise?
checks:
  iou:
    # Retraining moves the mean IoU by less than half a point.
    - {max_decrease: 0.005, min_p_value: 0.01, allow_churn: true}
    # Labelled images are often few, so a fall of two points needs less evidence.
    - {max_decrease: 0.02, min_p_value: 0.1, allow_churn: true, in_segments: false}
    # Little data is no excuse: a much worse model is blocked without waiting for evidence.
    - {max_decrease: 0.15, in_segments: false}
    # The mean over the classes shows the loss of a rare one, but a few stray pixels can move it, so this only warns.
    - {average: pooled, max_decrease: 0.02, min_p_value: 0.01, allow_churn: true, severity: warn}
    # The masks must at least overlap the truth.
    - {min: 0.1, in_segments: false}
    # Rightly empty images can carry that mean, so the objects must be found too.
    - {average: pooled, min: 0.1, when: no_baseline, in_segments: false}
  # A broken group blocks even when the average improved. The limit is in points of IoU, and the p-value is corrected
  # for the search.
  slices: {max_increase: 0.02, min_p_value: 0.01, allow_churn: true}
  # Ragged edges barely move the IoU of large objects. True edges are often rough too, so this only warns.
  boundary_error: {max_increase: 0.03, min_p_value: 0.01, allow_churn: true, severity: warn}
