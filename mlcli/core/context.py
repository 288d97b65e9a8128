"""What a fit knows besides its rows: how they may be split, the seed and the deadline."""

import math
import time
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mlcli.core.arrays import Array


@dataclass(frozen=True)
class Context:
    seed: int = 0
    deadline: float = math.inf  # on the time.monotonic() clock; an iterative fit returns what it has by then
    groups: Array | None = None  # a code for each row; no group may be on both sides of a split
    times: Array | None = None  # a number for each row; a split trains on the past

    def take(self, rows: Array | slice) -> Self:
        groups, times = (None if values is None else values[rows] for values in (self.groups, self.times))
        return replace(self, groups=groups, times=times)

    def random(self, *stream: int) -> "np.random.Generator":  # quoted, so that predict need not load it
        """A generator that depends on the seed and `stream` alone, so results do not depend on thread timing."""
        return np.random.default_rng([self.seed, *stream])

    def branch(self, stream: int) -> Self:
        """The context of one of several fits that should not share random choices."""
        return replace(self, seed=int(self.random(stream).integers(2**31)))

    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()

    def share(self, fraction: float) -> Self:
        """The context of a step that may use this fraction of the time left."""
        return replace(self, deadline=time.monotonic() + fraction * max(self.seconds_left(), 0.0))
