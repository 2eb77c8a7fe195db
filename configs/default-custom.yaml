# The built-in default for your own loss or score. Copy it to gate.yaml to change it.
# The gate cannot know what a good value is, so every rule compares with the baseline.
checks:
  loss:
    # Retraining moves a mean loss by well under 2%.
    - {max_increase: 2%, min_p_value: 0.002}
    # Little data is no excuse: a much worse model is blocked on slight evidence. Some is needed, since a loss
    # that is mostly zero has a noisy mean.
    - {max_increase: 25%, min_p_value: 0.05}
    # One absurd value defeats any t-test. The floor spares rare errors of 0 or 1, where one more may double the mean.
    - {max_increase: 300%, floor: 0.1, in_segments: false}
  score:
    # Where higher is better and the best is far off, the loss hardly moves: a pass rate of 4% that halves adds 2%.
    - {max_decrease: 2%, min_p_value: 0.002}
    - {max_decrease: 25%, min_p_value: 0.05}
  # A broken group blocks even when the average improved. The p-value is corrected for the search.
  slices: {max_increase: 20%, min_p_value: 0.005}
  # A few absurd outputs hide in any mean. Objects that are hard for both models do not count.
  tails: {own: true, max_increase: 100%, floor: 0.02%, min_p_value: 0.001}
  # No equally good model is clearly worse on most objects.
  worse_share: {max: 50%, margin: 25%, min_rise: 10%, min_p_value: 0.001}
