import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import mlcli
from mlcli.training.study import variants

CONFIGS = Path(__file__).parents[2] / "configs"
STUDY = """\
data: train.csv
test: test.csv
target: churned
cv: 3
variants:
  guess: {model: baseline}
  linear:
    model: logistic
    grid: {params.C: [1, 1.01]}
"""


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch, samples):
    monkeypatch.chdir(tmp_path)
    header, *rows = (samples / "churn.csv").read_text().splitlines(keepends=True)
    Path("train.csv").write_text("".join([header, *rows[:400]]))
    Path("test.csv").write_text("".join([header, *rows[400:600]]))


def run(text=STUDY, **options):
    Path("study.yaml").write_text(text)
    return mlcli.run("study.yaml", **options)


def entries(result):
    return {entry["name"]: entry for entry in result.to_dict()["leaderboard"]}


def refitted(result):
    return {name for name, entry in entries(result).items() if not entry["reused"]}


def drop_last_row(name):
    Path(name).write_text("".join(Path(name).read_text().splitlines(keepends=True)[:-1]))


@pytest.mark.parametrize("name", sorted(path.name for path in CONFIGS.glob("*.yaml")))
def test_the_shipped_experiments_run(cli, samples, name):
    shutil.copytree(samples, "sample_data")
    Path("configs").mkdir()
    shutil.copy(CONFIGS / name, "configs")
    figures = cli.json("run", f"configs/{name}")
    assert Path(figures["output"]).parent == Path("configs")
    assert mlcli.load(figures["output"]).task == figures["task"]


def test_a_study_ranks_and_saves_the_winner():
    result = run()
    best, close, guess = entries(result).values()
    assert (guess["name"], guess["tied_with_best"]) == ("guess", False)
    assert close["gap"]["value"] == pytest.approx(
        close["metrics"]["log_loss"]["value"] - best["metrics"]["log_loss"]["value"]
    )
    assert result.path == Path("runs/study/winner.joblib")
    assert mlcli.evaluate(result.path, "test.csv").to_dict()["metrics"] == best["test"]["metrics"]
    alone = mlcli.run(Path(best["folder"]) / "settings.yaml")
    assert alone.to_dict()["metrics"] == best["metrics"]
    assert alone.model.predict("test.csv").equals(result.model.predict("test.csv"))
    record = json.loads((Path(best["folder"]) / "record.json").read_bytes())
    assert {"data_sha256", "version", "seed", "metrics", "seconds", "settings"} <= record.keys()
    assert "on test" in repr(result)


def test_only_what_changed_is_fitted_again():
    first = run()
    second = run(jobs=1)
    assert (len(refitted(first)), refitted(second)) == (3, set())
    assert second.leaderboard.equals(first.leaderboard)
    assert refitted(run(STUDY.replace("1.01", "2"))) == {"linear C=2"}
    drop_last_row("test.csv")
    retested = run()
    assert (refitted(retested), entries(retested)["guess"]["test"]["rows"]) == (set(), 199)
    (Path(entries(first)["guess"]["folder"]) / "model.joblib").write_bytes(b"torn")
    assert refitted(run()) == {"guess"}
    drop_last_row("train.csv")
    assert len(refitted(run())) == 3


def test_a_stopped_study_goes_on(monkeypatch):
    def fit_or_stop(problem, settings, fit=variants._fit):
        if settings.params == {"C": "1.01"}:
            raise KeyboardInterrupt
        return fit(problem, settings)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(variants, "_fit", fit_or_stop)
        run(jobs=1)
    assert refitted(run()) == {"linear C=1.01"}


def test_a_seed_changes_the_fit_and_not_the_folds():
    result = run(
        "data: train.csv\ntarget: churned\ncv: 2\nmodel: forest\nparams: {n_estimators: 5}\ngrid: {seed: [1, 2]}"
    )
    first, second = (np.load(Path(entry["folder"]) / "held_out.npz") for entry in entries(result).values())
    assert (first["truth"] == second["truth"]).all()
    assert (first["predictions"] != second["predictions"]).any()


def test_a_failing_variant_does_not_stop_the_rest(cli):
    Path("study.yaml").write_text(STUDY + "  typo: {model: tree, params: {max_dept: 2}}\n  unsuited: {model: ridge}\n")
    done = cli("run", "study.yaml", "--report", "page.html", code=1)
    assert 'study.yaml line 10: tree has no parameter "max_dept". Did you mean "max_depth"?' in done.stderr
    assert 'Variant "unsuited"' in done.stderr
    assert mlcli.load("runs/study/winner.joblib").name == "logistic"
    assert "Leaderboard" in Path("page.html").read_text("utf-8")


def test_a_variant_scored_on_other_rows_is_not_ranked():
    Path("line.csv").write_text("x,y\n" + "".join(f"{x},{x % 17 + x / 2}\n" for x in range(60)))
    result = run(
        "data: line.csv\ntarget: y\nvariants: {a: {model: linear}, b: {model: baseline}, c: {model: linear, na: 3.0}}"
    )
    assert [name for name, entry in entries(result).items() if "other rows" in entry.get("error", "")] == ["c"]


def test_an_unmet_requirement_saves_no_winner():
    result = run(require="auc>0.99", output="best.joblib")
    assert (len(result.failures), Path("best.joblib").exists()) == (1, False)


def test_a_shared_fault_is_an_error():
    with pytest.raises(mlcli.MlcliError, match='Did you mean "churned"'):
        run(target="chruned")


def test_clusterings_are_ranked_by_silhouette(samples):
    result = run(f"data: {samples / 'plants.csv'}\nmodel: kmeans\ngrid: {{params.n_clusters: [9, 3]}}")
    assert list(result.leaderboard.index) == ["n_clusters=3", "n_clusters=9"]
    assert "silhouette" in repr(result)


def test_a_bad_parameter_of_one_run_names_its_line():
    with pytest.raises(mlcli.MlcliError, match=r"study.yaml line 5: max_depth=deep does not suit tree"):
        run("data: absent.csv\nmodel: tree\nparams:\n  criterion: gini\n  max_depth: deep\n")


@pytest.mark.parametrize("setting", ["drop: [petal area]", "time: petal area", "type: {petal area: number}"])
def test_an_unknown_column_names_its_line(samples, setting):
    with pytest.raises(mlcli.MlcliError, match=r'study.yaml line 3: .* has no column "petal area"'):
        run(f"data: {samples / 'plants.csv'}\ntarget: species\n{setting}\n")


@pytest.mark.parametrize(("old", "new"), [('"metrics"', '"metricz"'), ('"seconds": ', '"seconds": "1", "was": ')])
def test_a_damaged_record_is_fitted_again(cli, samples, old, new):
    study = f"data: {samples / 'plants.csv'}\ntarget: species\ngrid: {{model: [lda, baseline]}}\n"
    (cli.folder / "s.yaml").write_text(study)
    cli("run", "s.yaml")
    record = next(cli.folder.glob("runs/s/*/record.json"))
    record.write_text(record.read_text().replace(old, new))
    assert cli.json("run", "s.yaml")["reused"] == 1
