"""Results as strict JSON."""

import json
import math
from collections.abc import Mapping
from typing import Any


def dumps(figures: object) -> str:
    """What is not a finite number becomes null."""
    return json.dumps(_plain(figures), indent=2, allow_nan=False, default=str)


def _plain(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return _plain(value.tolist()) if hasattr(value, "tolist") else value  # NumPy's arrays and scalars
