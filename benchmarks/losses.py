"""The test loss of a file of predictions, worked out the same way for mlcli and its peers."""

from pathlib import Path

import numpy as np
import pandas as pd
from measure import FailedError


def loss(predictions: Path, truth: pd.Series) -> float:
    """Log-loss for classes, RMSE for numbers, and the root mean squared distance to the centre for clusters."""
    predicted = pd.read_csv(predictions)
    if len(predicted) != len(truth):
        raise FailedError(f"{len(predicted)} predictions for {len(truth)} rows")
    if "distance" in predicted:
        return float(np.sqrt(np.mean(predicted["distance"] ** 2)))
    classes = [name for name in predicted.columns if name.startswith("prob_")]
    if not classes:
        return float(np.sqrt(np.mean((truth.to_numpy(float) - predicted["prediction"].to_numpy()) ** 2)))
    places = pd.Index([name.removeprefix("prob_").strip() for name in classes]).get_indexer(pd.Index(truth))
    chance = np.where(places < 0, 0.0, predicted[classes].to_numpy()[np.arange(len(truth)), places])
    return float(-np.log(chance.clip(1e-7, 1)).mean())


def geometric_mean(ratios: list[float]) -> float:
    return float(np.exp(np.log(ratios).mean()))
