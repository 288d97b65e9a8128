"""Every learner by name. Each is imported only when asked for."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

from pydantic import ValidationError

from mlcli.core.learner import Learner
from mlcli.errors import MlcliError, did_you_mean

LEARNERS = {
    "auto": "auto.Auto",
    "baseline": "baseline.Baseline",
    "linear": "linear.least_squares.Linear",
    "ridge": "linear.ridge.Ridge",
    "lasso": "linear.elastic_net.Lasso",
    "elastic-net": "linear.elastic_net.ElasticNet",
    "log-linear": "linear.log_linear.LogLinear",
    "glm": "linear.glm.Glm",
    "logistic": "linear.logistic.Logistic",
    "lda": "lda.Lda",
    "svm": "svm.learner.Svm",
    "naive-bayes": "naive_bayes.NaiveBayes",
    "tree": "trees.cart.Tree",
    "id3": "trees.multiway.Id3",
    "c45": "trees.multiway.C45",
    "bagging": "wrappers.bagging.Bagging",
    "forest": "trees.random_forest.RandomForest",
    "extra-trees": "trees.random_forest.ExtraTrees",
    "boosting": "boosting.learner.Boosting",
    "knn": "knn.Knn",
    "kmeans": "kmeans.KMeans",
    "pca": "pca.Pca",
}


def learner_class(name: str) -> type[Learner]:
    if name not in LEARNERS:
        raise MlcliError(f'There is no model "{name}".{did_you_mean(name, LEARNERS)} `mlcli models` lists them.')
    module, _, attribute = LEARNERS[name].rpartition(".")
    found: type[Learner] = getattr(import_module(f"mlcli.core.{module}"), attribute)
    return found


def make_learner(name: str, params: Mapping[str, Any] | None = None) -> Learner:
    """The learner with these parameters, which may be text. `estimator.max_depth` reaches a wrapped learner."""
    kind, params = learner_class(name), params or {}
    own = {key: None if _means_none(value) else value for key, value in params.items()}
    if "estimator" in kind.model_fields:
        inner = {key.removeprefix("estimator."): own.pop(key) for key in params if key.startswith("estimator.")}
        own["estimator"] = make_learner(own.get("estimator") or "tree", inner)
    for key in own:
        if key not in kind.model_fields:
            valid = f"Its parameters are {', '.join(kind.model_fields)}." if kind.model_fields else "It has none."
            raise MlcliError(f'{name} has no parameter "{key}".{did_you_mean(key, kind.model_fields)} {valid}')
    try:
        return kind(**own)
    except ValidationError as error:
        raise MlcliError(_explain(name, params, error)) from None


def _means_none(value: object) -> bool:
    return isinstance(value, str) and value.lower() in ("none", "null")


def _explain(name: str, params: Mapping[str, Any], error: ValidationError) -> str:
    problems = error.errors()
    place = problems[0]["loc"][:1]
    reasons = dict.fromkeys(p["msg"].removeprefix("Value error, ") for p in problems if p["loc"][:1] == place)
    subject = f"{place[0]}={params.get(str(place[0]))} does not suit {name}" if place else f"Bad parameters for {name}"
    return f"{subject}: {'; or '.join(r[0].lower() + r[1:] for r in reasons)}. See `mlcli models {name}`."
