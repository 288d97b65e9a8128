"""Which of a portfolio's contenders are fitted, in what order, and on which folds.

Without a deadline, every decision here depends on predictions and declared costs alone, so a seed settles it.
"""

import math
import time
from collections import Counter
from dataclasses import replace

import numpy as np

from mlcli.core.arrays import Array
from mlcli.core.context import Context
from mlcli.core.runtime import memory
from mlcli.core.stats import splits
from mlcli.training.auto.choices import MOST_ROWS, blend_weights, is_promising
from mlcli.training.portfolio import Contender, Portfolio
from mlcli.training.tasks import run_tasks
from mlcli.training.trials import ALWAYS_STARTED, Trial, cross_fit
from mlcli.training.validation import Fold, Validation

CLEAN_STEPS = 24  # of the first booster, each of 16 trees
CURIOSITY = 0.1  # added to each family's weight in the blend, so that one without any is still tried now and then
MEMORY_SHARE = 0.4  # beyond which a budget starts no further variation
UNTIMED_ROUND = 4  # variations that are chosen at once without a deadline, whatever the size of a cluster

Task = tuple[Contender, Context, float]  # with the loss of its rival


class Contest:
    def __init__(self, portfolio: Portfolio, validation: Validation, context: Context) -> None:
        self.portfolio, self.validation, self.context = portfolio, validation, context
        self.entered: list[Contender] = []
        self.trials: list[Trial] = []  # of those. Only the first may lack some folds.
        self.best_loss, self.blending_seconds = math.inf, 0.0

    @property
    def trusted(self) -> Array:
        """How far each member is trusted. The trusted members of a family share one unit."""
        sizes = Counter(contender.family for contender in self.entered if contender.trusted)
        return np.array([contender.trusted and 1 / sizes[contender.family] for contender in self.entered], float)

    @property
    def kind(self) -> str:
        """Of the table, as the first member has shown."""
        return "clean" if (self.trials[0].steps or 0) >= CLEAN_STEPS else "noisy"

    def run(self) -> None:
        first, *others = self.portfolio.contenders
        self._record(first, cross_fit(first.name, first.learner, self.validation, self._until_deadline(self.context)))
        if not self.portfolio.blends or not self._is_complete(self.trials[0]):
            return
        self._enter([contender for contender in others if contender.stage in ("always", f"if {self.kind}")])
        probes = self._fit([contender for contender in others if contender.stage == "probe"] if self._places() else [])
        ruled_out = {probe.family for probe, trial in probes if not self._is_promising(trial)}
        if len(ruled_out) < len(probes):
            self._enter([contender for contender in others if contender.stage == "if promising"])
        stages = "variation", f"variation if {self.kind}"
        waiting = [contender for contender in others if contender.stage in stages and contender.family not in ruled_out]
        while self._places() and self._has_memory() and (waiting := list(filter(self._has_time_for, waiting))):
            self._enter(self._next_variations(waiting))

    def _enter(self, contenders: list[Contender]) -> None:
        for contender, trial in self._fit(contenders[: self._places()]):
            self._record(contender, trial)

    def _record(self, contender: Contender, trial: Trial) -> None:
        self.entered.append(contender)
        self.trials.append(trial)
        if self.portfolio.blends and self._is_complete(trial):
            target = self.validation.target
            losses = self.validation.row_losses(target, trial.predictions)
            self.best_loss = min(self.best_loss, float(np.average(losses, weights=target.weights)))

    def _fit(self, contenders: list[Contender]) -> list[tuple[Contender, Trial]]:
        """Those that the time allows: side by side on a cluster, or else in turn, each on all threads."""
        done: dict[int, Trial] = {}
        if self.validation.cluster:
            contenders = list(filter(self._has_time_for, contenders))
            tasks = [self._task(contender, 0.0) for contender in contenders]
            for index, outcome in run_tasks(_fit_member, tasks, self.validation, self.validation.cluster):
                if isinstance(outcome, Exception):
                    raise outcome
                done[index] = outcome
        else:
            for index, contender in enumerate(contenders):
                if self._has_time_for(contender, reserved := _final_seconds(list(done.values()))):
                    done[index] = _fit_member(self.validation, self._task(contender, reserved))
        return [(contenders[index], done[index]) for index in sorted(done) if self._is_complete(done[index])]

    def _task(self, contender: Contender, reserved: float) -> Task:
        own = self.context.branch(self.portfolio.contenders.index(contender))
        # Boosters and paths of penalties start slowly, so only an MLP's first steps tell where it will end.
        rival = self.best_loss if contender.family == "mlp" else math.inf
        return contender, self._until_deadline(own, reserved), rival

    def _next_variations(self, waiting: list[Contender]) -> list[Contender]:
        """Taken out of `waiting`, so that each family's share of the work follows its weight in the blend."""
        merit, spent = Counter[str](), Counter[str]()
        for contender, weight in zip(self.entered, self._weights()):
            merit[contender.family] += weight
            spent[contender.family] += contender.cost  # type: ignore[assignment]
        chosen: list[Contender] = []
        for _ in range(min(self._round_size(), len(waiting))):
            heads = {contender.family: contender for contender in reversed(waiting)}.values()
            chosen.append(max(heads, key=lambda c: (merit[c.family] + CURIOSITY) / (spent[c.family] + c.cost)))
            spent[chosen[-1].family] += chosen[-1].cost  # type: ignore[assignment]
            waiting.remove(chosen[-1])
        return chosen

    def _round_size(self) -> int:
        if self.context.deadline == math.inf:
            return UNTIMED_ROUND
        if not self.validation.cluster:
            return 1
        from mlcli.training.cluster.client import connected

        with connected(self.validation.cluster) as connection:
            return len(connection.threads())

    def _weights(self) -> Array:
        began, validation = time.monotonic(), self.validation
        places = slice(None, None, len(validation.rows) // MOST_ROWS + 1)
        target, members = validation.target.take(places), [trial.predictions[places] for trial in self.trials]
        metric = validation.problem.default_metric if target.classes else validation.metric
        weights = blend_weights(members, self.trusted, target, metric, None, validation.row_losses)
        self.blending_seconds = time.monotonic() - began
        return weights

    def _is_promising(self, probe: Trial) -> bool:
        blend = sum(weight * trial.predictions for weight, trial in zip(self._weights(), self.trials) if weight)
        return is_promising(probe.predictions, np.asarray(blend), self.validation.target)

    def _is_complete(self, trial: Trial) -> bool:
        return len(trial.predictions) == len(self.validation.rows)

    def _places(self) -> int:
        return (self.portfolio.most or len(self.portfolio.contenders)) - len(self.trials)

    def _has_memory(self) -> bool:
        """Every member's fits are held until the blend is chosen, so a long budget could fill the memory."""
        return self.context.deadline == math.inf or memory.fits(memory.used(), MEMORY_SHARE)

    def _seconds_left(self) -> float:
        """Time is kept back for choosing the blend, and for the final fits of members whose folds will not do."""
        blending = self.blending_seconds * (len(self.validation.panels) + 3)
        return 0.97 * self.context.seconds_left() - _final_seconds(self.trials) - blending

    def _until_deadline(self, context: Context, reserved: float = 0.0) -> Context:
        return replace(context, deadline=time.monotonic() + self._seconds_left() - reserved)

    def _has_time_for(self, contender: Contender, reserved: float = 0.0) -> bool:
        """By the pace of the latest member of its family, or else of the first member."""
        pairs = list(zip(self.entered, self.trials))
        like, trial = next((pair for pair in reversed(pairs) if pair[0].family == contender.family), pairs[0])
        return self._seconds_left() - reserved >= 0.7 * contender.cost * trial.seconds / like.cost + 0.1


def _final_seconds(trials: list[Trial]) -> float:
    return sum(trial.seconds for trial in trials if not trial.fits)


def _fit_member(validation: Validation, task: Task) -> Trial:
    """Fitted where the caller is. The predictions are in the order of `validation.rows`, whatever the folds."""
    contender, context, rival = task
    more_folds = contender.more_folds if contender.learner.stops_early else 0  # only then are the folds' fits kept
    if (own := _own_folds(validation, more_folds, context)) is None:
        here = validation.part(slice(None)) if validation.cluster else validation
        return cross_fit(contender.name, contender.learner, here, context, rival)
    trial = cross_fit(contender.name, contender.learner, own, context, rival)
    return replace(trial, predictions=trial.predictions[np.argsort(own.rows)[validation.rows]], has_own_folds=True)


def _own_folds(validation: Validation, more: int, context: Context) -> Validation | None:
    """The rows split anew into more folds. Each fit then misses fewer rows, and the blend averages over splits."""
    # A member is of no use without all its folds, and a deadline may leave further ones unstarted.
    if not more or not validation.folds_cover_all or len(validation.folds) + more > ALWAYS_STARTED:
        return None
    own, problem = validation.part(slice(None)), validation.problem
    found = splits.folds(problem.target, len(validation.folds) + more, context)
    own.folds = [Fold(problem, validation.whole.options, train, test) for train, test in found]
    return own if len(found) > len(validation.folds) and own.folds_cover_all else None
