# The built-in default for classifiers that give labels only. Copy it to gate.yaml to change it.
# The loss is the error rate. It asks: is the candidate worse, by an amount that matters, beyond noise?
checks:
  # Retraining moves the error rate by a few percent of itself at most.
  loss: {max_increase: 2%, min_p_value: 0.005}
  # Little data is no excuse: a much worse model is blocked without waiting for significance.
  accuracy: {max_decrease: 0.08, in_segments: false}
  # Accuracy hides the loss of a rare class. For several classes this is the mean over them.
  f1: {max_decrease: 0.03, min_p_value: 0.002}
  # Among many classes, the mean hides the loss of one.
  recall: {each_class: true, max_decrease: 40%, min_p_value: 0.01}
  # A broken group blocks even when the average improved. The p-value is corrected for the search.
  # Any retrain moves small groups both ways; such churn only warns.
  slices: {max_increase: 15%, min_p_value: 0.01, allow_churn: true}
  # Another balance of false positives and false negatives may be meant, so this only warns. Binary tasks only.
  bias: {max_increase: 0.3, min_p_value: 0.005, severity: warn}
  # Negative flips: rows that the baseline got right. Users notice them even when as many others were fixed.
  worse_share: {max: 15%, min_p_value: 0.01, severity: warn}
  # With nothing to compare with, a model must at least beat one that ignores its input.
  kappa: {min: 0.02, when: no_baseline, in_segments: false}
  # A retrain seldom halves the loss. A feature that gives the target away does.
  leak: {max: 50%, min_p_value: 0.01, severity: warn, in_segments: false}
