"""The search for a learner's best parameters. Optuna proposes them, and they are scored here on shared folds.

A trial is first scored on a third of the folds, and goes on to the rest only if it is among the better ones there.
Trials are proposed in rounds of a fixed size, so the outcome is the same on any number of threads or workers.
"""

import math
import warnings
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import optuna
from optuna.trial import TrialState

from mlcli.core.arrays import Array
from mlcli.core.context import Context
from mlcli.core.learner import Learner
from mlcli.core.metrics import Scored, measure
from mlcli.errors import MlcliError
from mlcli.feedback import Listener, listening, progress
from mlcli.settings.commands import TuneSettings
from mlcli.training.candidates import assess, build_learner
from mlcli.training.choices import loss
from mlcli.training.space import Space, all_settings, tidied
from mlcli.training.tasks import run_tasks
from mlcli.training.validation import Validation

DEFAULT_TRIALS = 32
SMALLEST_ROUND = 4
GOING_ON = 40.0  # percent of the finished trials whose first score a trial must match
TRIES_AT_NEW = 20


@dataclass
class Attempt:
    """One setting of the parameters, and how it fared."""

    number: int  # 0 is the defaults
    params: dict[str, Any]  # those that were varied
    state: str = "unfinished"  # or "complete", "pruned", "failed"
    score: float = math.nan  # a pruned attempt's is from the first folds only
    seconds: float = 0.0
    error: str = ""
    losses: list[float] = field(default_factory=list, repr=False)  # after each stage


class Outcome(NamedTuple):
    predictions: Array
    decisions: Array | None
    seconds: float


class Stages(NamedTuple):
    """What all tasks share."""

    parts: list[Validation]
    settings: TuneSettings


