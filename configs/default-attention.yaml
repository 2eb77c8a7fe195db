# The built-in default for the attention of text-to-speech models. Copy it to gate.yaml to change it.
# It asks: is the candidate worse than the baseline, by enough to matter, beyond sampling and retraining noise?
checks:
  loss:
    # A sound model's loss is near zero, where a relative change means little: hence the floor.
    - {max_increase: 10%, floor: 0.005, min_p_value: 0.01, allow_churn: true}
    # Little data is no excuse: a much worse model is blocked without waiting for evidence.
    - {max_increase: 100%, floor: 0.1, in_segments: false}
    # Attention must beat weights spread evenly, whose loss is about 0.58.
    - {max: 0.45, in_segments: false}
  # A broken group blocks even when the average improved. The p-value is corrected for the search.
  slices: {max_increase: 0.02, min_p_value: 0.01, allow_churn: true}
  # Listeners hear a dropped or doubled word, though it hardly leaves the diagonal.
  skipped:
    - {max_increase: 25%, floor: 1%, min_p_value: 0.01, allow_churn: true}
    - {max: 20%, severity: warn, when: no_baseline, in_segments: false}
  repeated:
    - {max_increase: 25%, floor: 1%, min_p_value: 0.01, allow_churn: true}
    - {max: 20%, severity: warn, when: no_baseline, in_segments: false}
  # Blurred attention mumbles. Architectures differ in how sharp it is, so only a large fall blocks.
  focus:
    - {max_decrease: 10%, min_p_value: 0.01, allow_churn: true, severity: warn}
    - {max_decrease: 30%, min_p_value: 0.01, allow_churn: true}
