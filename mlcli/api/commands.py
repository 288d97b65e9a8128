"""One function a command. A keyword is the long option's name with underscores; `params` holds the -p pairs."""

from importlib import import_module
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

from mlcli.api.calling import Data, FilePath, check_table, settings_from, with_keywords, with_notices
from mlcli.api.results import Evaluation, Forecast, Outcome, Ranking, Training
from mlcli.base.errors import MlcliError
from mlcli.outputs.preflight import preflight
from mlcli.report.presenting import write_report
from mlcli.settings import clock
from mlcli.settings.commands.deploying import ExportSettings
from mlcli.settings.commands.evaluating import EvaluateSettings, MonitorSettings
from mlcli.settings.commands.explaining import ExplainSettings
from mlcli.settings.commands.fitting import CompareSettings, TrainSettings, TuneSettings
from mlcli.settings.commands.forecasting import ForecastSettings
from mlcli.settings.commands.predicting import PredictSettings
from mlcli.settings.commands.tables import EdaSettings, PreprocessSettings, SplitSettings
from mlcli.settings.filling import layer_of
from mlcli.settings.syntax import path_from

if TYPE_CHECKING:
    import pandas as pd

    from mlcli.api import keywords
    from mlcli.api.model import Model

Shown = TypeVar("Shown", bound=Outcome)


@with_keywords
def train(
    data: "Data | None" = None, target: str | None = None, **options: "Unpack[keywords.TrainKeywords]"
) -> Training:
    """Fit a model and score it on rows that it never saw. No file is written unless `output` is given."""
    return _call("train", Training, settings_from(TrainSettings, options, data=data, target=target))


@with_keywords
def compare(
    data: "Data | None" = None, target: str | None = None, **options: "Unpack[keywords.CompareKeywords]"
) -> Ranking:
    """Rank several learners on the same folds."""
    return _call("compare", Ranking, settings_from(CompareSettings, options, data=data, target=target))


@with_keywords
def tune(data: "Data | None" = None, target: str | None = None, **options: "Unpack[keywords.TuneKeywords]") -> Ranking:
    """Search for a learner's best parameters."""
    return _call("tune", Ranking, settings_from(TuneSettings, options, data=data, target=target))


@with_keywords
def eda(data: "Data | None" = None, target: str | None = None, **options: "Unpack[keywords.EdaKeywords]") -> Outcome:
    """Describe a table and find what is wrong with it."""
    if options.get("against") is not None:
        check_table(options["against"], "against")
    return _call("eda", Outcome, settings_from(EdaSettings, options, data=data, target=target))


@with_keywords
def split(
    data: "Data | None" = None, target: str | None = None, **options: "Unpack[keywords.SplitKeywords]"
) -> Outcome:
    """Write a table's rows to the files that `train` and `test` name."""
    return _call("split", Outcome, settings_from(SplitSettings, options, data=data, target=target))


@with_keywords
def preprocess(
    data: "Data | None" = None, target: str | None = None, **options: "Unpack[keywords.PreprocessKeywords]"
) -> "pd.DataFrame":
    """The table with missing values filled, encoded and scaled."""
    from mlcli.workflows.preprocess import preprocess_frame

    settings = settings_from(PreprocessSettings, options, data=data, target=target)
    check_table(settings.data)
    result = preprocess_frame(settings)
    return with_notices(result.frame, result.notices)


@with_keywords
def evaluate(
    model: "Model | Training | FilePath", data: "Data | None" = None, **options: "Unpack[keywords.EvaluateKeywords]"
) -> Evaluation:
    """Score a model on a table that holds the target."""
    if options.get("against") is not None:
        options["against"] = _stored(options["against"])
    settings = settings_from(EvaluateSettings, options, model=_stored(model), data=data)
    return _call("evaluate", Evaluation, settings)


@with_keywords
def monitor(
    model: "Model | Training | FilePath", data: "Data | None" = None, **options: "Unpack[keywords.MonitorKeywords]"
) -> Evaluation:
    """Compare new rows with the model's record of its training rows. `metrics` holds what `require` can test."""
    return _call("monitor", Evaluation, settings_from(MonitorSettings, options, model=_stored(model), data=data))


@with_keywords
def explain(
    model: "Model | Training | FilePath", data: "Data | None" = None, **options: "Unpack[keywords.ExplainKeywords]"
) -> Outcome:
    """What a model learned and, given a table, which columns matter."""
    return _call("explain", Outcome, settings_from(ExplainSettings, options, model=_stored(model), data=data))


@with_keywords
def predict(
    model: "Model | Training | FilePath", data: Data, **options: "Unpack[keywords.PredictKeywords]"
) -> "pd.DataFrame":
    """A prediction for each row. For many calls, `load` the model once and use its `predict`."""
    from mlcli.api.model import Model

    if isinstance(stored := _stored(model), str | PathLike):
        settings_from(PredictSettings, options, model=stored)  # `output` must not replace the model
        return load(stored).predict(data, **options)
    return Model(stored).predict(data, **options)


@with_keywords
def export(model: "Model | Training | FilePath", **options: "Unpack[keywords.ExportKeywords]") -> Outcome:
    """Write a model to the .onnx or .sql file that `output` names."""
    from mlcli.workflows.export import export

    return Outcome("export", export(settings_from(ExportSettings, options, model=_stored(model))))


@with_keywords
def forecast(
    data: "Data | None" = None, target: str | None = None, **options: "Unpack[keywords.ForecastKeywords]"
) -> Forecast:
    """Forecast the next steps of one series or many. No file is written unless `output` is given."""
    if options.get("future") is not None:
        check_table(options["future"], "future")
    return _call("forecast", Forecast, settings_from(ForecastSettings, options, data=data, target=target))


def load(path: FilePath) -> "Model":
    """Read a model file. This never runs code from it."""
    from mlcli.api.model import Model
    from mlcli.model.targets import load_any

    return Model(load_any(path_from(path)))


@with_keywords
def run(experiment: FilePath, **options: "Unpack[keywords.RunKeywords]") -> Any:
    """Run an experiment file; keywords beat it. The file decides what comes back.

    One run gives a `Training`, and one with a `horizon` a `Forecast`. A study, comparison or search gives a `Ranking`.
    """
    from mlcli.settings.study import read_experiment

    command, settings = read_experiment(layer_of({"experiment": experiment, **options}))
    preflight(settings)
    shown: Any = {"train": Training, "forecast": Forecast}.get(command, Ranking)
    return _call(command, shown, settings)


def _stored(model: Any) -> Any:
    """A path as it is, or what a `Model` or the result of training holds."""
    from mlcli.api.model import Model

    model = model.model if isinstance(model, Training) else model
    if not isinstance(model, Model | str | PathLike):
        raise MlcliError(f"The model must be a path or an mlcli.Model, not {type(model).__name__}.")
    return model.stored if isinstance(model, Model) else model


def _call(command: str, shown: type[Shown], settings: Any) -> Shown:
    if settings.data is not None or command != "explain":
        check_table(settings.data)
    with clock.counting_from(clock.started()):
        result = getattr(import_module(f"mlcli.workflows.{command}"), command)(settings)
    if settings.report is not None:
        write_report(command, result, settings.report)
    return shown(command, result)
