import csv
import io
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import mlcli
from mlcli.base.errors import MlcliError
from mlcli.model.file import save
from mlcli.settings.commands.predicting import PredictSettings
from mlcli.settings.filling import fill, layer_of
from mlcli.workflows.predict import predict


@pytest.fixture(scope="module")
def churn(samples):
    return mlcli.train(samples / "churn.csv", "churned", model="logistic", cv=2).model


@pytest.fixture(scope="module")
def houses(samples):
    return mlcli.train(samples / "houses.csv", "price", model="ridge", cv=2).model


@pytest.fixture
def written(tmp_path):
    def written(model, data, **options):
        if isinstance(data, pd.DataFrame):
            data.to_csv(tmp_path / "new.csv", index=False)
            data = tmp_path / "new.csv"
        given = {"model": model.stored, "data": data, "output": tmp_path / "out.csv", **options}
        predict(fill(PredictSettings, layer_of(given)))
        return pd.read_csv(tmp_path / "out.csv", dtype=str, keep_default_na=False)

    return written


@pytest.fixture
def customers(samples):
    return pd.read_csv(samples / "churn.csv", dtype=str, keep_default_na=False)


RESULTS = ["prediction", "prob_no", "prob_yes"]


@pytest.mark.parametrize(
    ("keep", "kept"), [(None, ["customer_id"]), ("none", []), ("region,age", ["region", "age"]), ("AGE", ["age"])]
)
@pytest.mark.parametrize("reasons", [None, 1])
def test_kept_columns_come_first(written, churn, customers, keep, kept, reasons):
    found = written(churn, customers[:5], keep=keep, reasons=reasons)
    assert list(found) == [*kept, *RESULTS, *(["reason_1", "effect_1"] if reasons else [])]
    assert found[kept].equals(customers[:5][kept])


def test_a_kept_column_gives_way_to_a_result(written, churn, customers):
    found = written(churn, customers[:2].assign(prediction="007", prediction_input="x"), keep="all")
    assert list(found) == [*customers, "prediction_input_input", "prediction_input", *RESULTS]
    assert list(found.prediction_input_input) == ["007", "007"]


def test_threshold_moves_the_decision(written, churn, customers):
    found = written(churn, customers, threshold=0.2)
    assert ((found.prob_yes.astype(float) >= 0.2) == (found.prediction == "yes")).all()


def test_interval_surrounds_the_prediction(written, houses, samples):
    found = written(houses, samples / "houses.csv", interval=0.9, keep="none").astype(float)
    assert list(found) == ["prediction", "lower", "upper"]
    assert ((found.lower <= found.prediction) & (found.prediction < found.upper)).all()


def test_options_that_do_not_suit_the_model(written, churn, houses, samples):
    with pytest.raises(MlcliError, match="--threshold needs a model of two classes"):
        written(houses, samples / "houses.csv", threshold=0.5)
    with pytest.raises(MlcliError, match="--interval"):
        written(churn, samples / "churn.csv", interval=0.9)


@pytest.mark.parametrize(
    ("name", "params", "columns"),
    [("kmeans", {"n_clusters": 3}, ["cluster", "distance"]), ("pca", {"n_components": 2}, ["pc1", "pc2"])],
)
def test_models_without_a_target(written, samples, name, params, columns):
    found = written(mlcli.train(samples / "plants.csv", model=name, params=params).model, samples / "plants.csv")
    assert list(found) == ["plant_id", *columns]
    assert name == "pca" or set(found.cluster) == {"0", "1", "2"}


def test_a_header_alone_gives_a_header_alone(written, churn, customers):
    found = written(churn, customers[:0])
    assert (list(found), len(found)) == (["customer_id", *RESULTS], 0)


@pytest.mark.parametrize("jobs", [1, 2])
def test_many_blocks_keep_their_order_and_values(written, churn, customers, jobs):
    once = written(churn, customers)
    many = written(churn, pd.concat([customers] * 40).assign(padding="x" * 100), jobs=jobs)
    assert list(many.customer_id) == list(once.customer_id) * 40
    np.testing.assert_allclose(many.prob_yes.astype(float), np.tile(once.prob_yes.astype(float), 40), rtol=1e-9)


def test_a_broken_feature_leaves_no_file_unless_lenient(written, churn, customers, tmp_path):
    with pytest.raises(MlcliError, match="--lenient"):
        written(churn, customers.assign(age=""))
    assert [path.name for path in tmp_path.iterdir()] == ["new.csv"]
    assert len(written(churn, customers.assign(age=""), lenient=True)) == len(customers)


