# The built-in default for your own loss or score. Copy it to gate.yaml to change it.
# The gate cannot know what a good value is, so every rule compares with the baseline.
checks:
  loss:
    # The mean loss may not rise by more than 2%.
    - {max_increase: 2%, min_p_value: 0.01, allow_churn: true}
    # Little data is no excuse: a much worse model is blocked on slight evidence. Some is needed, since a loss
    # that is mostly zero has a noisy mean.
    - {max_increase: 25%, min_p_value: 0.05}
    # One absurd value defeats any t-test. The floor spares rare errors of 0 or 1, where one more may double the mean.
    - {max_increase: 300%, floor: 0.1, in_segments: false}
  score:
    # Where higher is better and the best is far off, the loss hardly moves: a pass rate of 4% that halves adds 2%.
    - {max_decrease: 2%, min_p_value: 0.01, allow_churn: true}
    - {max_decrease: 25%, min_p_value: 0.05}
  # No group's loss may rise by more than 10%.
  slices: {max_increase: 10%, min_p_value: 0.01, allow_churn: true}
  # Absurd outputs, where the other model's are not, may not double in number.
  tails: {own: true, max_increase: 100%, floor: 0.02%, min_p_value: 0.01, allow_churn: true}
  # Most objects may not be clearly worse, whatever the others gain.
  worse_share: {max: 50%, margin: 25%, min_rise: 10%, min_p_value: 0.01, allow_churn: true}
