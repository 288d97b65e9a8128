import math

import numpy as np

from mlcli.core.matrix import Target
from mlcli.core.metrics import Estimate, Scored, measure
from mlcli.errors import MlcliError
from mlcli.workflows.leaderboard import Entry, failed, rank

RANDOM = np.random.default_rng(0)
TRUTH = Target(RANDOM.normal(size=500))


def entry(name, noise, rows=500):
    scored = Scored(TRUTH, TRUTH.values + noise * RANDOM.normal(size=500)).take(slice(rows))
    return Entry(name, {metric: Estimate(measure(metric, scored)) for metric in ("rmse", "r2")}, 1.0, scored)


def test_the_best_comes_first_and_failures_last():
    entries = [failed("broken", MlcliError("No.")), Entry("undefined", {"r2": Estimate(math.nan)})]
    entries += [entry("poor", 2), entry("good", 0.5)]
    for metric in ("rmse", "r2"):
        assert [one.name for one in rank(entries, metric).entries] == ["good", "poor", "undefined", "broken"]
    assert rank(entries[:1], "rmse").figures()["best"] is None


def test_only_a_real_gap_is_told_from_the_best():
    board = rank([entry("one", 1), entry("twin", 1), entry("poor", 1.5), entry("cut short", 3, rows=100)], "rmse")
    assert [one.tied for one in board.entries] == [True, True, False, None]
