"""What every workflow returns, and the frame in which it runs."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, TypeVar

from mlcli.core import parallel
from mlcli.feedback import Notice, collecting
from mlcli.settings.groups import GeneralOptions


@dataclass(kw_only=True)
class Result(ABC):
    notices: list[Notice] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)  # unmet requirements and the like: the command exits with 1

    @abstractmethod
    def figures(self) -> dict[str, Any]:
        """The result's own part of the JSON document."""

    def to_dict(self) -> dict[str, Any]:
        notices = [{"code": notice.code, "message": notice.message} for notice in self.notices]
        return {**self.figures(), **({"failures": self.failures} if self.failures else {}), "notices": notices}


Settings = TypeVar("Settings", bound=GeneralOptions)
Outcome = TypeVar("Outcome", bound=Result)


def workflow(run: Callable[[Settings], Outcome]) -> Callable[[Settings], Outcome]:
    """Run within `--jobs`, and attach the notices raised on the way to the result."""

    @wraps(run)
    def framed(settings: Settings) -> Outcome:
        with parallel.limited_to(settings.jobs), collecting() as notices:
            result = run(settings)
        result.notices[:0] = notices
        return result

    return framed
