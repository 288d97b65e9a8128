"""What is timed: pairs of commands that do the same job, on a table that holds train.csv and test.csv."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from measure import MLCLI, script
from peer_tables import STEPS

QUICK, USUAL, LARGE = range(3)
SMALL, MEDIUM, MILLION = 1000, 10_000, 1_000_000
USUAL_ROWS = {"gappy": 50_000, "wide": 300, "text": 5000, "classes": 3000, "levels": 200_000}

# Each learner's table, and the parameters that make it equal to its peer in peer_learners.py.
LEARNERS = {
    "baseline": ("ordinary", ""),
    "linear": ("amounts", ""),
    "ridge": ("amounts", "alpha=1"),
    "lasso": ("amounts", "alpha=0.01"),
    "elastic-net": ("amounts", "alpha=0.01"),
    "log-linear": ("amounts", ""),
    "glm": ("amounts", "family=gamma link=log alpha=0.001"),
    "logistic": ("ordinary", ""),
    "lda": ("ordinary", ""),
    "svm": ("ordinary", "kernel=rbf C=1"),
    "naive-bayes": ("ordinary", ""),
    "tree": ("ordinary", "max_depth=8 ccp_alpha=0"),
    "id3": ("ordinary", "max_depth=8"),
    "c45": ("ordinary", "max_depth=8"),
    "bagging": ("ordinary", ""),
    "forest": ("ordinary", ""),
    "extra-trees": ("ordinary", ""),
    "boosting": ("ordinary", ""),
    "knn": ("ordinary", ""),
    "kmeans": ("blobs", "n_clusters=8"),
    "pca": ("blobs", "n_components=5"),
}
QUADRATIC = ("svm", "knn", "impute knn", "polynomial 2")  # too slow or too large for a million rows


class Command(NamedTuple):
    words: tuple[str, ...]
    after: "Command | None" = None  # must have run first, as training before predicting
    piped: str = ""
    output: str = ""
    experiment: str = ""  # the text of experiment.yaml
    half_of: "Command | None" = None  # half of this command's time is passed as --budget
    times_itself: bool = False  # it prints its own time, to `output`
    predictions: str = ""  # the file that it writes, from which the test loss comes


class Case(NamedTuple):
    job: str
    shape: str
    rows: int
    tier: int
    peer_name: str
    ours: Command
    peer: Command
    tested_by: tuple[Command, Command] | None = None  # ours and the peer's, where the timed commands predict nothing

    @property
    def name(self) -> str:
        return f"{self.job}, {self.shape} {self.rows}"


def mlcli(line: str, **details: Any) -> Command:
    return Command((*MLCLI, *line.split()), **details)


def peer(line: str, **details: Any) -> Command:
    return Command(script("peers.py", *line.split()), **details)


def pandas(line: str) -> Command:
    return Command(script("peer_tables.py", *line.split()))


def _peer_name(learner: str) -> str:
    return {"lightgbm": "LightGBM", "catboost": "CatBoost"}.get(learner, "scikit-learn")


def _task(shape: str) -> str:
    return "regression" if shape == "amounts" else "classification"


def _training(learner: str, shape: str, other: str, extra: str = "--no-validate") -> tuple[Command, Command]:
    parameters = " ".join(f"-p {pair}" for pair in LEARNERS.get(learner, ("", ""))[1].split())
    target, name = "" if shape == "blobs" else "-t y", learner + extra.replace(" ", "")
    ours = mlcli(f"train train.csv {target} -m {learner} {parameters} {extra} -o {name}.joblib")
    return ours, peer(f"{other} train train.csv y {_task(shape)} {other}.pickle")


def _predicting(ours: Command, theirs: Command, extra: str = "", job: str = "predict") -> tuple[Command, Command]:
    """Both training commands end with their model file, and the peer's third word is its learner."""
    model, other, other_model = ours.words[-1], theirs.words[2].split(",")[0], theirs.words[-1]
    out, other_out = (f"{name}{extra.replace(' ', '')}.csv" for name in (model, other_model))
    scored = other != "pca"
    return (
        mlcli(f"predict {model} test.csv {extra} -o {out}", after=ours, predictions=out * scored),
        peer(f"{other} {job} test.csv {other_model} {other_out}", after=theirs, predictions=other_out * scored),
    )


