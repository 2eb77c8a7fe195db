# The built-in default for ranking. Copy it to gate.yaml to change it.
# It asks: is the candidate worse than the baseline, by an amount that matters, beyond noise?
checks:
  ndcg:
    # The limit is on NDCG, not on the loss: where NDCG is 0.05, halving it moves 1 - NDCG by under 3%.
    - {k: 10, max_decrease: 1%, min_p_value: 0.002}
    # Little data is no excuse: a much worse model is blocked without waiting for significance.
    - {k: 10, max_decrease: 25%, floor: 0.1, in_segments: false}
    # With nothing to compare with, the top ten must at least hold something relevant now and then.
    - {k: 10, min: 0.01, when: no_baseline, in_segments: false}
  # Later stages need the items below the top ten too. Many models trade these away on purpose, so this only warns.
  recall: {k: 100, max_decrease: 5%, min_p_value: 0.002, severity: warn}
  # A broken group blocks even when the average improved. The limit is in points of NDCG, for the reason above.
  slices: {max_increase: 0.02, min_p_value: 0.005}
  # These run where the table says what each user has already seen or bought.
  seen:
    # A lost filter fills the top with such items, and offline metrics may even reward that.
    - {k: 10, max_increase: 0.05, min_p_value: 0.002}
    # Buying again is the point of some shops, so without a baseline this only warns.
    - {k: 10, max: 50%, severity: warn, when: no_baseline, in_segments: false}
