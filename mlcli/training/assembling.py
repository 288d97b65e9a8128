"""Fitted members, and what later commands need to know of the training rows, put together as a model."""

from dataclasses import replace
from typing import Any

import numpy as np

from mlcli.base.stored import Stored
from mlcli.core.arrays import Array
from mlcli.core.metrics import Costs, Scored
from mlcli.evaluation.thresholds import threshold_rule
from mlcli.features.pipeline import Pipeline
from mlcli.model.background import background
from mlcli.model.drift import profile
from mlcli.model.fingerprint import fingerprint
from mlcli.model.model import Member, Record, TrainedModel
from mlcli.model.prediction_profile import prediction_profile
from mlcli.model.ranges import ranges_of
from mlcli.settings.commands.fitting import FitSettings
from mlcli.tables.table import Column, Table
from mlcli.training.monotone import constraints
from mlcli.training.problem import Problem
from mlcli.training.trials import Trial
from mlcli.training.validation import Validation
from mlcli.version import __version__

TRAINING_SAMPLE = 2000  # rows on which the training score is taken


def assemble(
    validation: Validation,
    settings: FitSettings,
    name: str,
    params: dict[str, Any],
    pipelines: tuple[Pipeline, ...],
    members: tuple[Member, ...],
    held_out: Scored | None = None,
) -> TrainedModel:
    problem = validation.problem
    if problem.large:
        problem.large.report()
    used = {source for pipeline in pipelines for source in pipeline.sources}
    used.update(*(member.trend.sources for member in members if member.trend))
    features = problem.features.select([name for name in problem.features.columns if name in used])
    extras: dict[str, Stored] = {
        "drift": profile(features),
        "fingerprint": fingerprint(_with_target(features, problem), len(features) / problem.rows),
        "ranges": ranges_of(features),
    }
    if costs := threshold_rule(settings, problem.target.classes).costs:
        extras["costs"] = costs
    if monotone := constraints(settings, problem):
        extras["monotone"] = monotone
    if problem.target_spec or problem.task == "anomaly":
        extras["background"] = background(features, problem.context)
    if held_out is not None and problem.task == "regression":
        extras["intervals"] = _intervals(features, held_out, validation)
    return TrainedModel(
        task=problem.task,
        name=name,
        features=features.specs,
        identifiers=problem.identifiers,
        target=problem.target_spec,
        pipelines=pipelines,
        members=members,
        baseline=problem.target.average(),
        record=Record(features.name, problem.rows, dict(params), "", {}, __version__),
        positive=problem.positive,
        weight=problem.weight,
        group=problem.group,
        extras=extras,
    )


def _intervals(features: Table, held_out: Scored, validation: Validation) -> Stored:
    from mlcli.model.horizon import fit_horizon
    from mlcli.model.intervals import fit_intervals

    problem, rows, horizon = validation.problem, validation.rows[: len(held_out.target)], None
    truth, predictions, context = held_out.target.values, held_out.predictions, problem.context
    if problem.time in features.columns and context.times is not None:
        horizon = fit_horizon(problem.time, context.times, [fold.test for fold in validation.folds], truth, predictions)
    return fit_intervals(features.take(rows), truth, predictions, context.take(rows), horizon)


def with_narrower_intervals(model: TrainedModel, validation: Validation, trials: list[Trial]) -> TrainedModel:
    if "intervals" not in model.extras or not validation.folds_cover_all:
        return model
    from mlcli.model.intervals import allow_for_averaging

    problem, tests = validation.problem, [fold.test for fold in validation.folds]
    by_fold = [trial.name for trial in trials if trial.has_a_fit_for_each_fold(validation)]
    return allow_for_averaging(model, by_fold, problem.features, problem.target.values, tests)


def with_prediction_profile(model: TrainedModel, *predictions: Array) -> TrainedModel:
    return replace(model, extras={**model.extras, "predictions": prediction_profile(model, *predictions)})


def training_sample(model: TrainedModel, problem: Problem) -> Scored:
    """The predictions for (a sample of) the rows that the model learned from."""
    count = len(problem.target)
    rows = np.sort(problem.context.random().choice(count, min(count, TRAINING_SAMPLE), replace=False))
    predictions = model.predict(problem.features.take(rows))
    decisions = model.decide(predictions) if problem.target.classes else None
    stored = model.extras.get("costs")
    costs = stored if isinstance(stored, Costs) else None
    return Scored(problem.target.take(rows), predictions, decisions, problem.positive, costs=costs)


def _with_target(features: Table, problem: Problem) -> Table:
    if (spec := problem.target_spec) is None:
        return features
    target = Column(spec, problem.target.values, spec.levels)
    return Table(features.name, {**features.columns, spec.name: target}, features.lines)
