"""When the run began, which is where `--budget` counts from."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_start: ContextVar[float | None] = ContextVar("start", default=None)


def started() -> float:
    """The start of the command on the `time.monotonic()` clock; outside any `counting_from` block, the present."""
    start = _start.get()
    return time.monotonic() if start is None else start


@contextmanager
def counting_from(start: float) -> Iterator[None]:
    token = _start.set(start)
    try:
        yield
    finally:
        _start.reset(token)
