# yaml-language-server: $schema=experiment.schema.json
# Which customers will leave? Run it with: mlcli run configs/classification.yaml
# A key is the long option's name. Paths are relative to this file.
data: ../sample_data/churn.csv
target: churned
positive: yes                 # the class that precision, recall and --threshold speak of
model: boosting
params: {learning_rate: 5e-2} # the -p pairs; `mlcli models boosting` lists them
impute: {income: regression}  # estimate a missing income from the other columns
cv: 5
require: auc>=0.7             # exit 1 and save nothing below this
output: churn.joblib
