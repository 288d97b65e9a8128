import inspect
import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mlcli


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def frame(samples):
    return pd.read_csv(samples / "churn.csv")


@pytest.fixture(scope="module")
def trained(frame):
    return mlcli.train(frame, "churned", model="logistic", cv=3)


def test_importing_loads_nothing_else():
    script = "import sys; before = set(sys.modules); import mlcli; print(*sorted(set(sys.modules) - before))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["mlcli", "mlcli.version"]


def test_every_public_name_exists():
    assert all(getattr(mlcli, name) for name in mlcli.__all__)
    assert not hasattr(mlcli, "trian")


def test_the_documented_example_runs(samples, capsys):
    example = re.search(r"```python\n(.*?)```", (samples.parent / "docs/python.md").read_text("utf-8"), re.DOTALL)[1]
    exec(example.replace("sample_data", samples.as_posix()), names := {})
    assert names["predictions"].index.equals(names["new"].index)
    assert re.fullmatch(r"0\.\d+ \(0\.\d+ to 0\.\d+\)\n", capsys.readouterr().out)
    assert [path.name for path in Path().iterdir()] == ["churn.joblib"]


def test_options_yaml_and_python_give_the_same_model(cli, samples, frame):
    data = samples / "churn.csv"
    options = ["-t", "churned", "-m", "logistic", "-p", "C=5e-2", "--impute", "income=mean", "--cv", "3", "--seed", "4"]
    Path("configs").mkdir()
    figures = cli.json("train", data, *options, "-o", "first.joblib", "--save-config", "configs/run.yaml")
    cli("run", "configs/run.yaml", "-o", "second.joblib")
    keywords = {"model": "logistic", "params": {"C": 0.05}, "impute": {"income": "mean"}, "cv": 3, "seed": 4}
    expected = mlcli.predict("first.joblib", data)
    assert mlcli.predict("second.joblib", data).equals(expected)
    for table in (data, frame):
        python = mlcli.train(table, "churned", **keywords)
        assert python.model.predict(data).equals(expected)
        assert python.to_dict()["metrics"] == figures["metrics"]


def test_predict_keeps_the_index_and_the_kept_types(trained, frame):
    rows = frame.iloc[[7, 3, 3]].set_axis(["b", "a", "a"])
    rows[0] = rows["prediction"] = pd.array([2**60 + 1, None, 3])
    found = mlcli.predict(trained, rows, keep=["age", 0, "prediction"])
    assert found["0"].equals(rows[0]) and found.prediction_input.equals(rows[0])
    assert found.index.equals(rows.index)
    assert found.age.equals(rows.age)
    np.testing.assert_allclose(found.prob_yes, trained.model.predict(frame).prob_yes.iloc[[7, 3, 3]])


@pytest.mark.parametrize("classes", [[-1, 10, 2], [True, False], ["01", "02"], ["1", "x"]])
def test_predicted_classes_equal_those_of_the_target(classes):
    table = pd.DataFrame({"x": list("abc"[: len(classes)]) * 20, "y": classes * 20})
    found = mlcli.train(table, "y", model="logistic", no_validate=True).model.predict(table)
    assert found.prediction.equals(table.y)


