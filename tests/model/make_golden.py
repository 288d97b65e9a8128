"""Writes small models of the current format, each with its input and predictions, for test_golden.py.

It also lists the fields of every stored class. Run it for each new format and new class. It never replaces a
model: users hold files like these, which must keep working.
"""

import dataclasses
import json
import pkgutil
from importlib import import_module
from pathlib import Path

import pandas as pd

import mlcli
from mlcli.model.file import FORMAT
from mlcli.stored import Stored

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


def stored_classes(base=Stored):
    for kind in base.__subclasses__():
        yield from [kind] * dataclasses.is_dataclass(kind)
        yield from stored_classes(kind)


def list_fields(path):
    for module in pkgutil.walk_packages(mlcli.__path__, "mlcli."):
        import_module(module.name)
    names = {
        f"{kind.__module__}:{kind.__qualname__}": " ".join(
            field.name for field in dataclasses.fields(kind) if field.init
        )
        for kind in stored_classes()
    }
    listed = json.loads(path.read_text()) if path.exists() else {}
    path.write_text(json.dumps(names | listed, indent=0, sort_keys=True) + "\n")


if __name__ == "__main__":
    current = Path(__file__).parent / "golden" / f"format-{FORMAT}"
    make(current)
    list_fields(current / "fields.json")
