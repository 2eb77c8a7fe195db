# The built-in default for classifiers that give probabilities. Copy it to gate.yaml to change it.
# It asks: is the candidate worse than the baseline, by an amount that matters, beyond noise?
checks:
  loss:
    # Retraining moves the mean loss by well under 2%. The floor spares nearly perfect models, which move more.
    - {max_increase: 2%, floor: 0.004, min_p_value: 0.005}
    # A larger rise needs less evidence.
    - {max_increase: 5%, floor: 0.004, min_p_value: 0.05}
    # Where the event is rare, the whole loss is below that floor.
    - {max_increase: 25%, min_p_value: 0.005}
    # Little data is no excuse: a much worse model is blocked without waiting for significance.
    # Without this floor, a handful of rows would decide for a nearly perfect model.
    - {max_increase: 25%, floor: 0.05, in_segments: false}
  # A broken group blocks even when the average improved. The p-value is corrected for the search.
  # The floor spares groups where a probability of 0.001 became 0.01.
  # Any retrain moves small groups both ways; such churn only warns.
  slices: {max_increase: 15%, floor: 0.03, min_p_value: 0.01, allow_churn: true}
  # Probabilities that lean one way barely move the loss, but add up in every total. The unit is the typical error.
  bias: {max_increase: 0.12, min_p_value: 0.05}
  calibration:
    # Decisions that rest on the probabilities go wrong even while the ranking holds.
    - {max_increase: 0.03, min_p_value: 0.005}
    # A first model may be used for its ranking alone, so this only warns.
    - {max: 0.1, min_p_value: 0.005, severity: warn, when: no_baseline}
  # A few sure and wrong answers hide in any mean. Those that both models share do not count.
  # A loss of 5 more means that the true class was given 150 times less probability.
  tails: {own: true, least: 5, max_increase: 300%, floor: 0.25%, in_segments: false}
  worse_share:
    # A reseeded model is a little worse on half the rows, so only a rise of a quarter counts.
    # Many clear losers together with a less even loss mean that some rows pay for the gains of others.
    - {max: 34%, margin: 25%, min_rise: 10%, min_p_value: 0.01, together_with: gini}
    # No equally good model is clearly worse on most rows.
    - {max: 50%, margin: 25%, min_rise: 10%, min_p_value: 0.001}
  # The Gini index also rises when easy rows improve, so alone it is no finding.
  gini: {max_increase: 0.03, min_p_value: 0.1, together_with: worse_share, severity: warn}
  # With nothing to compare with, a model must at least rank better than a coin.
  roc_auc: {min: 0.52, when: no_baseline, in_segments: false}
  # A retrain seldom halves the loss. A feature that gives the target away does.
  leak: {max: 50%, min_p_value: 0.01, severity: warn, in_segments: false}
