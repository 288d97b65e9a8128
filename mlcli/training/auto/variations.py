"""The further members that a budget buys. benchmarks/portfolio.py learns their settings, order and costs.

All but the forests split the rows anew, so a long run averages over splits as well as over settings.
"""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from mlcli.training.auto.portfolio import SMALL_ROWS, MemberSpec, Stage, Traits, fine_segments, forest_size

LEARNED = Path(__file__).with_name("variations.json")  # for noisy tables and for clean ones
STAGES: dict[str, Stage] = {"noisy": "variation if noisy", "clean": "variation if clean"}
WORK = 1, 2, 2, 2, 3, 3, 3, 3  # a long budget goes through its list again and again, with so many times the steps
MORE_FOLDS = 4
FOLDS_COST = 2  # of those

Params = dict[str, Any]


def member_of(name: str, model: str, params: Params, cost: float, work: int = 1) -> MemberSpec:
    """A booster or an MLP, which takes `work` times the steps that its parameters give."""
    member = MemberSpec(name, model, FOLDS_COST * cost * work, params, trusted=True, more_folds=MORE_FOLDS)
    if model == "boosting":
        slower = params | {"effort": params["effort"] * work}
        return replace(member, params=slower, adapt=partial(_depth, most=params["max_depth"]))
    longer = params | {"max_steps": params["max_steps"] * work}
    return replace(member, params=longer, adapt=partial(fine_segments, most=params["segments"]))


def _depth(traits: Traits, most: int) -> Params:
    """At most a leaf for every two rows. More leaves would be empty, and only make the file larger."""
    return {"max_depth": max(min(most, traits.rows.bit_length() - 2), 1)}


def _forest(name: str, params: Params) -> MemberSpec:
    return MemberSpec(
        name, "extra-trees", 1, params, "variation", lambda t: t.suits_forests and t.rows <= SMALL_ROWS, forest_size
    )


def variations() -> Iterator[MemberSpec]:
    yield _forest("smooth extra-trees", {"min_samples_leaf": 2, "max_features": 0.6})
    yield _forest("narrow extra-trees", {"max_features": 0.3})
    for kind, listed in json.loads(LEARNED.read_text()).items():
        counts = Counter[str]()
        for work in WORK:
            for entry in listed:
                counts[model := entry["model"]] += 1
                member = member_of(f"{model} {counts[model] + 1}", **entry, work=work)
                yield replace(member, stage=STAGES[kind])
