"""From a validated candidate to a scored model, for train, compare and tune."""

import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

from mlcli.base.feedback import notify
from mlcli.base.result import Result
from mlcli.core.context import Context
from mlcli.core.metrics import Scored, measures
from mlcli.evaluation.scores import Scores, score
from mlcli.model.model import TrainedModel
from mlcli.settings.clock import started
from mlcli.settings.commands.fitting import FitSettings
from mlcli.training.assembling import assemble, training_sample, with_narrower_intervals, with_prediction_profile
from mlcli.training.candidates import Candidate, finish
from mlcli.training.ensemble import Tried
from mlcli.training.problem import Problem
from mlcli.training.validation import Validation


class OtherScore(NamedTuple):
    method: str  # in words
    metrics: dict[str, float]
    column: str | None = None


@dataclass(kw_only=True)
class TrainResult(Result):
    model: TrainedModel
    scores: Scores | None  # None without validation
    scored: Scored | None = None  # the held-out predictions behind the scores
    training: dict[str, float]  # the same metrics on training rows
    tried: tuple[Tried, ...] = ()  # the members that `auto` tried
    metric: str = ""  # what they were judged by
    split: dict[str, str | None]
    others: dict[str, OtherScore] = field(default_factory=dict)  # "naive", "shuffled", "new_groups"
    seconds: float = 0.0
    with_learned: bool = False  # a page was asked for, which also shows what the model learned
    path: Path | None = None

    def figures(self) -> dict[str, Any]:
        model = self.model
        return {
            "task": model.task,
            "model": model.name,
            "rows": model.record.rows,
            "target": model.target and model.target.name,
            "features": [spec.name for spec in model.features],
            "validation": model.record.validation or None,
            "split": self.split,
            "metrics": model.record.metrics,
            **(self.scores.figures() if self.scores else {}),
            **({} if model.threshold is None else {"threshold": model.threshold}),
            **({"other_scores": {key: x._asdict() for key, x in self.others.items()}} if self.others else {}),
            "training": self.training,
            **({"members": [member._asdict() for member in self.tried]} if self.tried else {}),
            "seconds": self.seconds,
            "output": self.path and str(self.path),
        }


def budgeted(problem: Problem, settings: FitSettings, began: float | None = None) -> Context:
    """The context whose deadline leaves time within --budget to score and save."""
    context = replace(problem.context, seed=settings.seed)  # a study's variants share folds, but not seeds
    if settings.budget is None:
        return context
    reserve = 0.15 + 0.03 * settings.budget + 2e-7 * len(problem.target)
    return replace(context, deadline=(started() if began is None else began) + settings.budget - reserve)


def held_out_scores(candidate: Candidate, validation: Validation, detail: bool = False) -> Scores:
    problem, rows = validation.problem, validation.rows[: len(candidate.scored.target)]
    return score(
        candidate.scored,
        labels=problem.labels,
        baseline=problem.target.average(),
        groups=None if validation.groups is None else validation.groups[: len(rows)],
        lines=problem.features.lines[rows],
        rows=rows if validation.repeats_rows else None,
        detail=detail,
        widen=validation.widening,
    )


def conclude(
    candidate: Candidate, validation: Validation, settings: FitSettings, context: Context, params: dict[str, Any]
) -> TrainResult:
    """Fit a candidate on all rows where that is still to do, and make it a scored model."""
    began = time.monotonic()
    scores = None if settings.no_validate else held_out_scores(candidate, validation, settings.report is not None)
    pipelines, members = finish(candidate, validation, context)
    model = assemble(validation, settings, candidate.name, params, pipelines, members, candidate.scored)
    model = with_narrower_intervals(model, validation, [trial for trial, _ in candidate.blend])
    model = replace(model, combiner=candidate.combiner, decision_weights=candidate.decision_weights)
    sample = training_sample(model, validation.problem)
    model = with_prediction_profile(model, candidate.scored.predictions, sample.predictions)
    training: dict[str, float] = {}
    if scores is not None:
        method = validation.method
        if len(candidate.scored.target) < len(validation.rows):
            method += ", as far as the budget allowed"
        model = replace(model, record=replace(model.record, validation=method, metrics=scores.figures()["metrics"]))
        training = measures(model.record.metrics, sample)
        if model.name != "baseline":
            _compare_with_baseline(scores, validation.problem)
    seconds = candidate.seconds + time.monotonic() - began
    return TrainResult(
        model=model,
        scores=scores,
        scored=candidate.scored,
        training=training,
        tried=candidate.tried,
        metric=validation.metric,
        split=validation.problem.split,
        seconds=seconds,
    )


def _compare_with_baseline(scores: Scores, problem: Problem) -> None:
    found = scores.metrics[problem.default_metric]
    # A few sure mistakes, as on a class of one row, can ruin the log-loss of a model that has learned much.
    skills = [scores.metrics[name] for name in ("auc", "mcc") if name in scores.metrics]
    if not found.value < 0.99 * found.baseline and not any(skill.low > skill.baseline for skill in skills):
        figures = f"{problem.default_metric} is {found.value:.4g} against {found.baseline:.4g}"
        notify("no-better", f"The model is no better than the baseline: its {figures}.", routine=False)
