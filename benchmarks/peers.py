"""The script a competent user would write instead of calling mlcli, one for each peer.

    python peers.py PEER train TRAIN.csv TARGET TASK MODEL
    python peers.py PEER predict|reasons TEST.csv MODEL OUT.csv
    python peers.py PEER evaluate|explain TEST.csv MODEL
    python peers.py PEER compare|tune TRAIN.csv TARGET TASK MODEL

PEER is lightgbm, catboost, chimeraboost, autogluon, or a scikit-learn learner of peer_learners.py. Each imports only
what it needs. A column named `text` is free text.
"""

import pickle
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

Levels = dict[str, list[str]]


def fit(peer: str, x: pd.DataFrame, y: Any, regression: bool, path: str) -> Any:
    categories = list(x.select_dtypes("category"))
    if peer == "lightgbm" and "text" not in x:
        import lightgbm

        return (lightgbm.LGBMRegressor if regression else lightgbm.LGBMClassifier)(verbose=-1).fit(x, y)
    if peer == "catboost":
        import catboost

        kind = catboost.CatBoostRegressor if regression else catboost.CatBoostClassifier
        return kind(verbose=0, allow_writing_files=False, cat_features=categories).fit(x, y)
    if peer == "chimeraboost":
        import chimeraboost

        kind = chimeraboost.ChimeraBoostRegressor if regression else chimeraboost.ChimeraBoostClassifier
        return kind(random_state=0).fit(x, y, cat_features=[x.columns.get_loc(name) for name in categories])
    if peer == "autogluon":
        from autogluon.tabular import TabularPredictor

        problem = "regression" if regression else "binary" if y.nunique() == 2 else "multiclass"
        predictor = TabularPredictor("__y", problem, "rmse" if regression else "log_loss", path + ".dir", verbosity=0)
        return predictor.fit(
            x.assign(__y=y), presets="best_quality", time_limit=60, dynamic_stacking=False, num_stack_levels=0
        )
    from peer_learners import pipeline

    return pipeline(peer, x, regression).fit(x, y)


def prepared(x: pd.DataFrame, levels: Levels) -> pd.DataFrame:
    """Categories with training's levels, and names that every library accepts."""
    for name, known in levels.items():
        cells = x[name].fillna("missing").astype(str)
        x[name] = pd.Categorical(cells.where(cells.isin(known), "missing"), known)
    return x.rename(columns={name: f"f{place}" for place, name in enumerate(x) if name != "text"})


def training_rows(data: str, target: str, task: str) -> tuple[pd.DataFrame, Any, Levels]:
    x = pd.read_csv(data, dtype=None if task == "regression" else {target: str})
    y = x.pop(target) if target in x else None
    words = [name for name in x.select_dtypes(exclude="number").columns if name != "text"]
    levels = {name: sorted({*x[name].dropna().astype(str).unique(), "missing"}) for name in words}
    return prepared(x, levels), y, levels


def save(path: str, model: Any, levels: Levels, target: str, task: str) -> None:
    Path(path).write_bytes(pickle.dumps((model, levels, target, task)))


def loaded(data: str, path: str) -> tuple[Any, pd.DataFrame, Any, str]:
    model, levels, target, task = pickle.loads(Path(path).read_bytes())
    x = pd.read_csv(data)
    y = x.pop(target) if target in x else None
    return model, prepared(x, levels), y, task


def train(peer: str, data: str, target: str, task: str, path: str) -> None:
    x, y, levels = training_rows(data, target, task)
    save(path, fit(peer, x, y, task == "regression", path), levels, target, task)


def predictions(peer: str, model: Any, x: pd.DataFrame, task: str) -> pd.DataFrame:
    if peer == "kmeans":
        distances = model.transform(x)
        return pd.DataFrame({"cluster": distances.argmin(axis=1), "distance": distances.min(axis=1)})
    if peer == "pca":
        return pd.DataFrame(model.transform(x))
    if task == "regression":
        return pd.DataFrame({"prediction": model.predict(x)})
    result = pd.DataFrame(model.predict_proba(x))
    if peer != "autogluon":
        result.columns = model.classes_
    return result.add_prefix("prob_")


def predict(peer: str, data: str, path: str, out: str) -> None:
    model, x, _, task = loaded(data, path)
    predictions(peer, model, x, task).to_csv(out, index=False)


def reasons(peer: str, data: str, path: str, out: str) -> None:
    """Each row's three strongest columns, by LightGBM's exact contributions."""
    model, x, _, task = loaded(data, path)
    result, effects = predictions(peer, model, x, task), model.predict(x, pred_contrib=True)[:, :-1]
    for rank, strongest in enumerate(np.argsort(-np.abs(effects), axis=1)[:, :3].T, 1):
        result[f"reason_{rank}"] = x.columns[strongest]
        result[f"effect_{rank}"] = effects[np.arange(len(x)), strongest]
    result.to_csv(out, index=False)


def evaluate(peer: str, data: str, path: str) -> None:
    from sklearn import metrics

    model, x, y, _ = loaded(data, path)
    chances = model.predict_proba(x)
    decisions = model.classes_[chances.argmax(axis=1)]
    print(metrics.classification_report(y, decisions), metrics.confusion_matrix(y, decisions))
    print(metrics.roc_auc_score(y, chances[:, 1]), metrics.log_loss(y, chances))


def explain(peer: str, data: str, path: str) -> None:
    from sklearn.inspection import permutation_importance

    model, x, y, _ = loaded(data, path)
    found = permutation_importance(model, x, y, scoring="neg_log_loss", random_state=0)
    print(pd.Series(found.importances_mean, x.columns).sort_values())


def compare(peers: str, data: str, target: str, task: str, path: str) -> None:
    """Five-fold scores of learners separated by commas; the best is fitted to all rows and saved."""
    from peer_learners import pipeline
    from sklearn.model_selection import cross_val_score

    x, y, levels = training_rows(data, target, task)
    scoring = "neg_root_mean_squared_error" if task == "regression" else "neg_log_loss"
    models = [pipeline(peer, x, task == "regression") for peer in peers.split(",")]
    scores = [cross_val_score(model, x, y, scoring=scoring).mean() for model in models]
    print(scores)
    save(path, models[np.argmax(scores)].fit(x, y), levels, target, task)


def tune(peer: str, data: str, target: str, task: str, path: str) -> None:
    """Ten values of logistic regression's C."""
    from peer_learners import pipeline
    from scipy.stats import loguniform
    from sklearn.model_selection import RandomizedSearchCV

    x, y, levels = training_rows(data, target, task)
    ranges = {"logisticregression__C": loguniform(1e-3, 1e3)}
    search = RandomizedSearchCV(pipeline(peer, x, False), ranges, scoring="neg_log_loss", random_state=0).fit(x, y)
    print(search.best_params_, search.best_score_)
    save(path, search.best_estimator_, levels, target, task)


if __name__ == "__main__":
    JOBS: dict[str, Any] = {job.__name__: job for job in (train, predict, reasons, evaluate, explain, compare, tune)}
    JOBS[sys.argv[2]](sys.argv[1], *sys.argv[3:])
