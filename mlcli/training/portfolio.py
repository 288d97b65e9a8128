"""`auto`: unlike learners on shared folds, blended and calibrated on their held-out predictions."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from mlcli.core.arrays import Array
from mlcli.core.auto import Auto
from mlcli.core.boosting.learner import Boosting
from mlcli.core.context import Context
from mlcli.core.learner import Learner
from mlcli.core.metrics import Scored, measure
from mlcli.core.registry import make_learner
from mlcli.core.smooth.kernel_ridge import KernelRidge
from mlcli.core.smooth.network import Network
from mlcli.core.stopping import row_losses
from mlcli.model.model import sharpen
from mlcli.training.choices import blend_weights, cross_choose, sharpness
from mlcli.training.problem import Problem
from mlcli.training.trials import Trial, cross_fit
from mlcli.training.validation import HOLDOUT_FROM, Validation


class Tried(NamedTuple):
    """How one member fared."""

    name: str
    score: float
    weight: float
    seconds: float


class Blend(NamedTuple):
    members: tuple[tuple[Trial, float], ...]  # with their weights
    predictions: Array  # of the held-out rows, each under a blend chosen without it
    sharpness: float = 1.0
    tried: tuple[Tried, ...] = ()


class Entry(NamedTuple):
    name: str
    learner: Learner
    cost: float  # roughly, in multiples of the first member's time


def blend_portfolio(auto: Auto, validation: Validation, wrap: Callable[[Learner], Learner], context: Context) -> Blend:
    trials = _try_members(auto, validation, wrap, context)
    target, metric, positive = validation.target, validation.metric, validation.problem.positive
    if len(trials[0].predictions) < len(target):  # the budget did not allow even one member every fold
        return Blend(((trials[0], 1.0),), trials[0].predictions)

    def mix(weights: Array, places: Array) -> Array:
        return np.asarray(sum(weight * trial.predictions[places] for weight, trial in zip(weights, trials) if weight))

    def choose(places: Array) -> tuple[Array, float]:
        own = target.take(places)
        weights = blend_weights([trial.predictions[places] for trial in trials], own, metric, positive)
        return weights, sharpness(mix(weights, places), own) if target.classes else 1.0

    (weights, power), predictions = cross_choose(
        validation, choose, lambda choice, places: sharpen(mix(choice[0], places), choice[1])
    )
    tried = tuple(
        Tried(trial.name, measure(metric, Scored(target, trial.predictions, None, positive)), weight, trial.seconds)
        for trial, weight in zip(trials, weights.tolist())
    )
    return Blend(tuple(pair for pair in zip(trials, weights.tolist()) if pair[1]), predictions, power, tried)


def _try_members(
    auto: Auto, validation: Validation, wrap: Callable[[Learner], Learner], context: Context
) -> list[Trial]:
    trials: list[Trial] = []
    best = math.inf
    for index, entry in enumerate(_entries(validation.problem, math.isfinite(context.deadline) or bool(auto.members))):
        # Time is kept back for choosing the blend, and for the final fits of members whose folds will not do.
        left = 0.97 * context.seconds_left() - sum(trial.seconds for trial in trials if not trial.fits)
        if len(trials) == auto.members:
            break
        if trials and left < 0.7 * entry.cost * trials[0].seconds + 0.1:
            continue
        own = context.branch(index) if index else context
        if math.isfinite(left):
            own = own.share(left / context.seconds_left())
        trial = cross_fit(entry.name, wrap(entry.learner), validation, own, rival=best)
        complete = len(trial.predictions) == len(validation.rows)
        if complete or not trials:
            trials.append(trial)
        if not complete:
            break
        target = validation.target
        best = min(best, float(np.average(row_losses(target, trial.predictions), weights=target.weights)))
    return trials


def _entries(problem: Problem, more: bool) -> Iterator[Entry]:
    """The members that suit the table, the most useful first. With `more`, those for a larger budget follow."""
    target, rows = problem.target, len(problem.target)
    values = target.values
    amounts = (
        not target.classes and values.min() >= 0 and np.mean((values - values.mean()) ** 3) > 0.7 * values.std() ** 3
    )
    has_text = any(spec.type == "text" for spec in problem.features.specs)
    linear = make_learner("logistic", {"C": "auto"}) if target.classes else make_learner("ridge")

    yield Entry("boosting", Boosting(), 1)
    if has_text or rows < 10_000:
        yield Entry("linear", linear, 0.3)
    if rows < HOLDOUT_FROM:
        yield Entry("network", Network(log_link=amounts), 1)
    if rows < 8000 and target.classes <= 2:
        yield Entry("kernel", KernelRidge(), 1)
    if not more:
        return
    yield Entry("deep boosting", Boosting(max_depth=8, max_bins=32, max_features=0.3), 1.5)
