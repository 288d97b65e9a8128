# yaml-language-server: $schema=experiment.schema.json
# Group plants by their measurements. There is no target, so the known species is dropped.
data: ../sample_data/plants.csv
drop: [species, light]
model: kmeans
params: {n_clusters: 3}       # leave this out to choose the count by silhouette
output: plants.joblib
