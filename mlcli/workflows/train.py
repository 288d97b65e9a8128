"""Train a model, score it on rows that it did not learn from, and save it."""

import math
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlcli.core import kernel
from mlcli.core.auto import Auto
from mlcli.core.context import Context
from mlcli.core.learner import Learner
from mlcli.core.metrics import Estimate, Scored
from mlcli.core.stopping import Iterative
from mlcli.errors import MlcliError
from mlcli.feedback import notify
from mlcli.model.file import DEFAULT_PATH, save_model
from mlcli.model.model import Member, Model
from mlcli.settings.clock import started
from mlcli.settings.commands import FitSettings, TrainSettings
from mlcli.tables.files import check_output
from mlcli.training.assembling import assemble, training_scores
from mlcli.training.candidates import Candidate, assess, build_learner, finish, fixed_leaning, with_fit
from mlcli.training.problem import Problem
from mlcli.training.tasks import working_on
from mlcli.training.trials import fit_whole
from mlcli.training.validation import Validation
from mlcli.workflows.preparing import prepare
from mlcli.workflows.result import Result, workflow
from mlcli.workflows.scoring import Scores, parse_requirements, score, unmet

if TYPE_CHECKING:
    from mlcli.training.portfolio import Tried

# Folds share training rows, so the error of a cross-validated score is wider than that of independent rows.
WIDENING = 1.2


@dataclass(kw_only=True)
class TrainResult(Result):
    model: Model
    scores: Scores | None  # None without validation
    scored: Scored | None = None  # the held-out predictions behind the scores
    training: dict[str, float]  # the same metrics on training rows
    tried: tuple["Tried", ...] = ()  # the members that `auto` tried
    metric: str = ""  # what they were judged by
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
            "metrics": model.record.metrics,
            **(self.scores.figures() if self.scores else {}),
            "training": self.training,
            **({"members": [member._asdict() for member in self.tried]} if self.tried else {}),
            "seconds": self.seconds,
            "output": self.path and str(self.path),
        }


@workflow
def train(settings: TrainSettings) -> TrainResult:
    began = started()
    saves = settings.output is not None or settings.save_default
    if saves:
        check_output(settings.output or DEFAULT_PATH, [settings.data])
    if settings.require and settings.no_validate:
        raise MlcliError("--require tests the validation scores, so it cannot go with --no-validate.")
    with working_on(settings.cluster):
        result = _fit_within_budget(prepare(settings), settings, began)
    if saves and not result.failures:
        result.path = save_model(result.model, settings.output)
    if settings.save_config:
        from mlcli.workflows.saving import save_config

        save_config(settings, settings.save_config)
    result.seconds = time.monotonic() - began
    if _overran(settings, began):
        cause = "With the first use's compiling, this run" if kernel.compiled_here else "The least work for a model"
        notify("budget", f"{cause} took {result.seconds:.1f} s, more than --budget {settings.budget:g}.", routine=False)
    return result


def _fit_within_budget(problem: Problem, settings: TrainSettings, began: float) -> TrainResult:
    reading, compiled = time.monotonic() - began, len(kernel.compiled_here)
    result = fit_problem(problem, settings, began)
    if _overran(settings, began) and len(kernel.compiled_here) > compiled:
        # Compiling took the whole budget and left a model that has hardly learned, so the budget starts again.
        return fit_problem(problem, settings, time.monotonic() - reading)
    return result


def _overran(settings: TrainSettings, began: float) -> bool:
    return settings.budget is not None and time.monotonic() - began > 1.1 * settings.budget


def fit_problem(problem: Problem, settings: TrainSettings, began: float | None = None) -> TrainResult:
    """All of training that touches no file. The budget counts from `began`, or else from now."""
    requirements = parse_requirements(settings.require, problem.task)
    learner = build_learner(settings.model, settings.params, settings, problem)
    validation = Validation(problem, settings, settings)
    context = budgeted(problem, settings, began)
    # These learners need the folds for their own choices, so they give the same model whether or not it is scored.
    self_validating = isinstance(learner, Auto) or (isinstance(learner, Iterative) and learner.stops_early)
    if validation.folds and self_validating:
        candidate = assess(settings.model, learner, validation, settings, context)
    elif validation.folds and (not settings.no_validate or settings.balance == "threshold"):
        fit = fit_whole(learner, validation, context.share(0.5))  # first, so that a budget cuts only the folds
        validation.whole.release()
        candidate = with_fit(assess(settings.model, learner, validation, settings, context), fit)
    else:
        candidate = None
    if candidate is None:
        result = _fit_unscored(learner, validation, settings, context)
    else:
        result = conclude(candidate, validation, settings, context, settings.params)
    metrics = result.scores.metrics if result.scores else {}
    return replace(result, failures=unmet(requirements, metrics), with_learned=settings.report is not None)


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
        groups=problem.context.take(rows).groups,
        lines=problem.features.lines[rows],
        rows=rows if "bootstrap" in validation.method else None,
        detail=detail,
        widen=WIDENING if len(validation.folds) > 1 else 1.0,
    )


def conclude(
    candidate: Candidate, validation: Validation, settings: FitSettings, context: Context, params: dict[str, Any]
) -> TrainResult:
    """Fit a candidate on all rows where that is still to do, and make it a scored model."""
    began = time.monotonic()
    scores = None if settings.no_validate else held_out_scores(candidate, validation, settings.report is not None)
    pipelines, members = finish(candidate, validation, context)
    model = assemble(validation, candidate.name, params, pipelines, members, candidate.scored)
    model = replace(model, sharpness=candidate.sharpness, leaning=candidate.leaning)
    training: dict[str, float] = {}
    if scores is not None:
        method = validation.method
        if len(candidate.scored.target) < len(validation.rows):
            method += ", as far as the budget allowed"
        model = replace(model, record=replace(model.record, validation=method, metrics=scores.figures()["metrics"]))
        training = training_scores(model, validation.problem)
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
        seconds=seconds,
    )


def _fit_unscored(learner: Learner, validation: Validation, settings: TrainSettings, context: Context) -> TrainResult:
    began, problem = time.monotonic(), validation.problem
    if problem.target_spec and not settings.no_validate:
        notify("unscored", "The rows cannot be split as asked, so the model has no validation score.", routine=False)
    if isinstance(learner, Auto):
        learner = build_learner("boosting", {}, settings, problem)
    pipeline, fitted = fit_whole(learner, validation, context)
    model = assemble(validation, settings.model, settings.params, (pipeline,), (Member(settings.model, 0, fitted),))
    scores = None
    if problem.target.classes:
        model = replace(model, leaning=fixed_leaning(settings, problem))
    elif problem.target_spec is None:
        scores = Scores({name: Estimate(value) for name, value in getattr(fitted, "metrics", {}).items()})
        model = replace(model, record=replace(model.record, metrics=scores.figures()["metrics"]))
    return TrainResult(model=model, scores=scores, training={}, seconds=time.monotonic() - began)


def _compare_with_baseline(scores: Scores, problem: Problem) -> None:
    found = scores.metrics[problem.default_metric]
    auc = scores.metrics.get("auc")
    ranks_by_chance = auc is None or math.isnan(auc.value) or not auc.low > 0.5
    if not found.value < 0.99 * found.baseline and ranks_by_chance:
        figures = f"{problem.default_metric} is {found.value:.4g} against {found.baseline:.4g}"
        notify("no-better", f"The model is no better than the baseline: its {figures}.", routine=False)
