# The five plain thresholds of a textbook residual analysis.
#
# They suit a model whose errors should be pure noise. On real data the three tests reject nearly every model,
# because real residuals are never exactly centred, normal or evenly spread. To gate retrains, start from
# default-regression.yaml, which compares with the baseline.
task: regression
checks:
  # The mean residual is zero (one-sample t-test).
  bias: {min_p_value: 0.05}
  # The residuals are normal (Kolmogorov-Smirnov test with Lilliefors' correction).
  normality: {min_p_value: 0.05}
  # Their spread is the same in five bins of the prediction (Levene's test).
  heteroscedasticity: {min_p_value: 0.05}
  # The loss is not spread much less evenly over the rows than the baseline's.
  gini: {max_increase: 5%}
  # Not many more than half the rows got worse. A reseeded model is worse on about half.
  worse_share: {max: 55%}
