"""What is timed: pairs of commands that do the same job, on a table that holds train.csv and test.csv."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from commands import INTERFACES, Command, mlcli
from measure import script
from peer_tables import STEPS

QUICK, USUAL, LARGE = range(3)
SMALL, MEDIUM, MILLION = 1000, 10_000, 1_000_000
USUAL_ROWS = {"incomplete": 50_000, "wide": 300, "text": 5000, "classes": 3000, "levels": 200_000}

# Each learner's table, and the parameters that make it equal to its peer in peer_learners.py.
LEARNERS: dict[str, tuple[str, dict[str, Any]]] = {
    "baseline": ("ordinary", {}),
    "linear": ("skewed", {}),
    "ridge": ("skewed", {"alpha": 1}),
    "lasso": ("skewed", {"alpha": 0.01}),
    "elastic-net": ("skewed", {"alpha": 0.01}),
    "log-linear": ("skewed", {}),
    "glm": ("skewed", {"family": "gamma", "link": "log", "alpha": 0.001}),
    "logistic": ("ordinary", {}),
    "lda": ("ordinary", {}),
    "svm": ("ordinary", {"kernel": "rbf", "C": 1}),
    "naive-bayes": ("ordinary", {}),
    "tree": ("ordinary", {"max_depth": 8, "ccp_alpha": 0}),
    "id3": ("ordinary", {"max_depth": 8}),
    "c45": ("ordinary", {"max_depth": 8}),
    "bagging": ("ordinary", {}),
    "forest": ("ordinary", {}),
    "extra-trees": ("ordinary", {}),
    "boosting": ("ordinary", {}),
    "knn": ("ordinary", {}),
    "kmeans": ("blobs", {"n_clusters": 8}),
    "pca": ("blobs", {"n_components": 5}),
}
# The usual and the large size, where the peer would take many minutes on a million rows.
FEWER_ROWS = {"svm": (5000, 10_000), "impute knn": (3000, 10_000), "polynomial 2": (3000, 30_000)} | dict.fromkeys(
    ("id3", "c45", "bagging", "forest", "extra-trees", "knn", "reasons", "explain", "compare", "tune"),
    (MEDIUM, 100_000),
)
TRAIN = {"data": "train.csv", "target": "y"}


class Case(NamedTuple):
    job: str
    shape: str
    rows: int
    tier: int
    ours: Command
    peer: Command
    tested_by: tuple[Command, Command] | None = None  # ours and the peer's, where the timed commands predict nothing

    @property
    def name(self) -> str:
        interface = "" if self.ours.interface == "file" else f" by {self.ours.interface}"
        return f"{self.job}{interface}, {self.shape} {self.rows}"

    @property
    def peer_name(self) -> str:
        if self.ours.job in ("eda", "split"):
            return "pandas"
        learner = (self.peer.after or self.peer).words[2]
        return {"lightgbm": "LightGBM", "catboost": "CatBoost"}.get(learner, "scikit-learn")

    def through(self, interface: str) -> "Case":
        return self._replace(ours=self.ours._replace(interface=interface), tested_by=None)


def peer(line: str, **details: Any) -> Command:
    return Command(script("peers.py", *line.split()), **details)


def pandas(line: str) -> Command:
    return Command(script("peer_tables.py", *line.split()))


def _sizes(name: str, large: int = MILLION) -> Iterator[tuple[int, int]]:
    return zip((SMALL, *FEWER_ROWS.get(name, (MEDIUM, large))), (QUICK, USUAL, LARGE))


def _training(learner: str, shape: str, other: str = "", validated: bool = False) -> tuple[Command, Command]:
    other = other or {"boosting": "lightgbm"}.get(learner, learner)
    settings: dict[str, Any] = {"data": "train.csv"} if shape == "blobs" else dict(TRAIN)
    settings |= {"model": learner, "params": LEARNERS.get(learner, ("", {}))[1]}
    settings |= {"output": f"{learner}-validated.joblib"} if validated else {"no_validate": True}
    task, saved = "regression" if shape == "skewed" else "classification", f"{other}.pickle"
    ours = mlcli("train", **{"output": f"{learner}.joblib"} | settings)
    return ours, peer(f"{other} train train.csv y {task} {saved}", writes=saved)


def _predicting(ours: Command, theirs: Command, job: str = "predict", **settings: Any) -> tuple[Command, Command]:
    other, out, other_out = theirs.words[2].split(",")[0], f"{ours.writes}.{job}.csv", f"{theirs.writes}.{job}.csv"
    scored = other != "pca"
    return (
        mlcli("predict", ours, model=ours.writes, data="test.csv", output=out, **settings)._replace(scored=scored),
        peer(f"{other} {job} test.csv {theirs.writes} {other_out}", after=theirs, writes=other_out, scored=scored),
    )


def _train_and_predict(job: str, shape: str, rows: int, tier: int, training: tuple[Command, Command]) -> Iterator[Case]:
    predicting = _predicting(*training)
    yield Case(f"train {job}", shape, rows, tier, *training, predicting)
    yield Case(f"predict {job}", shape, rows, tier, *predicting)


def learners() -> Iterator[Case]:
    for learner, (shape, _) in LEARNERS.items():
        for rows, tier in _sizes(learner):
            yield from _train_and_predict(learner, shape, rows, tier, _training(learner, shape))
    for learner, shape in (("logistic", "ordinary"), ("ridge", "skewed")):  # with validation, against a single fit
        training = _training(learner, shape, validated=True)
        yield Case(f"train {learner} validated", shape, 3000, USUAL, *training, _predicting(*training))
    for rows, tier in _sizes("auto"):
        training = _training("auto", "ordinary", "lightgbm" if tier == LARGE else "catboost", validated=True)
        yield from _train_and_predict("auto", "ordinary", rows, tier, training)
    for shape in ("ordinary", "incomplete", "levels"):
        theirs = _training("boosting", shape)[1]
        ours = mlcli("train", **TRAIN, model="boosting", output="budget.joblib")._replace(half_of=theirs)
        yield Case("train boosting --budget", shape, MILLION, LARGE, ours, theirs, _predicting(ours, theirs))


def _eda(shape: str, rows: int, tier: int) -> Case:
    return Case("eda", shape, rows, tier, mlcli("eda", **TRAIN), pandas("eda train.csv"))


def _step(step: str, shape: str, rows: int, tier: int) -> Case:
    option, method = step.split()
    ours = mlcli("preprocess", **TRAIN | {"encode": "label", option: method, "output": "prepared.csv"})
    return Case(f"preprocess --{step}", shape, rows, tier, ours, pandas(f"preprocess train.csv theirs.csv {step}"))


def feature_steps() -> Iterator[Case]:
    for step in STEPS:
        has_missing = step.startswith(("impute", "outliers")) or step == "scale log"
        shape = "text" if step.endswith(":200") else "incomplete" if has_missing else "ordinary"
        if step != "scale zscore":  # which stands for preprocess among the subcommands
            yield from (_step(step, shape, rows, tier) for rows, tier in _sizes(step, 100_000) if tier != QUICK)


def shapes() -> Iterator[Case]:
    for shape, usual in USUAL_ROWS.items():
        for rows, tier in ((usual, USUAL), (10 * usual, LARGE)):
            for learner in ("logistic", "boosting", *["naive-bayes"] * (shape == "text")):
                yield from _train_and_predict(learner, shape, rows, tier, _training(learner, shape))
            yield _eda(shape, rows, tier)


def subcommands() -> Iterator[Case]:
    """Each through every interface, on the smallest and the largest table."""
    logistic = _training("logistic", "ordinary")
    for job in ("train", "predict", "evaluate", "explain", "eda", "split", "preprocess", "compare", "tune"):
        for rows, tier in _sizes(job):
            case = _subcommand(job, rows, tier, logistic)
            yield from [case] * (job not in ("train", "predict"))  # those are among the learners
            yield from (case.through(interface) for interface in INTERFACES[1:] if tier != USUAL)


def _subcommand(job: str, rows: int, tier: int, logistic: tuple[Command, Command]) -> Case:
    where = ("ordinary", rows, tier)
    if job in ("train", "predict"):
        return next(case for case in _train_and_predict("logistic", *where, logistic) if case.ours.job == job)
    if job == "eda":
        return _eda(*where)
    if job == "preprocess":
        return _step("scale zscore", *where)
    if job == "split":
        return Case(job, *where, mlcli(job, **TRAIN, train="part-1.csv", test="part-2.csv"), pandas("split train.csv"))
    if job in ("evaluate", "explain"):
        ours = mlcli(job, logistic[0], model=logistic[0].writes, data="test.csv")
        return Case(job, *where, ours, peer(f"logistic {job} test.csv {logistic[1].writes}", after=logistic[1]))
    models = "logistic,lda,naive-bayes" if job == "compare" else "logistic"
    choice: dict[str, Any] = {"models": models} if job == "compare" else {"model": models, "trials": 10}
    ours = mlcli(job, **TRAIN, **choice, cv=5, output=f"{job}.joblib")
    theirs = peer(f"{models} {job} train.csv y classification {job}.pickle", writes=f"{job}.pickle")
    return Case(job, *where, ours, theirs, _predicting(ours, theirs))


def reasons_and_single_rows() -> Iterator[Case]:
    for rows, tier in _sizes("reasons"):
        commands = _predicting(*_training("boosting", "ordinary"), "reasons", reasons=3)
        yield Case("predict boosting --reasons 3", "ordinary", rows, tier, *commands)
    for learner in ("logistic", "boosting"):
        ours, theirs = (
            Command(script("in_python.py", "one-row", who, trained.writes), after=trained, times_itself=True)
            for who, trained in zip(("mlcli", "peer"), _training(learner, "ordinary"))
        )
        yield Case(f"one row in process, {learner}", "ordinary", SMALL, QUICK, ours, theirs)


def all_cases() -> list[Case]:
    """Small tables first, so that the first results come soon."""
    cases = [*learners(), *subcommands(), *reasons_and_single_rows(), *feature_steps(), *shapes()]
    return sorted(cases, key=lambda case: case.rows)
