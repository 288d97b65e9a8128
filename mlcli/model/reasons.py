"""Each row's strongest columns, with their values and effects."""

from mlcli.model.background import background

__all__ = ["background"]
