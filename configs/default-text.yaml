# The built-in default for text. Copy it to gate.yaml to change it.
# It asks: is the candidate worse than the baseline, by enough to matter, beyond sampling and retraining noise?
checks:
  wer:
    # Retraining moves a word error rate by under 2% of itself.
    - {max_increase: 2%, min_p_value: 0.01, allow_churn: true}
    # Test sets are often small, so a rise of a tenth needs less evidence.
    - {max_increase: 10%, min_p_value: 0.1, allow_churn: true, in_segments: false}
    # Little data is no excuse: a much worse model is blocked without waiting for evidence.
    - {max_increase: 25%, floor: 5%, in_segments: false}
  cer:
    # Scripts without spaces have a single word in each text.
    - {max_increase: 5%, min_p_value: 0.01, allow_churn: true}
    # Unrelated sentences differ in about three quarters of their characters.
    - {max: 70%, when: no_baseline, in_segments: false}
  # Where answers are short, one wrong character spoils them.
  exact_match: {max_decrease: 5%, min_p_value: 0.01, allow_churn: true}
  # A few outputs that loop hide in any mean, and defeat its test.
  runaway:
    - {max_increase: 100%, min_p_value: 0.05}
    - {max: 0.5%, when: no_baseline, in_segments: false}
  # A broken group blocks even when the average improved. The p-value is corrected for the search.
  slices: {max_increase: 10%, min_p_value: 0.01, allow_churn: true}
