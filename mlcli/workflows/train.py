"""Train a model, score it on rows that it did not learn from, and save it."""

import time
from dataclasses import replace

from mlcli.core import kernel
from mlcli.core.auto import Auto
from mlcli.core.context import Context
from mlcli.core.learner import Learner
from mlcli.core.metrics import Estimate
from mlcli.errors import MlcliError
from mlcli.feedback import notify
from mlcli.model.file import DEFAULT_PATH, save_model
from mlcli.model.model import Member
from mlcli.settings.clock import started
from mlcli.settings.commands import TrainSettings
from mlcli.tables.files import check_output
from mlcli.training.assembling import assemble
from mlcli.training.candidates import assess, build_learner, fixed_leaning, with_fit
from mlcli.training.problem import Problem
from mlcli.training.tasks import working_on
from mlcli.training.trials import fit_whole
from mlcli.training.validation import Validation
from mlcli.workflows.concluding import TrainResult, budgeted, conclude
from mlcli.workflows.preparing import prepare
from mlcli.workflows.result import workflow
from mlcli.workflows.scoring import Scores, parse_requirements, unmet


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
    if validation.folds and learner.stops_early:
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
