import numpy as np
import pandas as pd
import pytest

import mlcli
from mlcli.core.runtime import memory
from mlcli.training.auto.portfolio import Traits
from mlcli.training.auto.variations import STAGES, variations


def members(result):
    return {member["name"]: member for member in result.to_dict()["members"]}


def test_extra_trees_are_fitted_only_where_a_probe_finds_that_neighbours_matter():
    random = np.random.default_rng(0)
    points = pd.DataFrame(random.normal(size=(900, 5))).add_prefix("x")
    smooth = points.assign(y=points.x0 + random.normal(size=900))
    centres = random.integers(300, size=900)
    heights = np.random.default_rng(0).normal(size=300)
    patchy = (points.iloc[centres] + 0.01 * points.to_numpy()).assign(y=heights[centres])
    assert "extra-trees" not in members(mlcli.train(smooth, "y"))
    assert members(mlcli.train(patchy, "y"))["extra-trees"]["weight"] > 0.3


@pytest.mark.parametrize("classes", [False, True])
def test_a_sparse_linear_member_leads_on_a_wide_table(classes):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(120, 200))).add_prefix("g")
    y = frame.g0 - frame.g1 + frame.g2 - frame.g3 + 0.2 * random.normal(size=120)
    tried = members(mlcli.train(frame.assign(y=np.where(y > 0, "a", "b") if classes else y), "y"))
    assert tried["sparse linear"]["weight"] > 0.5


def test_word_order_is_learned(tmp_path):
    random = np.random.default_rng(0)
    filler = [" ".join(f"word{k}" for k in random.integers(50, size=6)) for _ in range(400)]
    y = random.choice(["dog bites man", "man bites dog"], size=400)
    frame = pd.DataFrame({"text": [f"{a} {b}" for a, b in zip(filler, y)], "y": y})
    mlcli.train(frame[:300], "y", output=tmp_path / "m.joblib")
    assert mlcli.evaluate(tmp_path / "m.joblib", frame[300:]).to_dict()["metrics"]["accuracy"]["value"] == 1


def test_variations_on_their_own_folds_are_scored_on_the_right_rows_and_repeat_for_a_seed():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(200, 3))).add_prefix("x")
    frame["y"] = frame.x0 * frame.x1 + frame.x2 + 0.3 * random.normal(size=200)
    first, second = (mlcli.train(frame, "y", params={"members": 6}, jobs=jobs) for jobs in (1, 2))
    varied = [member for name, member in members(first).items() if name in ("boosting 2", "mlp 2")]
    assert len(members(first)) == 6 and varied and all(member["score"] < 0.6 * frame.y.std() for member in varied)
    pd.testing.assert_frame_equal(first.model.predict(frame), second.model.predict(frame))


@pytest.mark.parametrize("stage", STAGES.values())
def test_every_learned_variation_is_a_valid_learner_with_a_name_of_its_own(stage):
    traits = Traits(rows=1000, columns=10, classes=2, has_text=False, skewed=False, monotone=False)
    specs = [spec for spec in variations() if spec.stage == stage]
    assert {type(spec.learner(traits)).__name__ for spec in specs} == {"Boosting", "Mlp"}
    assert len({spec.name for spec in specs}) == len(specs)


def test_a_minor_variation_keeps_only_some_of_its_fits():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(200, 3))).add_prefix("x")
    result = mlcli.train(frame.assign(y=frame.x0 * frame.x1 + random.normal(size=200)), "y", params={"members": 14})
    stored = result.model.stored.members
    minor = [name for name, one in members(result).items() if name[-1].isdigit() and 0 < one["weight"] < 0.15]
    assert minor and all(0 < sum(member.name == name for member in stored) < 10 for name in minor)
    assert sum(member.weight for member in stored) == pytest.approx(1)


def test_a_budget_starts_no_variation_when_memory_is_short(monkeypatch, samples):
    monkeypatch.setattr(memory, "used", memory.available)
    default, long = (mlcli.train(samples / "plants.csv", "species", budget=budget) for budget in (None, 600))
    assert members(long).keys() == members(default).keys()
