"""A model made ready to predict. The command, the Python API and the server all get their columns from here."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from mlcli.base.errors import MlcliError
from mlcli.core.arrays import Array
from mlcli.model.model import TrainedModel
from mlcli.tables.io.writer import Labelled
from mlcli.tables.table import Table

if TYPE_CHECKING:
    from mlcli.model.targets import MultiTarget

Columns = dict[str, Any]
WHOLE_OUTPUTS = ("cluster", "anomaly")  # of the learners without a target


class ReasonSource(Protocol):
    def columns(self, table: Table, decisions: Array | None) -> Columns: ...


@dataclass(frozen=True)
class Predictor:
    """Immutable, so threads may share one. Options that do not suit the model are refused when it is built."""

    model: TrainedModel
    threshold: float | None = None
    interval: float | None = None
    reasons: ReasonSource | None = None
    name: str = "prediction"

    def __post_init__(self) -> None:
        self.model.check_threshold(self.threshold)
        if self.interval is not None:
            from mlcli.model.intervals import check_level

            check_level(self.model, self.interval)
        if not self.name.strip():
            raise MlcliError("--name is blank. Give a name for the column prediction, or leave it out.")
        if self.name != "prediction" and self.model.target is None:
            raise MlcliError(f"--name renames the column prediction, and {self.model.name} has none. Leave it out.")

    def columns(self, table: Table) -> Columns:
        """The output columns for a table that was read by the model's column types."""
        model, decisions = self.model, None
        predictions = model.predict(table)
        columns: Columns
        if model.task == "classification":
            decisions = model.decide(predictions, self.threshold)
            columns = {"prediction": Labelled(decisions, model.labels)}
            columns.update(zip((f"prob_{label}" for label in model.labels), np.ascontiguousarray(predictions.T)))
        elif model.task == "regression":
            columns = {"prediction": predictions, **self._bounds(table, predictions)}
            if quantiles := model.quantiles:
                columns.update(zip(quantiles.names, np.ascontiguousarray(quantiles.predict(table, predictions).T)))
        else:
            columns = dict(zip(model.members[0].fitted.outputs, np.ascontiguousarray(predictions.T)))  # type: ignore[attr-defined]
            columns |= {name: columns[name].astype(np.int64) for name in WHOLE_OUTPUTS if name in columns}
        if self.reasons is not None:
            columns.update(self.reasons.columns(table, decisions))
        return self.named(columns)

    def _bounds(self, table: Table, predictions: Array) -> Columns:
        if self.interval is None:
            return {}
        from mlcli.model.intervals import bounds

        return dict(zip(("lower", "upper"), bounds(self.model, table, predictions, self.interval)))

    def named(self, columns: Columns) -> Columns:
        if self.name == "prediction":
            return columns
        if self.name in columns:
            raise MlcliError(f'--name "{self.name}" is taken by another column of the output. Choose another name.')
        return {self.name if name == "prediction" else name: values for name, values in columns.items()}


@dataclass(frozen=True)
class MultiPredictor:
    """For several targets. Each one's columns carry its name: `A.prediction`, `A.prob_yes`."""

    model: "MultiTarget"
    predictors: tuple[Predictor, ...]  # one for each of its models

    def __post_init__(self) -> None:
        if any(predictor.name != "prediction" for predictor in self.predictors):
            raise MlcliError("--name renames the column prediction, and this model has one for each target.")

    def columns(self, table: Table) -> Columns:
        return {
            f"{target}.{name}": values
            for target, predictor in zip(self.model.by_target, self.predictors)
            for name, values in predictor.columns(table).items()
        }


AnyPredictor = Predictor | MultiPredictor
