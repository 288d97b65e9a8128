# yaml-language-server: $schema=experiment.schema.json
# House prices from a linear model that can be read: mlcli explain configs/houses.joblib
data: ../sample_data/houses.csv
target: price
model: ridge
transform-target: log         # effects multiply; predictions and scores stay in money
scale: {area: log}
polynomial: {km_to_centre: 2} # the pull of the centre fades with distance
time: sold_on                 # always train on earlier sales and score on later ones
metric: mae
output: houses.joblib
