"""For each of mlcli's learners, the scikit-learn pipeline that does the same, with the parameters of cases.py."""

from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

_ENSEMBLE = {"n_jobs": -1, "random_state": 0}
# The module, the class (* is Classifier or Regressor) and the parameters.
LEARNERS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "baseline": ("sklearn.dummy", "Dummy*", {}),
    "linear": ("sklearn.linear_model", "LinearRegression", {}),
    "ridge": ("sklearn.linear_model", "Ridge", {"alpha": 1.0}),
    "lasso": ("sklearn.linear_model", "Lasso", {"alpha": 0.01}),
    "elastic-net": ("sklearn.linear_model", "ElasticNet", {"alpha": 0.01}),
    "glm": ("sklearn.linear_model", "GammaRegressor", {"alpha": 0.001}),
    "logistic": ("sklearn.linear_model", "LogisticRegression", {"max_iter": 1000}),
    "lda": ("sklearn.discriminant_analysis", "LinearDiscriminantAnalysis", {}),
    "naive-bayes": ("sklearn.naive_bayes", "GaussianNB", {}),
    "tree": ("sklearn.tree", "DecisionTree*", {"max_depth": 8}),
    "id3": ("sklearn.tree", "DecisionTree*", {"max_depth": 8, "criterion": "entropy"}),
    "c45": ("sklearn.tree", "DecisionTree*", {"max_depth": 8, "criterion": "entropy", "min_samples_leaf": 2}),
    "bagging": ("sklearn.ensemble", "Bagging*", _ENSEMBLE),
    "forest": ("sklearn.ensemble", "RandomForest*", _ENSEMBLE),
    "extra-trees": ("sklearn.ensemble", "ExtraTrees*", _ENSEMBLE),
    "knn": ("sklearn.neighbors", "KNeighbors*", {"n_jobs": -1}),
    "kmeans": ("sklearn.cluster", "KMeans", {"n_clusters": 8, "n_init": 10, "random_state": 0}),
    "pca": ("sklearn.decomposition", "PCA", {"n_components": 5}),
    "lightgbm": ("lightgbm", "LGBM*", {"verbose": -1}),  # on text, which LightGBM cannot take as it is
}


def learner(name: str, regression: bool) -> Any:
    if name == "log-linear":
        from sklearn.compose import TransformedTargetRegressor

        return TransformedTargetRegressor(learner("linear", True), func=np.log, inverse_func=np.exp)
    if name == "svm":
        from sklearn.calibration import CalibratedClassifierCV
        from sklearn.svm import SVC

        return CalibratedClassifierCV(SVC(cache_size=400), ensemble=False, n_jobs=-1)
    name = {"sklearn-linear": "ridge" if regression else "logistic", "sklearn-forest": "forest"}.get(name, name)
    module, kind, parameters = LEARNERS[name]
    return getattr(import_module(module), kind.replace("*", "Regressor" if regression else "Classifier"))(**parameters)


def pipeline(name: str, x: pd.DataFrame, regression: bool) -> Any:
    if "text" in x:
        from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
        from sklearn.naive_bayes import MultinomialNB

        if name == "naive-bayes":
            return make_pipeline(make_column_transformer((CountVectorizer(), "text")), MultinomialNB())
        return make_pipeline(make_column_transformer((TfidfVectorizer(), "text")), learner(name, regression))
    encode = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), list(x.select_dtypes("number"))),
        remainder=OneHotEncoder(handle_unknown="ignore", max_categories=50, sparse_output=False),
    )
    return make_pipeline(encode, learner(name, regression))
