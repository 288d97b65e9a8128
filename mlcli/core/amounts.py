"""Parameters that are either a count or a share, as `max_features=3` and `max_features=0.5` are."""

from typing import Annotated

from pydantic import BeforeValidator, Field


def _as_spelled(value: object) -> object:
    """`1` is one and `1.0` is all. Left to pydantic, both texts would become the integer."""
    try:
        return (int(value) if value.isdigit() else float(value)) if isinstance(value, str) else value
    except ValueError:
        return value


AS_SPELLED = BeforeValidator(_as_spelled)
Count = Annotated[int, Field(ge=1)]
Share = Annotated[float, Field(gt=0, le=1)]


def amount(wanted: int | float, available: int) -> int:
    """A count or a share of what is available, and no more than that."""
    return min(wanted, available) if isinstance(wanted, int) else max(1, int(wanted * available))
