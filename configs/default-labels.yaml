# The built-in default for classifiers that give labels only, whose loss is the error rate. Copy it to gate.yaml to change it.
# It asks: is the candidate worse than the baseline, by enough to matter, beyond sampling and retraining noise?
# docs/5-methods/error-rates.md gives the measured rates of false blocks.
checks:
  # The error rate may not rise by more than 2% of itself.
  loss: {max_increase: 2%, min_p_value: 0.025, allow_churn: true}
  # Little data is no excuse: 8 points less accuracy block without waiting for evidence.
  accuracy: {max_decrease: 0.08, in_segments: false}
  # F1 may not fall by 3 points. It is that of the positive class, or the mean over several classes.
  f1: {max_decrease: 0.03, min_p_value: 0.01, allow_churn: true}
  # No group's loss may rise by more than 10%.
  slices: {max_increase: 10%, min_p_value: 0.01, allow_churn: true}
  # No class may lose a fifth of its recall, and ten points.
  classes: {max_decrease: 20%, floor: 0.1, min_p_value: 0.01, allow_churn: true}
  # Both models must beat a constant, by more than luck would.
  skill: {min: 1%, in_segments: false}
  # Another balance of false positives and false negatives may be meant, so this only warns. Binary tasks only.
  bias: {max_increase: 0.3, unit: baseline, min_p_value: 0.01, severity: warn, when: binary}
  # Negative flips: rows that the baseline got right. Users notice them even when as many others were fixed.
  worse_share: {max: 15%, min_p_value: 0.01, severity: warn}
  # A retrain seldom halves the loss. A feature that gives the target away does.
  leak: {max: 50%, min_p_value: 0.01, severity: warn, in_segments: false}
