"""--compact: one small booster learns to imitate the blend (knowledge distillation).

The teacher can label any row, so the student sees many more rows than the table has.
"""

import copy
import math
import time
from dataclasses import replace
from functools import partial

import numpy as np

from mlcli.base.feedback import collecting, progress
from mlcli.core.arrays import Array
from mlcli.core.context import Context
from mlcli.core.learners.boosting.learner import Boosting
from mlcli.core.matrix import Target
from mlcli.core.objectives.catalog import is_positive_and_skewed
from mlcli.core.runtime import parallel
from mlcli.model.model import Member
from mlcli.settings.commands.fitting import FitSettings
from mlcli.settings.groups.features import FeatureOptions
from mlcli.tables.table import Table
from mlcli.training.ensemble import Ensemble, fit_ensemble, plain_average
from mlcli.training.portfolio import Portfolio
from mlcli.training.problem import Problem
from mlcli.training.trials import Fit, Trial, final_fits, fit_whole
from mlcli.training.validation import Fold, Validation
from mlcli.training.wrapping import set_up

# Of the learning rate, chosen on the first fold. A slow student skips what the teacher memorised of a noisy table.
PACES = (0.25, 1.0)
TEACHER_SHARE = 0.25  # of a budget
MADE_UP_ROWS = 30_000
CANDIDATES = 30  # rows among which a similar one is sought
MOST_SWAPPED = 0.5  # of a made-up row's cells
FEW_VALUES = 30  # a number with no more is not interpolated
MOST_LEAF_VALUES = 96_000  # each takes about eight characters of SQL


def fit_compact(portfolio: Portfolio, validation: Validation, settings: FitSettings, context: Context) -> Ensemble:
    """A fold's student is taught by fits that never saw the fold, so its score holds on new rows."""
    # A member with folds of its own would have to be fitted again for each student.
    portfolio = portfolio._replace(contenders=tuple(one._replace(more_folds=0) for one in portfolio.contenders))
    began, teacher = time.monotonic(), fit_ensemble(portfolio, validation, context.share(TEACHER_SHARE))
    validation, problem = teacher.validation, validation.problem
    folds, threads = len(validation.folds), parallel.threads()

    def held_out(index: int, pace: float, rounds_left: int) -> Array:
        progress("Teaching one small booster", index / (folds + 1))
        fold, own = validation.folds[index], context.branch(index).share(1 / rounds_left)
        fits = [[_fit_without(trial, validation, index, own)] for trial, _ in teacher.members]
        student = _student(teacher, fits, problem.take(np.arange(len(problem.target))[fold.train]), settings, pace, own)
        return _predict(student, problem.features.take(fold.test))

    def rounds_from(index: int) -> int:
        return math.ceil((folds - index) / threads)

    with collecting():  # notices would be about made-up rows
        truth = problem.target.take(validation.folds[0].test)
        tried = parallel.each(partial(held_out, 0, rounds_left=rounds_from(1) + 3), PACES)
        best = int(np.argmin([validation.row_losses(truth, made) @ truth.row_weights() for made in tried]))
        # The saved student gets twice the time of the others, and first, so a budget cannot leave it below its score.
        own = context.share(2 / (rounds_from(1) + 2))
        fits = [list(final_fits(trial, validation, own)) for trial, _ in teacher.members]
        student = _student(teacher, fits, problem, settings, PACES[best], own)
        later = parallel.each(lambda index: held_out(index, PACES[best], rounds_from(index)), range(1, folds))
    predictions = np.concatenate([tried[best], *later])
    combiner = plain_average(problem)
    trial = Trial("boosting", Boosting(), predictions, time.monotonic() - began, [student])
    return Ensemble(((trial, 1.0),), combiner, validation, combiner.finish(predictions))


def _fit_without(trial: Trial, validation: Validation, index: int, context: Context) -> Fit:
    if trial.has_a_fit_for_each_fold(validation):
        return trial.fits[index]
    one_fold = copy.copy(validation)
    one_fold.whole = validation.folds[index]
    return fit_whole(trial.learner, one_fold, context, trial)