def test_a_path_may_start_at_home(trained, tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    assert trained.model.save("~/m.joblib") == tmp_path / "m.joblib"
    assert mlcli.load("~/m.joblib").name == mlcli.explain("~/m.joblib").to_dict()["model"] == "logistic"


def test_a_blank_row_is_predicted_with_a_notice(trained, frame):
    with pytest.warns(UserWarning, match="Missing for the first time"):
        found = trained.model.predict(frame[:2].reindex([0, -1, 1]))
    assert found.prob_yes.between(0, 1).all()
    assert any('"region"' in message for message in found.attrs["notices"])
    assert trained.model.predict(frame[:2]).attrs["notices"] == []


def test_results_show_themselves(trained, frame):
    renamed = frame.rename(columns={"age": "<b>age"})
    for result in (trained, mlcli.evaluate(trained.model, frame), mlcli.eda(renamed), mlcli.explain(trained.model)):
        assert "2,000" in repr(result)
        assert "<table" in result._repr_html_()
        assert "<b>age" not in result._repr_html_()
    assert trained.report("page.html").read_text("utf-8").lower().startswith("<!doctype html")


def test_an_unmet_requirement_saves_nothing(frame):
    result = mlcli.train(frame, "churned", model="baseline", require="auc>0.9", output="m.joblib")
    assert (len(result.failures), result.path, list(Path().iterdir())) == (1, None, [])


def test_compare_and_tune_rank(frame):
    compared = mlcli.compare(frame, "churned", models=["baseline", "logistic"], cv=2)
    assert list(compared.leaderboard.index) == ["logistic", "baseline"]
    assert compared.metrics["auc"].value == compared.leaderboard.auc["logistic"]
    assert len(compared.model.predict(frame[:3])) == 3
    assert mlcli.tune(frame, "churned", model="logistic", trials=3, cv=2).model.name == "logistic"
    assert not list(Path().iterdir())


def test_split_writes_both_files(frame):
    assert mlcli.split(frame, "churned", train="a.csv", test="b.csv").to_dict()["test"]["rows"] == 400
    assert sorted([*pd.read_csv("a.csv").customer_id, *pd.read_csv("b.csv").customer_id]) == sorted(frame.customer_id)


def test_advice_to_drop_a_name_with_a_comma_works(frame):
    table = frame.assign(**{"a, b": 1})
    assert """--drop '"a, b"'""" in json.dumps(mlcli.eda(table).to_dict()).replace("\\", "")
    with pytest.raises(mlcli.MlcliError, match="quotes of its own"):
        mlcli.eda(table, drop="a, b")


def test_preprocess_returns_a_frame(frame):
    rows = frame[100:400]
    ready = mlcli.preprocess(rows, "churned", scale="zscore")
    assert ready.index.equals(rows.index)
    charge = rows.monthly_charge
    np.testing.assert_allclose(ready.monthly_charge, (charge - charge.mean()) / charge.std(ddof=0))


def test_bad_calls_are_explained(trained, frame):
    with pytest.raises(mlcli.MlcliError, match='Did you mean "holdout"'):
        mlcli.train(frame, "churned", hold_out=0.2)
    with pytest.raises(mlcli.MlcliError, match="not ndarray"):
        trained.model.predict(frame.to_numpy())
    with pytest.raises(mlcli.MlcliError, match="not DataFrame"):
        mlcli.evaluate(frame, trained.model)
    with pytest.raises(mlcli.MlcliError, match="as an input"):
        mlcli.predict(trained.model.save("m.joblib"), frame, output="m.joblib")


def test_eda_of_a_path_loads_no_more_than_it_needs(samples):
    script = f"import sys, mlcli; str(mlcli.eda({str(samples / 'churn.csv')!r}, 'churned')); print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert "mlcli.workflows.eda" in loaded
    assert not loaded & {
        "pandas",
        "scipy",
        "numba",
        "matplotlib",
        "jinja2",
        "pydantic",
        "mlcli.core.metrics",
        "mlcli.model",
    }


def test_an_experiment_must_be_a_path():
    with pytest.raises(mlcli.MlcliError, match="A path is needed, not None"):
        mlcli.run(None)


def test_the_typed_keywords_are_current():
    """Renew them with: python tests/api/make_keywords.py"""
    maker = runpy.run_path(str(Path(__file__).with_name("make_keywords.py")))
    assert maker["text"]() == maker["PATH"].read_text("utf-8")


def test_a_signature_shows_each_option():
    parameters = inspect.signature(mlcli.train).parameters
    assert (parameters["model"].default, parameters["seed"].default) == ("auto", 0)
    assert list(parameters)[:2] == ["data", "target"] and "options" not in parameters


@pytest.mark.parametrize(
    ("lines", "options", "message"),
    [
        ("metric: aucc", {}, r'^run.yaml line 3: There is no metric "aucc"'),
        ("metric: rmse", {}, r'^run.yaml line 3: "rmse" is a metric for regression'),
        ("metric: pinball", {}, r'^run.yaml line 3: "pinball" is the metric of quantiles'),
        ("metric: auc\nrequire: [acuracy>0.5]", {}, r'^run.yaml line 4: There is no metric "acuracy"'),
        ("scale: zscor", {}, r"^run.yaml line 3: --scale zscor: there is no method"),
        ("impute:\n  age: mean\n  income: medain", {}, r"^run.yaml line 5: --impute income=medain: there is no"),
        ("metric: auc", {"metric": "aucc"}, "^There is no metric"),
        ("impute: {age: mean}", {"impute": "income=medain"}, "^--impute income"),
    ],
)
def test_an_error_gives_the_line_only_of_what_the_file_set(frame, lines, options, message):
    Path("run.yaml").write_text(f"target: churned\nmodel: logistic\n{lines}\n")
    with pytest.raises(mlcli.MlcliError, match=message):
        mlcli.train(frame, config="run.yaml", **options)
