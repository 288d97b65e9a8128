"""The tasks of a learner whose parameters can rule one out."""

from collections.abc import Callable
from typing import Any

from mlcli.core.learner import Learner


class TasksOf:
    """A learner's `tasks` as a function of its parameters. Its class, which has none yet, offers the usual tasks."""

    def __init__(self, function: Callable[[Any], tuple[str, ...]]) -> None:
        self.function = function

    def __get__(self, learner: Learner | None, _: type) -> tuple[str, ...]:
        return Learner.tasks if learner is None else self.function(learner)
