# yaml-language-server: $schema=experiment.schema.json
# A study: every variant is scored on the same folds, and the best is saved.
# Results are kept in a folder, so a second run fits only what has changed.

# Shared by all variants. Add `test: FILE` to score each on a separate table too.
data: ../sample_data/churn.csv
target: churned
cv: 5
metric: auc
folder: ../runs/churn
output: best.joblib

variants:
  plain:
    model: logistic
  curved:
    model: logistic
    polynomial: {tenure_months: 2, age: 2}
  tree:
    model: tree
    grid:                     # one variant for each value
      params.max_depth: [3, 5]
  boosted:
    model: boosting
