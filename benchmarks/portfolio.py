"""Learn the variations that `auto` tries under a budget, and write them to mlcli/training/auto/variations.json.

    python benchmarks/portfolio.py TABARENA ARENA CACHE

The first two are the folders of tabarena.py and arena.py. TabArena's fold 0 stays unseen. Every candidate is fitted on
every table, which takes half an hour of processor time, and its out-of-fold predictions are kept in CACHE.
Then, as in TabRepo (Salinas and Erickson, 2024), candidates are taken one by one: each time the one that most lowers
the loss of the blends so far, for its cost. Noisy and clean tables each get their own list.
"""

import argparse
import hashlib
import json
import pickle
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from mlcli.core.arrays import Array
from mlcli.core.learners.auto import Auto
from mlcli.core.matrix import Target
from mlcli.core.runtime import parallel
from mlcli.core.stopping import steering_losses
from mlcli.settings.commands.fitting import TrainSettings
from mlcli.training.auto.choices import blend_weights
from mlcli.training.auto.portfolio import DEEP, ROUGH, Traits
from mlcli.training.auto.variations import LEARNED, member_of
from mlcli.training.contest import Contest
from mlcli.training.portfolio import portfolio_of
from mlcli.training.preparation import prepare
from mlcli.training.trials import cross_fit
from mlcli.training.validation import Validation

DRAWS = 16  # of each of boosting and the MLP
KEPT = 20  # in each list
HOLDOUT_FROM = 4000  # rows, from which one holdout stands in for the folds
SHARES = np.array([0, 0.05, 0.1, 0.2, 0.3, 0.45, 0.6])  # that a new member may get in a blend
LARGEST_GAIN = 0.02  # that counts, so that no one table decides
ALSO_IN_TABARENA = ("bank_marketing", "california", "concrete", "diamonds", "german_credit", "insurance", "wine")
COST_POWER = 0.5  # gains fall as members are added, so a dear member is not worth as many cheap ones as it costs

Candidate = dict[str, Any]  # a model and its params


class Fitted(NamedTuple):
    predictions: Array
    seconds: float


class Played(NamedTuple):
    kind: str  # noisy or clean
    target: Target
    default: Array  # the blend without variations
    first_seconds: float
    fits: list[Fitted]  # of each candidate


def candidates() -> Iterator[Candidate]:
    random = np.random.default_rng(0)

    def one_of(*options: Any) -> Any:
        return options[random.integers(len(options))]

    for params in (
        {"max_depth": 6, "screens": 3, "effort": 2},
        ROUGH | {"screens": 2, "effort": 1.5},
        DEEP | {"screens": 3, "effort": 1.5},
        {"max_depth": 4, "max_bins": 128, "screens": 1, "effort": 1.5},
        {"max_depth": 2, "max_bins": 256, "pairs": 0, "subsample": 0.5, "random_strength": 2, "effort": 1},
        {"max_depth": 9, "max_bins": 256, "l2_regularization": 1, "max_features": 0.6, "effort": 2},
    ):
        yield {"model": "boosting", "params": params}
    for params in (
        {"width": 96, "depth": 3, "optimizer": "soap", "max_steps": 20, "segments": 30},
        {
            "width": 128,
            "max_steps": 30,
            "segments": 0,
            "learning_rate": 0.005,
            "dropout": 0.25,
            "importance_power": 0.2,
        },
    ):
        yield {"model": "mlp", "params": params}
    for _ in range(DRAWS):
        boosting = {
            "effort": one_of(1, 1.5, 2),
            "max_depth": one_of(3, 4, 5, 6, 7, 8, 9),
            "max_bins": one_of(4, 8, 16, 64, 256),
            "l2_regularization": one_of(0.5, 2, 6, 20, 60),
            "random_strength": one_of(0.3, 1, 2, 4),
            "max_features": one_of(None, 0.1, 0.25),
            "subsample": one_of(None, None, 0.3, 0.5),
            "pairs": one_of(0, 6, 12),
            "screens": one_of(0, 1, 2, 4),
        }
        yield {"model": "boosting", "params": {key: value for key, value in boosting.items() if value is not None}}
        optimizer = one_of("adamw", "soap")
        width = one_of(64, 96, 128) if optimizer == "soap" else one_of(96, 128, 192)
        mlp = {
            "width": width,
            "depth": one_of(1, 2, 3, 3, 4),
            "optimizer": optimizer,
            "max_steps": one_of(15, 20, 30, 40),
            "segments": one_of(0, 4, 10, 30, 60),
            "learning_rate": round(one_of(0.3, 0.7, 1.5) / width, 4),
            "weight_decay": one_of(0.03, 0.1, 0.3, 1.0),
            "dropout": one_of(0, 0.1, 0.25, 0.4),
            "importance_power": one_of(0.1, 0.25, 0.4, 0.7),
        }
        yield {"model": "mlp", "params": mlp}


