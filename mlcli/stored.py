"""The marker of values that may be written to a model file."""


class Stored:
    """Base of the frozen dataclasses that a model file may hold.

    Fields hold None, booleans, numbers, text, arrays, SciPy CSR arrays, other stored values, and tuples and
    dictionaries of those. Loading calls the constructor, so `__post_init__` is where to check every length and index
    that a kernel will trust. Module, class and field names are the file format: renaming one needs a migration.
    """


def require(condition: object, what: str) -> None:
    """Refuse a stored value whose parts do not fit together."""
    if not condition:
        raise ValueError(f"inconsistent {what}")
