"""One learner fitted on every fold, and then made into the fits that a model keeps."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from mlcli.base.feedback import collecting, progress
from mlcli.core.arrays import Array
from mlcli.core.context import Context
from mlcli.core.learner import Fitted, Learner
from mlcli.core.runtime import parallel
from mlcli.core.stopping import Correction, Iterative, Panel, Run, stop_together
from mlcli.features.pipeline import Pipeline
from mlcli.model.trend import Trend
from mlcli.training.tasks import run_tasks
from mlcli.training.temporal.levels import Levels
from mlcli.training.validation import Fold, Validation

ALWAYS_STARTED = 10  # folds
STARTING_SHARE = 0.04  # of the time left; a run takes many steps, each about as long as its start


class Fit(NamedTuple):
    pipeline: Pipeline
    fitted: Fitted
    trend: Trend | None = None


@dataclass(frozen=True)
class Trial:
    name: str
    learner: Learner
    predictions: Array  # for `Validation.rows`; a budget may leave only those of the first folds
    seconds: float
    fits: Sequence[Fit] = ()  # that have learned from all rows between them; none if a final fit is still needed
    steps: int | None = None  # where early stopping settled
    losses: Array = field(default_factory=lambda: np.empty(0))
    correction: Correction = field(default_factory=Correction)  # that a final fit needs
    has_own_folds: bool = False  # its fits are not those of the validation's folds

    def has_a_fit_for_each_fold(self, validation: Validation) -> bool:
        return validation.folds_cover_all and len(self.fits) == len(validation.folds) and not self.has_own_folds


def cross_fit(name: str, learner: Learner, validation: Validation, context: Context, rival: float = math.inf) -> Trial:
    """Held-out predictions from every fold. A learner that cannot near the loss of a `rival` is cut short."""
    began = time.monotonic()
    with collecting():  # what a fold says, the final fit says again
        if isinstance(learner, Iterative) and learner.stops_early:
            [trial] = _gather(name, _fit_in_step, [(name, learner, context, rival)], validation)
            return trial
        tasks = [(learner, index, context) for index in range(len(validation.folds))]
        done = _gather(name, _fit_fold, tasks, validation)
    predictions = np.concatenate(list(takewhile(lambda made: made is not None, done)))
    return Trial(name, learner, predictions, time.monotonic() - began)


def final_fits(trial: Trial, validation: Validation, context: Context) -> Sequence[Fit]:
    """The fits to save: the trial's own, or a new one on all rows."""
    return trial.fits or [fit_whole(trial.learner, validation, context, trial)]


def fit_whole(learner: Learner, validation: Validation, context: Context, trial: Trial | None = None) -> Fit:
    progress("Fitting on all rows")
    data = validation.whole.data_for(learner)
    _release_if_large(validation.whole)
    learner, context = validation.whole.over_all_rows(learner, data), context.take(data.rows)
    if isinstance(learner, Iterative) and trial and trial.steps:
        fitted = learner.fit_steps(data.matrix, data.target, context, trial.steps, trial.losses)
        return Fit(data.pipeline, trial.correction.of_fit(fitted), data.trend)
    return Fit(data.pipeline, learner.fit(data.matrix, data.target, context), data.trend)


def _gather(name: str, function: Callable[[Validation, Any], Any], tasks: list[Any], shared: Validation) -> list[Any]:
    results: list[Any] = [None] * len(tasks)
    progress(f"Validating {name}")
    for finished, (index, result) in enumerate(run_tasks(function, tasks, shared, shared.cluster), 1):
        if isinstance(result, Exception):
            raise result
        results[index] = result
        progress(f"Validating {name}", finished / len(tasks))
    return results


def _fit_fold(validation: Validation, task: tuple[Learner, int, Context]) -> Array | None:
    learner, index, context = task
    if index and context.seconds_left() <= 0:
        return None
    fold = validation.folds[index]
    rounds_left = math.ceil((len(validation.folds) - index) / parallel.CORES)
    data = fold.data_for(learner)
    learner = fold.over_all_rows(learner, data)
    fitted = learner.fit(data.matrix, data.target, context.branch(index).share(1 / rounds_left).take(data.rows))
    _release_if_large(fold)
    predictions = fitted.predict(data.held)
    return data.held_levels.restored_to(predictions) if data.held_levels else predictions


def _fit_in_step(validation: Validation, task: tuple[str, Iterative, Context, float]) -> Trial:
    """All folds advance together, so the held-out rows serve to stop as well as to score, at no further cost."""
    name, learner, context, rival = task
    began = time.monotonic()
    pipelines, runs, by_fold = zip(*_started(learner, validation.folds, context))
    if len(runs) < len(validation.folds):
        validation = validation.part(slice(len(runs)))
    folds = validation.folds
    starts = np.cumsum([0, *(len(fold.test) for fold in folds)])
    panels = [Panel(k, places - starts[k], validation.target.take(places)) for k, places in validation.panels]
    levels = [by_fold[panel.run] and by_fold[panel.run].take(panel.rows) for panel in panels]
    if any(levels):  # the runs stop on what they learn, whose loss cannot be compared with a rival's
        panels = [p._replace(target=own.removed_from(p.target)) if own else p for p, own in zip(panels, levels)]
        rival = math.inf
    # After a small holdout it is enough to go on briefly with its rows too, where a second fit would double the time.
    absorbs = len(folds) == 1 and runs[0].can_absorb and len(validation.rows) <= 0.101 * len(validation.problem.target)
    absorbs = absorbs and context.times is None
    time_share = 1.0 if validation.folds_cover_all else 0.95 if absorbs else 0.55
    stop = stop_together(runs, panels, context.share(time_share), rival, f"Fitting {name}", validation.row_losses)

    predictions = np.empty((len(validation.rows), *stop.predictions[0].shape[1:]))
    for (_, places), own, made in zip(validation.panels, levels, stop.predictions):
        predictions[places] = own.restored_to(made) if own else made
    trial = Trial(name, learner, predictions, time.monotonic() - began, (), stop.steps, stop.losses, stop.correction)
    if not absorbs and not validation.folds_cover_all:
        return trial
    checkpoints = [runs[0].absorb(stop.checkpoints[0], validation.target, context)] if absorbs else stop.checkpoints
    fitted = parallel.each(
        lambda k: stop.correction.of_fit(runs[k].fitted(checkpoints[k], stop.losses)), range(len(runs))
    )
    return replace(trial, fits=list(map(Fit, pipelines, fitted)))


def _started(learner: Iterative, folds: Sequence[Fold], context: Context) -> list[tuple[Pipeline, Run, Levels | None]]:
    """A run for each of the first folds: all, unless there are many and starting them takes the time to fit them."""
    starting = context.share(STARTING_SHARE)

    def start(index: int) -> tuple[Pipeline, Run, Levels | None] | None:
        if index >= ALWAYS_STARTED and starting.seconds_left() <= 0:
            return None
        data = folds[index].data_for(learner)
        _release_if_large(folds[index])
        own = folds[index].over_all_rows(learner, data)
        run = own.start(data.matrix, data.target, data.held, context.branch(index).take(data.rows))
        return data.pipeline, run, data.held_levels

    return list(filter(None, takewhile(bool, parallel.each(start, range(len(folds))))))


def _release_if_large(fold: Fold) -> None:
    features = fold.problem.features
    if len(features) * len(features.columns) > 5_000_000:
        fold.release()
