import numpy as np
import pandas as pd
import pytest

import mlcli
from mlcli.core.context import Context
from mlcli.training import compact


@pytest.fixture(autouse=True)
def few_rows(monkeypatch):
    monkeypatch.setattr(compact, "MADE_UP_ROWS", 4000)


@pytest.mark.parametrize(("table", "target", "metric"), [("churn", "churned", "log_loss"), ("houses", "price", "rmse")])
def test_one_booster_comes_near_the_blend_and_reports_its_own_score(samples, tmp_path, table, target, metric):
    blend, small = (
        mlcli.train(samples / f"{table}.csv", target, shuffle=True, cv=4, compact=flag) for flag in (False, True)
    )
    assert [member.name for member in small.model.stored.members] == ["boosting"]
    assert 0 < abs(small.metrics[metric].value / blend.metrics[metric].value - 1) < 0.12
    mlcli.export(small.model, output=tmp_path / "m.sql")
    assert (tmp_path / "m.sql").stat().st_size < 1_000_000


def test_the_score_on_noise_is_that_of_chance():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(1500, 5)), columns=list("abcde")).assign(y=random.integers(2, size=1500))
    assert mlcli.train(frame, "y", compact=True, cv=4).metrics["auc"].value == pytest.approx(0.5, abs=0.05)


def test_two_weighted_labels_stand_for_a_rows_probabilities():
    probabilities = np.tile([0.1, 0.6, 0.3], (20_000, 1))
    target = compact._as_two_labels(probabilities, np.ones(20_000), Context())
    np.testing.assert_allclose(target.average(), probabilities[0], atol=0.005)


def test_it_needs_auto(cli, samples):
    assert "-m tree" in cli("train", samples / "plants.csv", "-t", "species", "-m", "tree", "--compact", code=2).stderr


def test_free_text_is_left_out_so_that_the_model_can_be_exported(samples, tmp_path):
    trained = mlcli.train(samples / "reviews.csv", "sentiment", compact=True, cv=2)
    assert trained.model.features == ("product",) and "compact" in [notice.code for notice in trained.notices]
    mlcli.export(trained, output=tmp_path / "m.sql")
    with pytest.raises(mlcli.MlcliError, match="there is only"):
        mlcli.train(samples / "reviews.csv", "sentiment", compact=True, drop="product")


def test_a_budget_serves_the_saved_booster_before_the_later_folds(monkeypatch, samples):
    student, calls = compact._student, []

    def noted(teacher, fits, problem, settings, pace, context):
        calls.append((len(problem.target), context.seconds_left()))
        return student(teacher, fits, problem, settings, pace, context)

    monkeypatch.setattr(compact, "_student", noted)
    mlcli.train(samples / "plants.csv", "species", compact=True, cv=4, budget=3600, params={"members": 2})
    saved = len(compact.PACES)
    assert calls[saved][0] == max(rows for rows, _ in calls) and calls[saved][1] > 1.5 * calls[0][1]