class Tuner:
    def __init__(self, space: Space, validation: Validation, settings: TuneSettings, context: Context) -> None:
        self.space, self.validation, self.settings, self.context = space, validation, settings, context
        self.limit = settings.trials or (None if settings.budget else DEFAULT_TRIALS)
        first = max(len(validation.folds) // 3, 1)
        parts = [validation.part(span) for span in (slice(first), slice(first, None)) if validation.folds[span]]
        self.stages = Stages(parts, settings.model_copy(update={"data": None}))
        self.attempts = [Attempt(0, {})]
        self.interrupted = False
        self._whole_seconds = context.seconds_left()
        self._study = _new_study(settings.seed)
        self._at_random = optuna.samplers.RandomSampler(settings.seed)

    @property
    def best(self) -> Attempt:
        """The defaults compete too, unless the user chose the ranges."""
        rivals = [attempt for attempt in self.attempts[self.space.given :] if attempt.state == "complete"]
        return min(rivals, key=lambda attempt: attempt.losses[-1], default=self.attempts[0])

    def learner(self, attempt: Attempt) -> Learner:
        params = self.space.fixed | attempt.params
        return build_learner(self.settings.model, params, self.settings, self.validation.problem)

    def run(self) -> None:
        """Until the trials, the settings or the time run out, or Ctrl-C once there is something to keep."""
        try:
            self._score(self.attempts, {}, self.context.share(0.4))
            for params in all_settings(self.space, self.limit or 1000):
                self._study.enqueue_trial(params)
            while self._round():
                pass
        except KeyboardInterrupt:
            if self.best.state != "complete":
                raise
            self.interrupted = True
        self.attempts[1:] = [attempt for attempt in self.attempts[1:] if attempt.state != "unfinished"]
        failed = [attempt for attempt in self.attempts[1:] if attempt.error]
        if failed and len(failed) == len(self.attempts) - 1:
            raise MlcliError(f"Every trial failed. The first said: {failed[0].error}")

    def _round(self) -> bool:
        # What is left to do afterwards: to score the best and the defaults once more, and to fit the best for keeps.
        reserve = min(1.5 * self.best.seconds + 0.5 * self.attempts[0].seconds, 0.45 * self._whole_seconds)
        context = replace(self.context, deadline=self.context.deadline - reserve)
        start, size = len(self.attempts), max(SMALLEST_ROUND, (self.limit or 0) // 8)
        size = size if self.limit is None else min(size, self.limit + 1 - start)
        asked: dict[int, optuna.Trial] = {}
        while len(asked) < size and context.seconds_left() > 0 and (found := self._ask()):
            asked[len(self.attempts)] = found[0]
            self.attempts.append(Attempt(len(self.attempts), found[1]))
        self._score(self.attempts[start:], asked, context)
        for number, trial in asked.items():
            attempt = self.attempts[number]
            state = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED}.get(attempt.state, TrialState.FAIL)
            self._study.tell(trial, attempt.losses[-1] if attempt.state == "complete" else None, state)
        return bool(asked)

    def _ask(self) -> tuple[optuna.Trial, dict[str, Any]] | None:
        """A setting that has not been tried. Where the sampler repeats itself, chance gets a turn."""
        sampler, tried = self._study.sampler, [attempt.params for attempt in self.attempts]
        try:
            for _ in range(TRIES_AT_NEW):
                trial = self._study.ask(self.space.varied)
                if (params := tidied(self.space, trial.params)) not in tried:
                    return trial, params
                self._study.tell(trial, state=TrialState.FAIL)
                self._study.sampler = self._at_random
            return None
        finally:
            self._study.sampler = sampler

    def _score(self, attempts: list[Attempt], asked: dict[int, optuna.Trial], context: Context) -> None:
        outcomes: dict[int, list[Outcome]] = {attempt.number: [] for attempt in attempts}
        for stage in range(len(self.stages.parts)):
            going = [a for a in attempts if a.state == "unfinished" and len(a.losses) == stage and self._is_valid(a)]
            tasks = [(self.learner(attempt), stage, context) for attempt in going]
            for index, outcome in run_tasks(_try, tasks, self.stages, self.settings.cluster):
                self._record(going[index], outcome, outcomes[going[index].number])
                self._show_progress()
            for attempt in going:
                if attempt.number and attempt.state == "unfinished" and len(attempt.losses) > stage:
                    asked[attempt.number].report(attempt.losses[-1], stage)
                    attempt.state = "pruned" if asked[attempt.number].should_prune() else attempt.state

    def _is_valid(self, attempt: Attempt) -> bool:
        """Values that suit the learner one by one may not suit it together."""
        try:
            self.learner(attempt)
        except MlcliError as error:
            self._record(attempt, error, [])
        return not attempt.error

    def _record(self, attempt: Attempt, outcome: Outcome | Exception | None, so_far: list[Outcome]) -> None:
        if isinstance(outcome, Exception):
            if not attempt.number or not isinstance(outcome, MlcliError):
                raise outcome
            attempt.state, attempt.error = "failed", str(outcome)
        elif outcome is not None:
            so_far.append(outcome)
            predictions, decisions, seconds = zip(*so_far)
            target = self.validation.target.take(slice(sum(map(len, predictions))))
            decided = np.concatenate(decisions) if target.classes else None
            scored = Scored(target, np.concatenate(predictions), decided, self.validation.problem.positive)
            attempt.losses.append(loss(self.validation.metric, scored))
            attempt.score, attempt.seconds = measure(self.validation.metric, scored), sum(seconds)
            attempt.state = "complete" if len(so_far) == len(self.stages.parts) else attempt.state

    def _show_progress(self) -> None:
        done = sum(attempt.state != "unfinished" for attempt in self.attempts[1:])
        by_time = 1 - self.context.seconds_left() / self._whole_seconds if self.settings.budget else 0.0
        best = f", best {self.validation.metric} {self.best.score:.4g}" if self.best.state == "complete" else ""
        progress(f"Trial {done + 1}{best}", min(max(done / (self.limit or math.inf), by_time), 1.0))


def _try(stages: Stages, task: tuple[Learner, int, Context]) -> Outcome | None:
    """None where time ran out, since a fit that was cut short says little about its parameters."""
    learner, stage, context = task
    if context.seconds_left() <= 0:
        return None
    part = stages.parts[stage]
    with listening(Listener()):
        candidate = assess(stages.settings.model, learner, part, stages.settings, context)
    if len(scored := candidate.scored) < len(part.rows) or context.seconds_left() <= 0:
        return None
    return Outcome(scored.predictions, scored.decisions if scored.target.classes else None, candidate.seconds)


def _new_study(seed: int) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=8, multivariate=True, constant_liar=True)
    return optuna.create_study(sampler=sampler, pruner=optuna.pruners.PercentilePruner(GOING_ON, n_startup_trials=4))
