"""Score mlcli on TabArena's tables, beside the scores that TabArena publishes for the same split.

    python benchmarks/tabarena.py FOLDER                               default training
    python benchmarks/tabarena.py FOLDER --every 4 -- --budget 60      every fourth table; the rest goes to train
    python benchmarks/tabarena.py FOLDER --fold 1                      a split for choosing defaults

FOLDER holds manifest.json (each table's name, target, task and categorical columns), data/NAME.csv.xz (with a column
`fold` of 0, 1 or 2) and published.csv (dataset, method, value and train_seconds, for fold 0).
The error is 1 - AUC for two classes, log-loss for more, and RMSE. Below 1.0, a ratio beats bagged CatBoost.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from losses import loss
from measure import MLCLI, measure
from sklearn.metrics import roc_auc_score

METRICS = {"binary": "auc", "multiclass": "log_loss", "regression": "rmse"}
REFERENCE = "CAT (default)"
RATIO_LIMITS = 0.5, 2  # so that no one table decides the mean


def error(truth: pd.Series, predictions: Path, task: str) -> float:
    if task != "binary":
        return loss(predictions, truth)
    return 1 - float(roc_auc_score(truth == truth.min(), pd.read_csv(predictions)[f"prob_{truth.min()}"]))


def play(entry: dict[str, Any], folder: Path, fold: int, options: list[str]) -> dict[str, float]:
    table = pd.read_csv(folder / "data" / f"{entry['name']}.csv.xz", dtype=str, keep_default_na=False)
    tested, target, task = table.pop("fold") == str(fold), entry["target"], entry["task"]
    train = ["train", "train.csv", "-t", target, "-o", "m.joblib", "--metric", METRICS[task], *options]
    train += ["--task", "regression" if task == "regression" else "classification"]
    train += [f"--type={name}=category" for name in entry["categorical"] if name != target]
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        table[~tested].to_csv(work / "train.csv", index=False)
        table[tested].drop(columns=target).to_csv(work / "test.csv", index=False)
        training = measure((*MLCLI, *train), work)
        predicting = measure((*MLCLI, "predict", "m.joblib", "test.csv", "-o", "out.csv"), work)
        found = error(table[target][tested].str.strip(), work / "out.csv", task)
        size = (work / "m.joblib").stat().st_size / 2**20
    seconds = {"train_s": training.seconds, "predict_s": predicting.seconds}
    return {"error": found, **seconds, "train_mb": training.megabytes, "model_mb": size}


def standings(ours: pd.DataFrame, published: pd.DataFrame) -> pd.DataFrame:
    """Each method's errors as ratios to the reference's, on the tables played."""
    errors, seconds = (
        published.pivot(index="dataset", columns="method", values=name).loc[ours.index].assign(mlcli=ours[own])
        for name, own in (("value", "error"), ("train_seconds", "train_s"))
    )
    ratios = errors.div(errors[REFERENCE], axis=0).clip(*RATIO_LIMITS)
    columns = {
        "geometric mean": np.exp(np.log(ratios).mean()),
        "median": ratios.median(),
        "worst": ratios.max(),
        "mlcli wins": errors.gt(errors["mlcli"], axis=0).mean(),
        "median seconds": seconds.median(),
    }
    return pd.DataFrame(columns).sort_values("geometric mean")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("options", nargs="*", help="for mlcli train, after --")
    parser.add_argument("--sets", help="names of tables, joined by commas")
    parser.add_argument("--every", type=int, default=1, help="take the manifest's first table and every Nth after it")
    parser.add_argument("--fold", type=int, default=0, choices=range(3), help="the third of the rows that is tested")
    parser.add_argument("--save", type=Path, help="a JSON file for the results")
    given = parser.parse_intermixed_args()

    published = pd.read_csv(given.folder / "published.csv")
    reference = published[published["method"] == REFERENCE].set_index("dataset")["value"]
    results = {}
    for entry in json.loads((given.folder / "manifest.json").read_text())[:: given.every]:
        if not given.sets or entry["name"] in given.sets.split(","):
            found = results[entry["name"]] = play(entry, given.folder, given.fold, given.options)
            if given.fold == 0:
                found["ratio"] = found["error"] / reference[entry["name"]]
            print(f"{entry['name']:45}", *(f"{name} {value:<9.4g}" for name, value in found.items()), flush=True)
    if given.save:
        given.save.write_text(json.dumps(results, indent=1) + "\n")
    if given.fold == 0:
        print(standings(pd.DataFrame(results).T, published).round(3).to_string())


if __name__ == "__main__":
    main()
