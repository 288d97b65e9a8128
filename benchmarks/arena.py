"""Score mlcli or a peer on real tables, each step a whole process, as a user runs it.

    python benchmarks/arena.py FOLDER mlcli                                     default training
    python benchmarks/arena.py FOLDER "mlcli -m boosting" --beside catboost     side by side, with time ratios
    python benchmarks/arena.py FOLDER lightgbm --sets adult,titanic             a peer from peers.py

FOLDER holds manifest.json, a list of tables with their name, file, sep, target, task and the columns to drop; it may
hold scores.json, with the results that --save recorded. Words after mlcli go to `mlcli train`.
Loss is log-loss or RMSE on a fixed third of the rows. Below 1.0, a ratio beats the peer.
"""

import argparse
import json
import shlex
import sys
import tempfile
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
from losses import geometric_mean, loss
from measure import MLCLI, FailedError, measure, script

import mlcli

Entry = dict[str, Any]
Scores = dict[str, dict[str, float]]  # by table: loss, train_s and predict_s


def split(entry: Entry, folder: Path, work: Path) -> pd.Series:
    """Write train.csv and an unlabelled test.csv, cells as published; return the test labels."""
    table = pd.read_csv(folder / entry["file"], sep=entry["sep"], dtype=str, keep_default_na=False)
    table = table.drop(columns=entry["drop"])
    table = table[~table[entry["target"]].isin(["", "NA"])]
    table = table.iloc[np.random.RandomState(0).permutation(len(table))]
    cut = len(table) * 2 // 3
    table[:cut].to_csv(work / "train.csv", index=False)
    table[cut:].drop(columns=entry["target"]).to_csv(work / "test.csv", index=False)
    return table[entry["target"]][cut:].str.strip()


def commands(contestant: str, entry: Entry) -> tuple[tuple[str, ...], tuple[str, ...]]:
    name, *options = shlex.split(contestant)
    if name == "mlcli":
        task = "regression" if entry["task"] == "regression" else "classification"
        return (
            (*MLCLI, "train", "train.csv", "--target", entry["target"], "--task", task, "-o", "m.joblib", *options),
            (*MLCLI, "predict", "m.joblib", "test.csv", "-o", "out.csv"),
        )
    return (
        script("peers.py", name, "train", "train.csv", entry["target"], entry["task"], "m.pkl"),
        script("peers.py", name, "predict", "test.csv", "m.pkl", "out.csv"),
    )


def play(contestant: str, entry: Entry, folder: Path) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        truth = split(entry, folder, work)
        train_s, predict_s = (round(measure(command, work).seconds, 2) for command in commands(contestant, entry))
        found = {"loss": float(f"{loss(work / 'out.csv', truth):.6g}"), "train_s": train_s, "predict_s": predict_s}
        return found | reported(work / "m.joblib", found["loss"])


def reported(model: Path, test_loss: float) -> dict[str, float]:
    """What mlcli's train said the loss would be, as a ratio to what it was."""
    metrics = mlcli.load(model).stored.record.metrics if model.exists() else {}
    said = metrics.get("log_loss") or metrics.get("rmse")
    return {"reported": round(said["value"] / test_loss, 3)} if said else {}


def ratios(ours: Scores, theirs: Scores, key: str) -> list[float]:
    return [ours[name][key] / theirs[name][key] for name in ours if name in theirs]


def summary(ours: Scores, theirs: Scores, timed: bool) -> str:
    """In the mean, each table's loss ratio is held to [0.5, 2], so that one nearly separable table cannot decide it."""
    each = ratios(ours, theirs, "loss")
    mean, wins = geometric_mean([min(max(ratio, 0.5), 2) for ratio in each]), sum(ratio < 1 for ratio in each)
    text = f"loss ratio {mean:.3f}, median {median(each):.3f}, wins {wins}/{len(each)}, worst {max(each):.2f}"
    for step in ("train", "predict") if timed else ():
        each = ratios(ours, theirs, f"{step}_s")
        text += f"; {step} time ratio {geometric_mean(each):.2f}, worst {max(each):.2f}"
    return text


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("contestant")
    parser.add_argument("--beside", metavar="PEER", help="also run this contestant on each table, for time ratios")
    parser.add_argument("--sets", help="comma-separated table names (default: all)")
    parser.add_argument("--save", type=Path, help="merge the results into this JSON file")
    return parser.parse_args()


def main() -> str | None:
    given = arguments()
    results: dict[str, Scores] = {name: {} for name in (given.contestant, given.beside) if name}
    ours, failed = results[given.contestant], []
    for entry in json.loads((given.folder / "manifest.json").read_text()):
        if given.sets and entry["name"] not in given.sets.split(","):
            continue
        try:
            played = [play(contestant, entry, given.folder) for contestant in results]
        except FailedError as error:
            failed.append(entry["name"])
            print(f"{entry['name']:22} FAILED: {error}", flush=True)
            continue
        for scores, score in zip(results.values(), played):
            scores[entry["name"]] = score
        cells = [
            f"{key} {value:<9g}" + "".join(f"({value / other[key]:.3f}x)" for other in played[1:] if key in other)
            for key, value in played[0].items()
        ]
        print(f"{entry['name']:22}", *cells, sep="  ", flush=True)

    if given.save:
        saved = json.loads(given.save.read_text()) if given.save.exists() else {}
        saved |= {name: saved.get(name, {}) | scores for name, scores in results.items()}
        given.save.write_text(json.dumps(saved, indent=1) + "\n")
    recorded = given.folder / "scores.json"
    for peer, theirs in json.loads(recorded.read_text()).items() if recorded.exists() else ():
        if ours.keys() & theirs.keys():
            print(f"against recorded {peer:15} {summary(ours, theirs, timed=False)}")
    if said := [scores["reported"] for scores in ours.values() if "reported" in scores]:
        above = sum(ratio > 1 for ratio in said)
        print(f"reported loss over test loss: median {median(said):.3f}, above 1 in {above}/{len(said)}")
    if given.beside and ours:
        print(f"beside {given.beside}: {summary(ours, results[given.beside], timed=True)}")
    return f"failed: {', '.join(failed)}" if failed else None


if __name__ == "__main__":
    sys.exit(main())
