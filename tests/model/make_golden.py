"""Writes small models of the current format, each with its input and predictions, for test_golden.py.

Run it once for each new format. It never replaces a model: users hold files like these, which must keep working.
"""

from pathlib import Path

import pandas as pd

import mlcli
from mlcli.model.file import FORMAT

SAMPLES = Path(__file__).parents[2] / "sample_data"
MODELS = {
    "logistic": ("churn.csv", "churned", {}),
    "boosting": ("houses.csv", "price", {"n_estimators": 5, "max_depth": 3}),
    "forest": ("plants.csv", "species", {"n_estimators": 3, "max_depth": 3}),
    "naive-bayes": ("reviews.csv", "sentiment", {}),
    "auto": ("churn.csv", "churned", {}),
    "kmeans": ("plants.csv", None, {"n_clusters": 3}),
}


def make(folder):
    folder.mkdir(parents=True, exist_ok=True)
    for name, (table, target, params) in MODELS.items():
        if (folder / f"{name}.joblib").exists():
            continue
        rows = pd.read_csv(SAMPLES / table, dtype=str, keep_default_na=False)
        rows[150:160].to_csv(folder / f"{name}.input.csv", index=False)
        model = mlcli.train(rows[:150], target, model=name, params=params, cv=2).model
        model.predict(folder / f"{name}.input.csv", output=folder / f"{name}.expected.csv")
        model.save(folder / f"{name}.joblib")


if __name__ == "__main__":
    make(Path(__file__).parent / "golden" / f"format-{FORMAT}")