def _student(
    teacher: Ensemble, fits: list[list[Fit]], problem: Problem, settings: FitSettings, pace: float, context: Context
) -> Fit:
    """`fits` has those of each of the teacher's members."""
    rows, table = _made_up(problem, context)
    terms = (
        teacher.combiner.term(place, weight / len(own), _predict(fit, table))
        for place, ((_, weight), own) in enumerate(zip(teacher.members, fits))
        for fit in own
    )
    taught, weights = teacher.combiner.finish(np.asarray(sum(terms))), problem.target.row_weights()[rows]
    trend = next((fit.trend for own in fits for fit in own if fit.trend), None)
    if problem.target.classes:
        table, target = table.take(np.tile(np.arange(len(table)), 2)), _as_two_labels(taught, weights, context)
    else:
        target = Target(taught if trend is None else trend.remove(taught, trend.at(table)), 0, weights)
    lesson = replace(
        problem, features=table, target=target, context=Context(context.seed, context.deadline), key=None, time=None
    )
    # A metric of relative errors cares as much for small predictions as for large ones.
    relative = settings.metric in ("mape", "rmsle") and target.values.min() > 0
    plain = replace(settings, metric=None, balance=None, multiclass=None, transform_target="log" if relative else None)
    outputs = target.classes if target.classes > 2 else 1
    depth = 6 if outputs <= 8 else 4  # every tree has a value for each class in each leaf
    booster = Boosting(
        n_estimators=max(MOST_LEAF_VALUES // (outputs << depth), 20),
        max_depth=depth,
        learning_rate=pace * (0.6 if outputs > 1 else 0.4 if target.classes else 0.3),
        l2_regularization=1.0,  # the labels hold no noise
        random_strength=0.0,
        loss="poisson" if not relative and is_positive_and_skewed(target) else "auto",
    )
    learner = set_up(booster, lesson, plain) or booster
    data = Fold(lesson, FeatureOptions(), slice(None), np.empty(0, np.int64)).data(learner.needs)
    return Fit(data.pipeline, learner.fit(data.matrix, data.target, lesson.context), trend)


def _made_up(problem: Problem, context: Context) -> tuple[Array, Table]:
    """The real rows, and copies that have moved towards a similar row (MUNGE). With the real row behind each."""
    random, table, count = context.random(1), problem.features, MADE_UP_ROWS
    own = random.integers(len(table), size=count)
    similar = _nearest(table, own, random.integers(len(table), size=(CANDIDATES, count)))
    chance, step = random.uniform(0, MOST_SWAPPED, count), random.uniform(0, 0.5, count)
    columns = {}
    for name, column in table.columns.items():
        values = column.values[np.where(random.random(count) < chance, similar, own)]
        if column.type == "number" and len(np.unique(column.values[own])) > FEW_VALUES:
            values += step * np.nan_to_num(column.values[similar] - values)
        columns[name] = replace(column, values=np.concatenate([column.values, values]))
    rows = np.concatenate([np.arange(len(table)), own])
    return rows, replace(table, columns=columns, lines=table.lines[rows])


def _nearest(table: Table, rows: Array, candidates: Array) -> Array:
    """Of each row's candidates, the one whose numbers are closest in rank and whose levels differ least."""
    distances = np.zeros(candidates.shape, np.float32)
    for column in table.columns.values():
        if column.type in ("number", "date"):
            ranks = (np.sort(column.values[rows]).searchsorted(column.values) / len(rows)).astype(np.float32)
            distances += np.abs(ranks[candidates] - ranks[rows])
        else:
            distances += np.float32(1 / 3) * (column.values[candidates] != column.values[rows])  # as two random ranks
    return candidates[distances.argmin(axis=0), np.arange(len(rows))]


def _as_two_labels(probabilities: Array, weights: Array, context: Context) -> Target:
    """Each row's likeliest class, and one of the others drawn by their probabilities, with weights that match."""
    rows, best = np.arange(len(probabilities)), probabilities.argmax(axis=1)
    others = probabilities.copy()
    others[rows, best] = 0
    drawn = (others / context.random(2).exponential(size=others.shape)).argmax(axis=1)
    shares = np.concatenate([probabilities[rows, best], others.sum(axis=1)])
    return Target(np.concatenate([best, drawn]).astype(np.int32), probabilities.shape[1], shares * np.tile(weights, 2))


def _predict(fit: Fit, table: Table) -> Array:
    return Member("", 0, fit.fitted, trend=fit.trend).predict(fit.pipeline.transform(table), table)
