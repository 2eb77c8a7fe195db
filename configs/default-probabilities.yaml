# The built-in default for classifiers that give probabilities. Copy it to gate.yaml to change it.
# It asks: is the candidate worse than the baseline, by enough to matter, beyond sampling and retraining noise?
# docs/5-methods/error-rates.md gives the measured rates of false blocks.
checks:
  loss:
    # The mean loss may not rise by more than 2%.
    - {max_increase: 2%, min_p_value: 0.025, allow_churn: true}
    # Little data is no excuse: a quarter more loss blocks without waiting for evidence, unless both are nearly perfect.
    - {max_increase: 25%, floor: 0.05, in_segments: false}
  # No group's loss may rise by more than 10%, nor its predictions move off by a fifth of a typical error.
  slices: {max_increase: 10%, max_shift: 0.2, min_p_value: 0.01, allow_churn: true}
  # No class may lose a fifth of its recall, and ten points.
  classes: {max_decrease: 20%, floor: 0.1, min_p_value: 0.01, allow_churn: true}
  # The positives must still come first: a model that never alerts hardly moves the loss of a rare event.
  pr_auc: {max_decrease: 5%, min_p_value: 0.01, allow_churn: true, when: binary}
  # All probabilities together may not move off by more than an eighth of the baseline's typical error.
  bias: {max_increase: 0.12, unit: baseline, min_p_value: 0.025, allow_churn: true}
  calibration:
    # They may not get less true by more than 3 points.
    - {max_increase: 0.03, min_p_value: 0.01, allow_churn: true}
    # A first model may be used for its ranking alone, so this only warns.
    - {max: 0.1, min_p_value: 0.01, severity: warn, when: no_baseline}
  # Sure and wrong answers, where the other model gave the truth 150 times the probability, may not become common.
  tails: {own: true, least: 5, max_increase: 300%, floor: 0.25%, allow_churn: true, in_segments: false}
  # Both models must beat a constant, by more than luck would.
  skill: {min: 1%, in_segments: false}
  # A retrain seldom halves the loss. A feature that gives the target away does.
  leak: {max: 50%, min_p_value: 0.01, severity: warn, in_segments: false}
