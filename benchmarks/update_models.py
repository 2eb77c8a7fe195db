"""The four model families of the benchmark of real updates, each as a small scikit-learn pipeline."""

import warnings

import lightgbm
import numpy as np
from sklearn.compose import TransformedTargetRegressor, make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

FAMILIES = ("boosting", "forest", "linear", "network")


def estimator(family, regression, seed, underfit, flexible):
    """A flexible model is larger and less regularised, so its runs differ more."""
    if family == "network":
        kind = MLPRegressor if regression else MLPClassifier
        shape = {"hidden_layer_sizes": (64, 32), "alpha": 0.01, "batch_size": 64}
        if flexible:
            shape = {"hidden_layer_sizes": (96, 48), "learning_rate_init": 0.003, "early_stopping": True}
        return kind(**shape, max_iter=2 if underfit else 60 if flexible else 25, random_state=seed)
    if family == "forest":
        kind = RandomForestRegressor if regression else RandomForestClassifier
        leaf = 3 if flexible else 5
        return kind(50, max_depth=2 if underfit else None, min_samples_leaf=leaf, max_features=0.4, random_state=seed)
    if family == "linear":
        penalty = 1000 if underfit else 0.1 if flexible else 1
        return Ridge(penalty) if regression else LogisticRegression(C=1 / penalty, max_iter=200)
    kind = lightgbm.LGBMRegressor if regression else lightgbm.LGBMClassifier
    sampling = {"subsample": 0.8, "subsample_freq": 1, "colsample_bytree": 0.8, "random_state": seed}
    size = {"n_estimators": 12 if underfit else 150 if flexible else 100, "num_leaves": 31 if flexible else 15}
    return kind(**size, **sampling, learning_rate=0.05, n_jobs=1, verbose=-1)


def train(family, task, features, target, seed, underfit, flexible):
    """One run of a pipeline, as a function from rows to predictions. The seed also picks nine rows in ten to use."""
    numbers = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    encoder = make_column_transformer(
        (numbers, make_column_selector(dtype_include="number")),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    model = estimator(family, task == "regression", seed, underfit, flexible)
    if task == "regression":
        model = TransformedTargetRegressor(model, transformer=StandardScaler())
    used = np.random.default_rng(seed).random(len(target)) < 0.9
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # a fixed number of epochs is meant
        pipeline = make_pipeline(encoder, model).fit(features[used], target[used])
    return pipeline.predict if task == "regression" else pipeline.predict_proba
