# yaml-language-server: $schema=experiment.schema.json
# The sentiment of short reviews, from word counts.
data: ../sample_data/reviews.csv
target: sentiment
features: [text]              # ignore the product
type: {text: text}            # this would be recognised anyway
encode: {text: counts}
model: naive-bayes
output: reviews.joblib