def _train_and_predict(job: str, shape: str, rows: int, tier: int, training: tuple[Command, Command]) -> Iterator[Case]:
    predicting, name = _predicting(*training), _peer_name(training[1].words[2])
    yield Case(f"train {job}", shape, rows, tier, name, *training, predicting)
    yield Case(f"predict {job}", shape, rows, tier, name, *predicting)


def _learner(learner: str, shape: str, rows: int, tier: int) -> Iterator[Case]:
    other = "lightgbm" if learner == "boosting" else learner
    return _train_and_predict(learner, shape, rows, tier, _training(learner, shape, other))


def learners() -> Iterator[Case]:
    for learner, (shape, _) in LEARNERS.items():
        yield from _learner(learner, shape, SMALL, QUICK)
        yield from _learner(learner, shape, MEDIUM // 2 if learner == "svm" else MEDIUM, USUAL)
        if learner not in QUADRATIC:
            yield from _learner(learner, shape, MILLION, USUAL if learner in ("logistic", "ridge") else LARGE)
    for learner, shape in (("logistic", "ordinary"), ("ridge", "amounts")):  # with validation, against a single fit
        training = _training(learner, shape, learner, "")
        yield Case(f"train {learner} validated", shape, 3000, USUAL, "scikit-learn", *training, _predicting(*training))
    for rows, tier, other in ((SMALL, QUICK, "catboost"), (MEDIUM, USUAL, "catboost"), (MILLION, LARGE, "lightgbm")):
        yield from _train_and_predict("auto", "ordinary", rows, tier, _training("auto", "ordinary", other, ""))
    for shape, tier in (("ordinary", USUAL), ("gappy", LARGE), ("levels", LARGE)):
        theirs = _training("boosting", shape, "lightgbm")[1]
        ours = mlcli("train train.csv -t y -m boosting -o budget.joblib", half_of=theirs)
        yield from _train_and_predict("boosting --budget", shape, MILLION, tier, (ours, theirs))


def _eda(shape: str, rows: int, tier: int) -> Case:
    return Case("eda", shape, rows, tier, "pandas", mlcli("eda train.csv -t y"), pandas("eda train.csv"))


def _step(step: str, shape: str, rows: int, tier: int) -> Case:
    coded = "" if step.startswith("encode") else "--encode label"
    ours = mlcli(f"preprocess train.csv -t y --{step} {coded} -o prepared.csv")
    theirs = pandas(f"preprocess train.csv peer-prepared.csv {step}")
    return Case(f"preprocess --{step}", shape, rows, tier, "scikit-learn", ours, theirs)


def feature_steps() -> Iterator[Case]:
    for step in STEPS:
        gaps = step.startswith(("impute", "outliers")) or step == "scale log"
        shape = "text" if step.endswith(":200") else "gappy" if gaps else "ordinary"
        yield _step(step, shape, 3000 if step in QUADRATIC else MEDIUM, USUAL)
        if step not in QUADRATIC:
            yield _step(
                step, shape, 100_000 if shape == "text" else MILLION, USUAL if step == "scale zscore" else LARGE
            )
    yield _step("scale zscore", "ordinary", SMALL, QUICK)


def shapes() -> Iterator[Case]:
    for shape, usual in USUAL_ROWS.items():
        for rows, tier in ((usual, USUAL), (10 * usual, LARGE)):
            for learner in ("logistic", "boosting", *["naive-bayes"] * (shape == "text")):
                yield from _learner(learner, shape, rows, tier)
            yield _eda(shape, rows, tier)


def subcommands() -> Iterator[Case]:
    logistic, boosted = _training("logistic", "ordinary", "logistic"), _training("boosting", "ordinary", "lightgbm")
    for rows, tier in ((SMALL, QUICK), (MEDIUM, USUAL), (MILLION, LARGE)):
        yield _eda("ordinary", rows, min(tier, USUAL))
        ours = mlcli("split train.csv -t y --train part-1.csv --test part-2.csv")
        yield Case("split", "ordinary", rows, tier, "pandas", ours, pandas("split train.csv"))
        reasons = _predicting(*boosted, "--reasons 3", "reasons")
        yield Case("predict boosting --reasons 3", "ordinary", rows, tier, "LightGBM", *reasons)
        for job in ("evaluate", "explain"):
            ours = mlcli(f"{job} {logistic[0].words[-1]} test.csv", after=logistic[0])
            theirs = peer(f"logistic {job} test.csv logistic.pickle", after=logistic[1])
            yield Case(job, "ordinary", rows, tier, "scikit-learn", ours, theirs)
        for job, models, choice in (
            ("compare", "logistic,lda,naive-bayes", "--models logistic,lda,naive-bayes"),
            ("tune", "logistic", "-m logistic --trials 10"),
        ):
            ours = mlcli(f"{job} train.csv -t y {choice} --cv 5 -o {job}.joblib")
            theirs = peer(f"{models} {job} train.csv y classification {job}.pickle")
            yield Case(job, "ordinary", rows, tier, "scikit-learn", ours, theirs, _predicting(ours, theirs))
    for learner, (trained, other) in (("logistic", logistic), ("boosting", boosted)):
        ours, theirs = (
            Command(script("in_python.py", "one-row", who, c.words[-1]), c, output="seconds.txt", times_itself=True)
            for who, c in (("mlcli", trained), ("peer", other))
        )
        yield Case(f"one row in process, {learner}", "ordinary", SMALL, QUICK, _peer_name(other.words[2]), ours, theirs)


def interfaces() -> Iterator[Case]:
    """The main jobs again, from a pipe, an experiment file and Python."""
    trained, other = _training("logistic", "ordinary", "logistic")
    model, fit = trained.words[-1], {"data": "train.csv", "target": "y"}
    jobs: dict[str, tuple[dict[str, Any], Command]] = {
        "train": (fit | {"model": "logistic", "no_validate": True, "output": "again.joblib"}, other),
        "predict": ({"model": model, "data": "test.csv", "output": "again.csv"}, _predicting(trained, other)[1]),
        "evaluate": (
            {"model": model, "data": "test.csv"},
            peer("logistic evaluate test.csv logistic.pickle", after=other),
        ),
        "eda": (fit, pandas("eda train.csv")),
        "preprocess": (
            fit | {"scale": "zscore", "encode": "label", "output": "again.csv"},
            _step("scale zscore", "ordinary", SMALL, QUICK).peer,
        ),
    }
    for rows, tier in ((SMALL, QUICK), (MILLION, LARGE)):
        for job, (settings, theirs) in jobs.items():
            after = trained if settings.get("model") == model else None
            experiment = json.dumps({key.replace("_", "-"): value for key, value in settings.items()})  # JSON is YAML
            ways = {
                "pipe": mlcli(_piped(job, settings, model), after=after, piped=settings["data"], output="piped.txt"),
                "YAML": mlcli(
                    f"{'run' if job == 'train' else job + ' --config'} experiment.yaml",
                    after=after,
                    experiment=experiment,
                ),
                "Python from a path": Command(script("in_python.py", "call", job, json.dumps(settings)), after),
                "Python from a DataFrame": Command(script("in_python.py", "framed", job, json.dumps(settings)), after),
            }
            name = "pandas" if job == "eda" else "scikit-learn"
            for way, ours in ways.items():
                yield Case(f"{job} by {way}", "ordinary", rows, tier, name, ours, theirs._replace(predictions=""))


def _piped(job: str, settings: dict[str, Any], model: str) -> str:
    """The command line that reads standard input, and writes any table to standard output."""
    options = {key: value for key, value in settings.items() if value != model and not str(value).endswith(".csv")}
    spelled = " ".join(f"--{key.replace('_', '-')} {'' if value is True else value}" for key, value in options.items())
    return f"{job} {model if settings.get('model') == model else ''} - {spelled}"


def all_cases() -> list[Case]:
    """Small tables first, so that the first results come soon."""
    return sorted([*learners(), *subcommands(), *interfaces(), *feature_steps(), *shapes()], key=lambda case: case.rows)
