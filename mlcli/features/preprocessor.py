"""Feature steps on their own, as `preprocess --save` stores them."""

from dataclasses import dataclass

from mlcli.features.pipeline import Pipeline
from mlcli.stored import Stored
from mlcli.tables.table import ColumnSpec


@dataclass(frozen=True)
class Preprocessor(Stored):
    features: tuple[ColumnSpec, ...]  # what to read
    identifiers: tuple[str, ...]  # passed through as typed, before the features
    target: str | None  # likewise, after them
    pipeline: Pipeline