def test_standard_input_is_the_default_and_a_blank_line_is_a_missing_value(cli):
    line = pd.DataFrame({"x": np.arange(30.0), "y": 2 * np.arange(30.0)})
    save(mlcli.train(line, "y", model="linear", no_validate=True).model.stored, cli.folder / "m.joblib")
    done = cli("predict", "m.joblib", stdin="x\n1\n\n2\n")
    found = [float(row["prediction"]) for row in csv.DictReader(io.StringIO(done.stdout))]
    assert found == pytest.approx([2, 29, 4])
    assert done.stderr.startswith("Note:")


def test_name_gives_a_submission_file(cli, samples):
    cli("train", samples / "houses.csv", "-t", "price", "-m", "ridge")
    named = cli("predict", "model.joblib", samples / "houses.csv", "--name", "SalePrice").stdout.splitlines()
    assert named[0] == "house_id,SalePrice"
    assert named[1:] == cli("predict", "model.joblib", samples / "houses.csv").stdout.splitlines()[1:]
    taken = cli("predict", "model.joblib", samples / "houses.csv", "--name", "lower", "--interval", "0.9", code=2)
    assert "is taken" in taken.stderr
    assert "is blank" in cli("predict", "model.joblib", samples / "houses.csv", "--name", " ", code=2).stderr


def test_json_lines_in_and_out(cli, churn, samples):
    churn.save(cli.folder / "m.joblib")
    frame = pd.read_csv(samples / "churn.csv")[:300].assign(note='say "hi"\\\n\x1b', n=np.arange(300))
    records = frame.to_json(orient="records", lines=True)
    expected = pd.read_csv(io.StringIO(cli("predict", "m.joblib", samples / "churn.csv").stdout))[:300]
    answers = cli("predict", "m.joblib", "--format", "jsonl", "--keep", "n,note", stdin=records).stdout
    cli("predict", "m.joblib", "-o", "p.jsonl", "--keep", "n,note", stdin=records)
    assert (cli.folder / "p.jsonl").read_text() == answers
    rows = list(map(json.loads, answers.splitlines()))
    assert rows[5] == {"n": 5, "note": frame.note[5], **expected.iloc[5, 1:]}
    assert [row["prob_yes"] for row in rows] == expected.prob_yes.tolist()
    assert (
        "does not fit" in cli("predict", "m.joblib", "-o", "p.csv", "--format", "jsonl", stdin=records, code=2).stderr
    )


@pytest.mark.skipif(os.name != "posix", reason="Windows cannot tell that a pipe has paused.")
@pytest.mark.parametrize(("header", "row"), [("a\n", "{}\n"), ("", '{{"a": {}, "city": "Zürich"}}\n')])
def test_each_row_is_answered_before_the_next_is_written(tmp_path, header, row):
    frame = pd.DataFrame({"a": np.arange(50.0), "y": np.arange(50) * 2.5})
    mlcli.train(frame, "y", model="ridge", cv=2).model.save(tmp_path / "m.joblib")
    command = [sys.executable, "-m", "mlcli", "predict", tmp_path / "m.joblib", "--format", "jsonl"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, **pipes) as process, ThreadPoolExecutor(1) as waiting:
        try:
            for a in range(4):
                print(header * (a == 0) + row.format(a), end="", file=process.stdin, flush=True)
                answer = waiting.submit(process.stdout.readline).result(60)
                assert json.loads(answer)["prediction"] == pytest.approx(2.5 * a, abs=0.2)
        finally:
            process.stdin.close()
        assert (process.stdout.read(), process.wait()) == ("", 0)


def test_quiet_shows_skipped_rows_and_wild_cells(cli):
    rows = "".join(f"{n},{n % 7},{2 * n + n % 7}\n" for n in range(60))
    cli("train", "-", "-t", "y", "-m", "ridge", stdin="a,b,y\n" + rows)
    said = cli("predict", "model.joblib", "--quiet", stdin="a,b\n1,2\n\n999999,3\n2,2\n3,-500\n").stderr
    assert "1 blank row" in said
    assert all(part in said for part in ("2 rows have", '"a" is 999999 on line 4', "lines: 6"))
    assert not cli("predict", "model.joblib", "--quiet", stdin="a,b\n1,2\n2,2\n\n").stderr


def test_adverse_reasons(written, churn, samples):
    effects = pd.DataFrame(churn.predict(samples / "churn.csv", reasons=3, adverse=True)).filter(like="effect_")
    assert effects.min().min() > 0
    with pytest.raises(MlcliError, match="--reasons"):
        written(churn, samples / "churn.csv", adverse=True)
