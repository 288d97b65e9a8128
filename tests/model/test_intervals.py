from types import SimpleNamespace

import numpy as np
import pytest

from mlcli.base.errors import MlcliError
from mlcli.core.context import Context
from mlcli.model.horizon import Horizon
from mlcli.model.intervals import allow_for_averaging, bounds, fit_intervals
from mlcli.model.model import Member, TrainedModel
from mlcli.model.ranges import ranges_of
from mlcli.model.wild_cells import wild_cells
from mlcli.tables.table import UNSEEN, Column, ColumnSpec, Table


def draw(rows, seed):
    """Errors that grow with the prediction, and are four times as large in one shop."""
    random = np.random.default_rng(seed)
    size, shop = random.uniform(1, 10, rows), random.integers(3, size=rows, dtype=np.int32)
    columns = {
        "shop": Column(ColumnSpec("shop", "category", ("a", "b", "c")), shop, ("a", "b", "c")),
        "noise": Column(ColumnSpec("noise", "number"), np.where(random.random(rows) < 0.1, np.nan, size[::-1])),
        "blank": Column(ColumnSpec("blank", "number"), np.full(rows, np.nan)),
    }
    truth = size + size * np.where(shop == 2, 4, 1) * random.standard_t(5, rows)
    return Table("rows", columns, np.arange(rows)), truth, size


def model_of(table, truth, predictions, horizon=None, groups=None):
    intervals = fit_intervals(table, truth, predictions, Context(groups=groups), horizon)
    return SimpleNamespace(task="regression", extras={"intervals": intervals})


@pytest.mark.parametrize(("rows", "level"), [(40, 0.9), (300, 0.9), (300, 0.5), (5000, 0.99)])
def test_coverage_is_the_level_asked_for(rows, level):
    table, truth, predictions = draw(20_000, 1000)
    covered = []
    for seed in range(40):
        lower, upper = bounds(model_of(*draw(rows, seed)), table, predictions, level)
        covered.append(np.mean((lower <= truth) & (truth <= upper)))
    assert np.mean(covered) == pytest.approx(level, abs=0.7 * np.sqrt(level * (1 - level) / rows) + 0.002)


def test_bounds_widen_where_errors_are_large():
    table, truth, predictions = draw(20_000, 1)
    lower, upper = bounds(model_of(*draw(50_000, 0)), table, predictions, 0.9)
    covered, shop = (lower <= truth) & (truth <= upper), table["shop"].values
    for part in (shop == 2, shop == 0, predictions < 3, predictions > 8):
        assert covered[part].mean() == pytest.approx(0.9, abs=0.02)


def test_missing_values_and_unseen_levels_get_bounds():
    table, _, predictions = draw(10, 1)
    table["shop"].values[:] = UNSEEN
    lower, upper = bounds(model_of(*draw(2000, 0)), table, predictions, 0.9)
    assert (lower < predictions).all() and (predictions < upper).all()


def test_a_perfect_fit_has_no_width_and_one_group_is_enough():
    table, _, predictions = draw(50, 0)
    model = model_of(table, predictions, predictions, groups=np.zeros(50, int))
    np.testing.assert_array_equal(bounds(model, table, predictions, 0.9), [predictions, predictions])


def test_a_target_that_was_never_negative_has_no_negative_bound():
    table, truth, predictions = draw(500, 0)
    assert bounds(model_of(table, truth, predictions), table, predictions, 0.9)[0].min() < 0
    assert bounds(model_of(table, abs(truth), predictions), table, predictions, 0.9)[0].min() == 0


def test_each_tail_of_a_skewed_target_holds_its_half():
    def skewed(seed):
        table, _, size = draw(20_000, seed)
        return table, size * np.random.default_rng([seed, 1]).lognormal(-0.5, 1, len(size)), size

    table, truth, predictions = skewed(1)
    lower, upper = bounds(model_of(*skewed(0)), table, predictions, 0.9)
    assert [np.mean(truth < lower), np.mean(truth > upper)] == pytest.approx([0.05, 0.05], abs=0.007)