def cached(folder: Path, key: Any, make: Callable[[], Any]) -> Any:
    path = folder / hashlib.sha256(json.dumps(key).encode()).hexdigest()[:16]
    if not path.exists():
        path.write_bytes(pickle.dumps(make()))
    return pickle.loads(path.read_bytes())


def tables_in(tabarena: Path, arena: Path) -> Iterator[tuple[dict[str, Any], Path]]:
    for folder, ending in ((tabarena, "xz"), (arena, "gz")):
        for entry in json.loads((folder / "manifest.json").read_text()):
            if folder == tabarena or not entry["name"].startswith(ALSO_IN_TABARENA):
                yield entry, folder / "data" / f"{entry['name']}.csv.{ending}"


def settings_for(entry: dict[str, Any], path: Path, data: Path) -> TrainSettings:
    table = pd.read_csv(path, dtype=str, keep_default_na=False).drop(columns=entry.get("drop", []))
    table = table[table.pop("fold") != "0"] if "fold" in table else table
    table.to_csv(data, index=False)
    return TrainSettings(
        data=data,
        target=entry["target"],
        task="regression" if entry["task"] == "regression" else "classification",
        type={name: "category" for name in entry.get("categorical", []) if name != entry["target"]},
        holdout=0.3 if len(table) >= HOLDOUT_FROM else None,
        shuffle=True,
    )


def play(cache: Path, entry: dict[str, Any], path: Path) -> Played:
    with TemporaryDirectory() as scratch, parallel.limited_to(1):
        problem = prepare(settings := settings_for(entry, path, Path(scratch, "train.csv")))
        validation, traits = Validation(problem, settings, settings), Traits.of(problem, False, False)

        def default() -> Played:
            contest = Contest(portfolio_of(Auto(), "auto", problem, settings), validation, problem.context)
            contest.run()
            members, target = [trial.predictions for trial in contest.trials], validation.target
            weights = blend_weights(members, contest.trusted, target, problem.default_metric, None)
            return Played(contest.kind, target, np.tensordot(weights, members, 1), contest.trials[0].seconds, [])

        def fit(place: int, candidate: Candidate) -> Fitted:
            began, learner = time.process_time(), member_of("", cost=1, **candidate).learner(traits)
            trial = cross_fit("", learner, validation, problem.context.branch(place))
            return Fitted(trial.predictions, time.process_time() - began)

        played = cached(cache, entry["name"], default)
        for place, candidate in enumerate(candidates()):
            played.fits.append(cached(cache, (entry["name"], candidate), partial(fit, place, candidate)))
    print(f"{entry['name']:45} {played.kind} {sum(fit.seconds for fit in played.fits):5.0f} s", flush=True)
    return played


def with_member(target: Target, blend: Array, member: Array) -> tuple[float, Array]:
    """The fall in the logarithm of the loss, and the blend, when a member gets its best share."""
    blends = [blend + share * (member - blend) for share in SHARES]
    losses = np.array([steering_losses(target, own).mean() for own in blends]) ** (1 if target.classes else 0.5)
    return min(float(np.log(losses[0] / losses.min())), LARGEST_GAIN), blends[losses.argmin()]


def chosen(tables: list[Played], every: list[Candidate]) -> Iterator[Candidate]:
    costs = np.exp(np.log([[fit.seconds / table.first_seconds for fit in table.fits] for table in tables]).mean(axis=0))
    blends, left = [table.default for table in tables], list(range(len(every)))
    for _ in range(KEPT):
        added = {k: [with_member(t.target, b, t.fits[k].predictions) for t, b in zip(tables, blends)] for k in left}
        gains = {k: float(np.mean([gain for gain, _ in added[k]])) for k in left}
        left.remove(best := max(left, key=lambda k: gains[k] / costs[k] ** COST_POWER))
        blends = [blend for _, blend in added[best]]
        print(f"gain {gains[best]:.2%}, cost {costs[best]:4.1f}: {every[best]}")
        yield every[best] | {"cost": round(float(costs[best]), 1)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("tabarena", "arena", "cache"):
        parser.add_argument(name, type=Path)
    given = parser.parse_args()
    given.cache.mkdir(exist_ok=True)
    with ProcessPoolExecutor(parallel.CORES) as pool:
        tables = list(pool.map(partial(play, given.cache), *zip(*tables_in(given.tabarena, given.arena))))
    lists = []
    for kind in ("noisy", "clean"):
        rows = chosen([table for table in tables if table.kind == kind], list(candidates()))
        lists.append(f' "{kind}": [\n' + ",\n".join(f"  {json.dumps(row)}" for row in rows) + "\n ]")
    LEARNED.write_text("{\n" + ",\n".join(lists) + "\n}\n")


if __name__ == "__main__":
    main()
