"""The effect of each input column on each row's prediction, for a whole model."""

from collections.abc import Callable

import numpy as np

from mlcli.core import links
from mlcli.core.arrays import Array
from mlcli.core.attribution import chain
from mlcli.core.attribution.chain import Attribution
from mlcli.core.attribution.exact import Exact, exact
from mlcli.core.context import Context
from mlcli.errors import MlcliError
from mlcli.model.background import Background
from mlcli.model.model import Member, Model
from mlcli.model.sampled_effects import Sampler, path_count, representative_order
from mlcli.tables.table import Table

CELLS_AT_ONCE = 1 << 21


class Effects:
    """A row's effects add up to its prediction minus `base`, on the `scale`.

    Regression is told in the target's units. Classification is told in log-odds for `auto` and for learners that add
    up log-odds, as logistic regression and boosting do, and otherwise in probability.
    """

    def __init__(self, model: Model, seed: int = 0) -> None:
        stored = model.extras.get("background")
        if not isinstance(stored, Background):
            raise MlcliError("This model keeps no background rows to measure effects against. Train it again.")
        self.model, self.names = model, tuple(spec.name for spec in model.features)
        background = stored.table(model.features)
        matrices = [pipeline.transform(background) for pipeline in model.pipelines]
        found = [(member, exact(member.fitted, matrices[member.pipeline], self.names)) for member in model.members]
        self.exact: list[tuple[Member, Exact]] = [(member, how) for member, how in found if how]
        self.sampled = self._samplers([member for member, how in found if not how], background, Context(seed))
        on_log_odds = model.name == "auto" or any(how.on_log_odds for _, how in self.exact)
        self.scale = "target" if not model.labels else "log-odds" if on_log_odds else "probability"
        bases = [member.weight * how.base for member, how in self.exact]
        bases += [member.weight * sampler.base for member, sampler in self.sampled]
        self.base = self._on_scale(np.sum(bases, axis=0))  # for each class, or the one number

    def of(self, table: Table, classes: Array | None = None) -> Array:
        """Columns x rows. For classification, `classes` says which class each row's effects are about."""
        table = table.select(self.names)
        chosen = np.zeros(len(table), np.int32) if classes is None else classes
        parts = [self._of(table.take(rows), chosen[rows]) for rows in self.blocks(len(table))]
        return np.hstack([np.empty((len(self.names), 0)), *parts])

    def blocks(self, rows: int) -> list[slice]:
        """Spans of rows whose effects fit in memory at once."""
        widths = [len(pipeline.layout.dense) + len(pipeline.layout.codes) for pipeline in self.model.pipelines]
        step = max(CELLS_AT_ONCE // max(len(self.names), len(self.model.labels), *widths, 1), 1)
        return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]

    def _of(self, table: Table, chosen: Array) -> Array:
        needed = {member.pipeline for member, _ in self.exact}
        matrices = {index: self.model.pipelines[index].transform(table) for index in needed}
        parts = [how.attribute(matrices[member.pipeline]) for member, how in self.exact]
        parts += [sampler(table) for _, sampler in self.sampled]
        blend = chain.blend(parts, [member.weight for member, _ in (*self.exact, *self.sampled)])
        if self.scale == "log-odds":
            return chain.log_odds_effects(self._sharpened(blend), chosen)
        if self.model.labels and self.model.sharpness != 1:
            blend = chain.softmax(self._sharpened(blend))
        return blend.effects(1.0 * (chosen[:, None] == np.arange(blend.base.shape[1])))

    def _sharpened(self, blend: Attribution) -> Attribution:
        return chain.logarithm(blend, self.model.sharpness)

    def _on_scale(self, blend: Array) -> Array:
        if not self.model.labels:
            return blend[0]
        scores = self.model.sharpness * np.log(np.maximum(blend, chain.TINY))
        return chain.log_odds(scores[0]) if self.scale == "log-odds" else links.softmax(scores)[0]

    def _samplers(self, members: list[Member], background: Table, context: Context) -> list[tuple[Member, Sampler]]:
        """Each member follows its own paths from its own background rows, so that their errors average out."""
        if not members:
            return []
        counts = [path_count(len(self.names), member.weight) for member in members]
        order = representative_order(background, self.model.predict(background), sum(counts))
        starts = np.split(order, np.cumsum(counts)[:-1])
        samplers = []
        for index, (member, rows) in enumerate(zip(members, starts)):
            used = set(self.model.pipelines[member.pipeline].sources)
            players = [name for name in self.names if name in used]
            sampler = Sampler(self._predictor(member), background.take(rows), players, context.random(index))
            samplers.append((member, sampler))
        return samplers

    def _predictor(self, member: Member) -> Callable[[Table], Array]:
        pipeline = self.model.pipelines[member.pipeline]
        return lambda table: member.fitted.predict(pipeline.transform(table)).reshape(len(table), -1)
