"""A learner as the user asked for it, scored on held-out rows, and then fitted on all rows."""

import math
import time
from contextlib import nullcontext
from dataclasses import dataclass, replace

import numpy as np

from mlcli.base.errors import MlcliError
from mlcli.base.feedback import collecting
from mlcli.core.arrays import Array
from mlcli.core.context import Context
from mlcli.core.learner import Learner, Needs
from mlcli.core.learners.registry import make_learner
from mlcli.core.metrics import METRICS, Scored, check_metric
from mlcli.evaluation.thresholds import ThresholdRule, threshold_rule
from mlcli.features.pipeline import Pipeline
from mlcli.model.combiner import Combiner
from mlcli.model.model import Member, decide, threshold_weights
from mlcli.settings.commands.fitting import FitSettings
from mlcli.training.auto.choices import best_decision_weights, cross_choose
from mlcli.training.ensemble import Tried, fit_ensemble
from mlcli.training.portfolio import portfolio_of
from mlcli.training.problem import Problem
from mlcli.training.trials import Fit, Trial, final_fits
from mlcli.training.validation import Validation

# Metrics that a better threshold can raise. Precision, recall and specificity alone are best at a useless extreme.
THRESHOLD_METRICS = ("f1", "mcc", "balanced_accuracy")
# Members with folds of their own share about so many fits by weight. More would add size and time, and no accuracy.
FITS_IN_A_BLEND = 48


@dataclass(frozen=True)
class Candidate:
    name: str
    blend: tuple[tuple[Trial, float], ...]  # with their weights
    scored: Scored  # the held-out rows, predicted without any choice that was made on them
    seconds: float
    combiner: Combiner
    decision_weights: Array | None = None
    tried: tuple[Tried, ...] = ()


def build_learner(name: str, params: dict[str, object], settings: FitSettings, problem: Problem) -> Learner:
    """The named learner, once it is known to suit the problem and the settings."""
    learner = make_learner(name, params)
    if problem.task not in learner.tasks:
        raise MlcliError(f"{name} is for {' or '.join(learner.tasks)}, and this is {problem.task}.")
    if (inner := getattr(learner, "estimator", None)) and portfolio_of(inner, name, problem, settings).blends:
        raise MlcliError("auto is already a blend, and cannot be wrapped. Name one learner, such as boosting.")
    if getattr(settings, "compact", False) and name != "auto":
        raise MlcliError(f"--compact teaches a booster from the blend of auto, so it cannot go with -m {name}.")
    if settings.metric:
        check_metric(settings.metric, problem.task)
    threshold_rule(settings, problem.target.classes)
    return learner


def assess(name: str, learner: Learner, validation: Validation, settings: FitSettings, context: Context) -> Candidate:
    """Fit on the folds. Whatever `finish` has left to fit must be given time of its own."""
    began, problem = time.monotonic(), validation.problem
    portfolio = portfolio_of(learner, name, problem, settings)
    if getattr(settings, "compact", False):
        from mlcli.training.compact import fit_compact

        ensemble = fit_compact(portfolio, validation, settings, context)
    else:
        ensemble = fit_ensemble(portfolio, validation, context)
    predictions, validation = ensemble.predictions, ensemble.validation
    rule = threshold_rule(settings, problem.target.classes)
    scored, decision_weights = Scored(validation.target, predictions, None, problem.positive), None
    if problem.target.classes:
        decision_weights, decisions = _decide(scored, validation, settings, rule, portfolio.blends)
        scored = Scored(validation.target, predictions, decisions, problem.positive, costs=rule.costs)
    seconds = time.monotonic() - began
    return Candidate(name, ensemble.members, scored, seconds, ensemble.combiner, decision_weights, ensemble.tried)


def _decide(
    scored: Scored, validation: Validation, settings: FitSettings, rule: ThresholdRule, blended: bool
) -> tuple[Array | None, Array]:
    """The decision weights to store, and the held-out rows' decisions under weights chosen without them."""
    predictions, problem = scored.predictions, validation.problem

    def apply(weights: Array, places: Array) -> Array:
        return decide(predictions[places], weights)

    if rule.is_chosen:
        rule.check_reachable(scored)
        return cross_choose(validation, lambda places: rule.decision_weights(scored.take(places)), apply, None)
    if metric := _threshold_metric(settings, blended):
        return cross_choose(
            validation,
            lambda places: best_decision_weights(
                predictions[places], scored.target.take(places), metric, problem.positive
            ),
            apply,
        )
    weights = fixed_decision_weights(settings, problem)
    return weights, decide(predictions, weights)


def fixed_decision_weights(settings: FitSettings, problem: Problem) -> Array | None:
    """The decision that the settings give without looking at predictions."""
    if (threshold := threshold_rule(settings, problem.target.classes).fixed) is not None:
        return threshold_weights(threshold, problem.positive or 0)
    return 1 / np.maximum(problem.target.average(), 1e-12) if settings.balance else None


def _threshold_metric(settings: FitSettings, blended: bool) -> str | None:
    if getattr(settings, "threshold", None) is not None:
        return None
    if settings.balance == "threshold":
        decides = settings.metric and METRICS[settings.metric].uses_decisions
        return settings.metric if decides else "balanced_accuracy"
    return settings.metric if blended and settings.metric in THRESHOLD_METRICS else None


def with_fit(candidate: Candidate, fit: Fit) -> Candidate:
    """A candidate of one learner whose final fit was made beforehand."""
    [(trial, weight)] = candidate.blend
    return replace(candidate, blend=((replace(trial, fits=[fit]), weight),))


def finish(
    candidate: Candidate, validation: Validation, context: Context
) -> tuple[tuple[Pipeline, ...], tuple[Member, ...]]:
    """The pipelines and members of a model that has learned from all rows."""
    pipelines: dict[tuple[Needs, int | None, str], Pipeline] = {}  # equal needs on the same rows share one
    members = []
    pending = sum(trial.seconds for trial, _ in candidate.blend if not trial.fits)
    for trial, weight in candidate.blend:
        own = context.share(min(trial.seconds / pending, 1.0) if pending > 0 else 1.0)
        # A member of `auto` would speak of parameters that the user cannot set.
        with nullcontext() if trial.name == candidate.name else collecting():
            fits = final_fits(trial, validation, own)
        pending -= 0 if trial.fits else trial.seconds
        if trial.has_own_folds:
            fits = fits[: math.ceil(weight * FITS_IN_A_BLEND)]
        for fold, (pipeline, fitted, trend) in enumerate(fits):
            key = trial.learner.needs, fold if trial.fits else None, trial.name if trial.has_own_folds else ""
            pipelines.setdefault(key, pipeline)
            members.append(Member(trial.name, list(pipelines).index(key), fitted, weight / len(fits), trend))
    return tuple(pipelines.values()), tuple(members)
