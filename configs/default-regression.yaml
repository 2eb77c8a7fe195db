# The built-in default for regression. Copy it to gate.yaml to change it.
# It asks: is the candidate worse than the baseline, by an amount that matters, beyond noise?
checks:
  loss:
    # Retraining moves the mean loss by well under 2%.
    - {max_increase: 2%, min_p_value: 0.005}
    # A larger rise needs less evidence.
    - {max_increase: 5%, min_p_value: 0.05}
    # Little data is no excuse: a much worse model is blocked without waiting for significance.
    - {max_increase: 25%, in_segments: false}
  # A broken group blocks even when the average improved. The p-value is corrected for the search.
  # Any retrain moves small groups both ways; such churn only warns.
  slices: {max_increase: 15%, min_p_value: 0.01, allow_churn: true}
  bias:
    # An offset barely moves the loss, but adds up in every total. The unit is the typical error.
    - {max_increase: 0.12, min_p_value: 0.05}
    - {max: 0.4, min_p_value: 0.005, when: no_baseline}
  tails:
    # A few absurd predictions hide in any mean. Outliers that both models share do not count.
    # The lax p-value only spares a single such row in a small table.
    - {own: true, max_increase: 300%, floor: 0.15%, min_p_value: 0.2, in_segments: false}
    # Where errors have a long tail anyway, the absurd ones stand out only further along it.
    - {own: true, times: 25, max_increase: 200%, floor: 0.15%, in_segments: false}
    # Large tables show a rarer fault, and five such rows are enough in any table when they are this far out.
    - {own: true, times: 25, max_increase: 100%, floor: 0.002%, min_p_value: 0.02}
    - {own: true, max_increase: 100%, floor: 0.02%, min_p_value: 0.001}
  worse_share:
    # A reseeded model is a little worse on half the rows, so only a rise of a quarter counts.
    # Many clear losers together with a less even loss mean that some rows pay for the gains of others.
    - {max: 34%, margin: 25%, min_rise: 2%, min_p_value: 0.01, together_with: gini}
    # No equally good model is clearly worse on most rows.
    - {max: 50%, margin: 25%, min_rise: 10%, min_p_value: 0.001}
  gini:
    # The Gini index also rises when easy rows improve, so alone it is no finding.
    - {max_increase: 0.03, min_p_value: 0.1, together_with: worse_share, severity: warn}
    - {max: 0.9, severity: warn, when: no_baseline, in_segments: false}
  # Real residuals are never normal or evenly spread. These two only warn, and only of a large change.
  normality:
    - {max_increase: 0.15, min_p_value: 0.01, severity: warn}
    - {max: 0.3, min_p_value: 0.01, severity: warn, when: no_baseline}
  heteroscedasticity:
    - {max_increase: 300%, min_p_value: 0.01, severity: warn}
    - {max: 20, min_p_value: 0.01, severity: warn, when: no_baseline}
  # With nothing to compare with, a model must at least beat the mean of the targets.
  r2: {min: 0, when: no_baseline, in_segments: false}
  # A retrain seldom halves the loss. A feature that gives the target away does.
  leak: {max: 50%, min_p_value: 0.01, severity: warn, in_segments: false}
