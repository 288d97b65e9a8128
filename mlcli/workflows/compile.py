"""Fill the kernel cache ahead of time, by doing a little of each kind of work."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from mlcli.base.errors import MlcliError
from mlcli.base.feedback import Listener, collecting, listening, notify, progress
from mlcli.base.result import Result
from mlcli.core.learners.registry import LEARNERS, learner_class
from mlcli.core.runtime import kernel, kernel_cache, kernel_loader
from mlcli.model.model import TrainedModel
from mlcli.model.records import RecordPredictor
from mlcli.model.rehearsal import made_up_rows
from mlcli.model.targets import load_any, models_of
from mlcli.settings.commands.compiling import CompileSettings
from mlcli.settings.commands.fitting import TrainSettings
from mlcli.settings.commands.forecasting import ForecastSettings
from mlcli.settings.commands.predicting import PredictSettings
from mlcli.tables.io.decimals_kernel import fixed_rows
from mlcli.tables.io.plain_rows import PlainRows
from mlcli.workflows import workflow
from mlcli.workflows.predict import predictor_for

ROWS = 1200  # enough for `auto` to use all its members
_TARGETS = {"regression": ("amount",), "classification": ("two", "three")}


@dataclass(kw_only=True)
class CompileResult(Result):
    folder: Path
    files: int  # those that this run compiled

    def figures(self) -> dict[str, Any]:
        return {"folder": str(self.folder), "compiled": self.files}


@workflow
def compile(settings: CompileSettings) -> CompileResult:
    if kernel.mode() != "machine code":
        notify(
            "plain_numba",
            "With this version of numba, or a NUMBA_ debugging variable, kernels are not kept in mlcli's cache.",
            routine=False,
        )
    folder, before = _shared_folder(), len(kernel.compiled_here)
    with kernel_loader.sharing(folder), collecting():  # notices about made-up rows mean nothing
        _read_and_write_large_files()
        if settings.model is None:
            _train_every_learner()
            _forecast()
        else:
            progress("Compiling")
            for model in models_of(load_any(settings.model)):
                _predict(model)
    return CompileResult(folder=folder, files=len(kernel.compiled_here) - before)


def _shared_folder() -> Path:
    """The cache, which other users may read but not write to."""
    folder = kernel_cache.folder()
    if folder is None:
        raise MlcliError("This user has no home folder for the kernel cache. Set MLCLI_CACHE to a folder.")
    try:
        for level in [level for level in (folder, *folder.parents) if not level.exists()][::-1]:
            level.mkdir(exist_ok=True)
            level.chmod(0o755)
        with suppress(PermissionError):  # it is someone else's
            folder.chmod(folder.stat().st_mode | 0o055)
        if folder.is_dir() and os.access(folder, os.W_OK):
            return folder
    except OSError:
        pass
    raise MlcliError(f"Cannot write the kernel cache in {folder}. Set MLCLI_CACHE to a writable folder.")


def _read_and_write_large_files() -> None:
    rows = PlainRows.of(b"1,2\n", ",", width=2, lines=1)
    assert rows is not None
    rows.cells([0], np.arange(1))
    fixed_rows(list(rows.decimals([0], 1).values), ",")


def _train_every_learner() -> None:
    from mlcli.workflows.train import train

    table = _made_up_table()
    features = ("x", "count", "sparse", "kind")
    for index, name in enumerate(LEARNERS):
        progress(f"Compiling {name}", index / len(LEARNERS))
        for target in [target for task in learner_class(name).tasks for target in _TARGETS.get(task, (None,))]:
            with listening(Listener()):
                trained = train(TrainSettings(data=table, target=target, features=features, model=name, cv=2))
                _predict(*models_of(trained.model))


def _forecast() -> None:
    from mlcli.workflows.forecast import forecast

    progress("Compiling forecast")
    table = _made_up_table()[["amount"]].reset_index()
    with listening(Listener()):
        forecast(ForecastSettings(data=table, target="amount", time="index", horizon=2))


def _predict(model: TrainedModel) -> None:
    rows = made_up_rows(model.features)
    settings = PredictSettings(model=model, reasons=1 if model.target else None)
    predictor = predictor_for(model, settings)
    for count in (1, len(rows)):
        predictor.columns(rows.take(np.arange(count)))
    RecordPredictor(predictor_for(model, PredictSettings(model=model)), ()).rehearse()


def _made_up_table() -> Any:
    import pandas as pd

    random = np.random.default_rng(0)
    x, kind = random.normal(size=ROWS), random.integers(4, size=ROWS)
    signal = x + np.sin(3 * x) + kind % 2 + random.normal(size=ROWS) / 2
    return pd.DataFrame(
        {
            "x": x,
            "count": random.poisson(5, ROWS),
            "sparse": np.where(random.random(ROWS) < 0.2, np.nan, random.random(ROWS)),
            "kind": np.array(list("abcd"))[kind],
            "amount": np.exp(signal / 4),
            "two": np.where(signal > 0.5, "yes", "no"),
            "three": np.array(["low", "middle", "high"])[np.digitize(signal, [0, 1])],
        }
    )
