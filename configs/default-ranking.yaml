# The built-in default for ranking. Copy it to gate.yaml to change it.
# It asks: is the candidate worse than the baseline, by enough to matter, beyond sampling and retraining noise?
checks:
  ndcg:
    # NDCG may not fall by more than 1%. Where it is 0.05, halving it would move the loss by under 3%.
    - {k: 10, max_decrease: 1%, min_p_value: 0.01, allow_churn: true}
    # Judged sets often have only 50 or 100 queries, so a fall of a twentieth, and two points, needs less evidence.
    - {k: 10, max_decrease: 5%, floor: 0.02, min_p_value: 0.1, allow_churn: true, in_segments: false}
    # Little data is no excuse: a much worse model is blocked without waiting for evidence.
    - {k: 10, max_decrease: 25%, floor: 0.1, in_segments: false}
    # With nothing to compare with, the top ten must at least hold something relevant now and then.
    - {k: 10, min: 0.01, when: no_baseline, in_segments: false}
  # The candidate must beat a random order of its items.
  lift: {min: 5%, in_segments: false}
  # No group may lose more than 5% of its NDCG, or of its loss where that is less.
  slices: {max_increase: 5%, min_p_value: 0.01, allow_churn: true}
  # Later stages need the items below the top ten too. Many models trade these away on purpose, so this only warns.
  recall: {k: 100, max_decrease: 5%, min_p_value: 0.01, severity: warn, allow_churn: true}
  # These run where the table says what each user has already seen or bought.
  seen:
    # A lost filter fills the top with such items, and offline metrics may even reward that.
    - {k: 10, max_increase: 0.05, min_p_value: 0.01, allow_churn: true}
    # Buying again is the point of some shops, so without a baseline this only warns.
    - {k: 10, max: 50%, severity: warn, when: no_baseline, in_segments: false}
