# The built-in default for forecasts, with or without intervals. Copy it to gate.yaml to change it.
# It asks: is the candidate worse than the baseline, by enough to matter, beyond sampling and retraining noise?
# Losses are scaled for each series. docs/5-methods/error-rates.md gives the measured rates of false blocks.
checks:
  loss:
    # The mean loss may not rise by more than 2%.
    - {max_increase: 2%, min_p_value: 0.01, allow_churn: true}
    # A short backtest is no excuse: a quarter more loss blocks without waiting for evidence.
    - {max_increase: 25%, in_segments: false}
  # No series, horizon or other group may lose more than 10%, nor its forecasts move off by a fifth of a typical error.
  slices: {max_increase: 10%, max_shift: 0.2, min_p_value: 0.01, allow_churn: true}
  total_bias:
    # Scaled losses count a small series as much as a large one, so the sum of all may not move off by 5 points more.
    - {max_increase: 0.05, min_p_value: 0.01, allow_churn: true}
    - {max: 25%, min_p_value: 0.01, when: no_baseline}
  # All forecasts together may not move off by more than a quarter of the baseline's typical error: 2% more loss.
  bias: {max_increase: 0.25, unit: baseline, min_p_value: 0.01, allow_churn: true}
  tails:
    # Forecasts that are far off, where the other model's are not, may not triple in number.
    - {own: true, max_increase: 200%, floor: 0.002%, min_p_value: 0.025, allow_churn: true}
    # Absurd ones block without waiting for evidence, from one in a thousand.
    - {own: true, times: 25, max_increase: 200%, floor: 0.08%, in_segments: false}
  # Most forecasts may not be clearly worse, whatever the others gain.
  worse_share: {max: 50%, margin: 25%, min_rise: 10%, min_p_value: 0.01, allow_churn: true}
  # Both models must beat a constant.
  skill: {min: 0.1%, in_segments: false}
  # A retrain seldom halves the loss. A feature from after the cutoff does.
  leak: {max: 50%, min_p_value: 0.01, severity: warn, in_segments: false}