def test_a_negative_prediction_of_a_positive_target_gets_no_negative_bound():
    table, truth, predictions = draw(500, 0)
    assert np.min(bounds(model_of(table, abs(truth), predictions), table, predictions - 1000, 0.9)) == 0


def test_a_bias_that_held_over_one_period_narrows_no_side():
    table, _, predictions = draw(500, 0)
    truth = predictions + np.random.default_rng(0).normal(5, 1, 500)
    lower, _ = bounds(model_of(table, truth, predictions, Horizon("noise", 10.0, 1.0)), table, predictions + 20, 0.9)
    assert (lower < predictions + 15).all()


def test_intervals_widen_beyond_the_horizon_that_was_validated():
    table, truth, predictions = draw(500, 0)
    model = model_of(table, truth, predictions, Horizon("noise", end=10.0, reach=5.0))
    rows = table.take(np.zeros(4, int))
    rows["noise"].values[:] = 8, 12, 15, 30
    lower, upper = bounds(model, rows, np.full(4, 5.0), 0.9)
    assert (upper - lower) / (upper - lower)[0] == pytest.approx([1, 1.1, 1.1, 2.2])


def test_a_row_with_a_wild_cell_is_found_and_gets_a_wide_interval():
    table, truth, predictions = draw(500, 0)
    model = model_of(table, truth, predictions)
    model.extras["ranges"] = ranges_of(table)
    usual = np.array(bounds(model, table, predictions, 0.9))
    table["noise"].values[[3, 4]] = 99_999, 20
    predictions[3] = 5000
    lower, upper = found = np.array(bounds(model, table, predictions, 0.9))
    assert [cell[:4] for cell in wild_cells(model, table)] == [(3, 3, "noise", 99_999)]
    assert lower[3] <= truth.min() and upper[3] > 9000 and upper[4] < truth.max()
    np.testing.assert_array_equal(found[:, 5:], usual[:, 5:])


def test_refusals():
    table, truth, predictions = draw(9, 0)
    model = model_of(table, truth, predictions)
    bounds(model, table, predictions, 0.9)
    with pytest.raises(MlcliError, match=r"9 held-out rows can promise. Ask for at most 0.9,"):
        bounds(model, table, predictions, 0.95)
    with pytest.raises(MlcliError, match="without --no-validate"):
        bounds(SimpleNamespace(task="regression", extras={}), table, predictions, 0.9)
    with pytest.raises(MlcliError, match="classification model"):
        bounds(SimpleNamespace(task="classification", extras={}), table, predictions, 0.9)


def test_the_average_of_noisy_fits_gets_the_bounds_that_it_needs():
    """Each fold's fit is off by its own noise, most of which the average cancels."""
    random, rows, folds = np.random.default_rng(0), 6000, 6
    signal = random.normal(0, 50, rows)
    truth, made = random.normal(signal), random.normal(signal, 0.5, (folds, rows))
    table, fold = Table("rows", {}, np.arange(rows)), np.arange(rows) % folds
    fits = [SimpleNamespace(predict=lambda lines, own=own: own[lines]) for own in made]
    members = tuple(Member("noisy", 0, fit, 1 / folds) for fit in fits)
    extras = {"intervals": fit_intervals(table, truth, made[fold, np.arange(rows)], Context())}
    pipelines = (SimpleNamespace(transform=lambda table: table.lines),)
    model = TrainedModel("regression", "noisy", (), (), None, pipelines, members, np.zeros(()), None, extras=extras)

    def coverage(model):
        lower, upper = bounds(model, table, made.mean(axis=0), 0.8)
        return np.mean((lower <= truth) & (truth <= upper))

    assert coverage(model) > 0.83
    narrowed = allow_for_averaging(model, ["noisy"], table, truth, [np.flatnonzero(fold == k) for k in range(folds)])
    assert coverage(narrowed) == pytest.approx(0.8, abs=0.02)
