"""Fit ln y, and predict the mean of y in its own units."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from pydantic import Field

from mlcli.core.arrays import Array
from mlcli.core.context import Context
from mlcli.core.learner import Fitted, Learner, Needs
from mlcli.core.matrix import Layout, Matrix, Target
from mlcli.document import Block, Text
from mlcli.errors import MlcliError, counted

SMEARING_ROWS = 50_000  # enough to know a mean residual well
LARGEST_LOG = 300.0  # so that a wild extrapolation, and its square, stay finite


@dataclass(frozen=True)
class LogTargetFit(Fitted):
    inner: Fitted
    smearing: float  # the mean of exp(residual): exp(prediction) alone would estimate the median

    def predict(self, matrix: Matrix) -> Array:
        return self.smearing * np.exp(np.minimum(self.inner.predict(matrix), LARGEST_LOG))

    def learned(self, layout: Layout, labels: tuple[str, ...]) -> list[Block]:
        note = (
            f"What follows is about ln(target). A prediction is {self.smearing:.4g} x exp(that), to correct for bias."
        )
        return [Text(note, "note"), *self.inner.learned(layout, labels)]


class LogTarget(Learner):
    """Learns the logarithm of a positive target, so that errors count in proportion to its size."""

    tasks: ClassVar[tuple[str, ...]] = ("regression",)

    estimator: Learner = Field(description="The learner of ln y.")

    @property
    def needs(self) -> Needs:
        return self.estimator.needs

    def fit(self, matrix: Matrix, target: Target, context: Context) -> LogTargetFit:
        if (refused := target.values[target.values <= 0]).size:
            raise MlcliError(
                f"A log target needs values above zero, but the target has {counted(len(refused), 'value')} at or "
                f"below it, such as {refused[0]:g}. Leave out --transform-target log, or shift the target first."
            )
        logs = replace(target, values=np.log(target.values))
        inner = self.estimator.fit(matrix, logs, context)
        return LogTargetFit(inner, smearing(inner, matrix, logs, context))


def smearing(fitted: Fitted, matrix: Matrix, logs: Target, context: Context) -> float:
    """Duan's estimate of the factor between exp(predicted ln y) and the mean of y."""
    if len(logs) > SMEARING_ROWS:
        rows = np.sort(context.random().choice(np.flatnonzero(logs.row_weights()), SMEARING_ROWS))
        matrix, logs = matrix.take(rows), logs.take(rows)
    residuals = np.minimum(logs.values - fitted.predict(matrix), LARGEST_LOG)
    return float(np.average(np.exp(residuals), weights=logs.weights))
