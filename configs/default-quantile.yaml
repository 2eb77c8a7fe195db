# The built-in default for models that predict the median or other quantiles. Copy it to gate.yaml to change it.
# It asks: is the candidate worse than the baseline, by enough to matter, beyond sampling and retraining noise?
# docs/5-methods/error-rates.md gives the measured rates of false blocks.
checks:
  loss:
    # The mean loss may not rise by more than 2%.
    - {max_increase: 2%, min_p_value: 0.025, allow_churn: true}
    # Little data is no excuse: a quarter more loss blocks without waiting for evidence.
    - {max_increase: 25%, in_segments: false}
  # No group's loss may rise by more than 10%.
  slices: {max_increase: 10%, min_p_value: 0.01, allow_churn: true}
  bias:
    # The share of targets below each quantile may not drift from its level: for a median, 0.12 is 6 points.
    - {max_increase: 0.12, min_p_value: 0.025, allow_churn: true}
    - {max: 0.3, min_p_value: 0.01, when: no_baseline}
  tails:
    # Predictions that are far off, where the other model's are not, may not triple in number.
    # They are few, so this test has the level 0.025: four of them are enough.
    - {own: true, max_increase: 200%, floor: 0.002%, min_p_value: 0.025, allow_churn: true}
    # Absurd ones block without waiting for evidence, from one in a thousand rows.
    - {own: true, times: 25, max_increase: 200%, floor: 0.08%, in_segments: false}
  worse_share:
    # A third of the rows may not pay for the gains of the others: be clearly worse, while the loss gets less even.
    # Two reruns differ on that many rows too, so it is the evenness that is set against retraining noise.
    - {max: 34%, margin: 25%, min_rise: 2%, min_p_value: 0.005, together_with: gini, allow_churn: false}
    # Most rows may not be clearly worse, whatever the others gain.
    - {max: 50%, margin: 25%, min_rise: 10%, min_p_value: 0.005, allow_churn: true}
  gini:
    - {max_increase: 0.05, min_p_value: 0.01, together_with: worse_share, severity: warn, allow_churn: true}
    - {max: 0.9, severity: warn, when: no_baseline, in_segments: false}
  # Both models must beat a constant.
  skill: {min: 0.1%, in_segments: false}
  # Real residuals are never normal or evenly spread. These only warn, and only of a large change.
  normality: {max_increase: 0.15, min_p_value: 0.01, severity: warn}
  heteroscedasticity: {max_increase: 300%, min_p_value: 0.01, severity: warn}
  # Covering fewer targets may be a step towards the stated level, so this only warns too.
  calibration: {max_decrease: 0.05, min_p_value: 0.01, severity: warn}
  # A retrain seldom halves the loss. A feature that gives the target away does.
  leak: {max: 50%, min_p_value: 0.01, severity: warn, in_segments: false}
