"""The settings of each command."""

from dataclasses import MISSING, field
from pathlib import Path
from typing import Any

from mlcli.settings.fields import declare
from mlcli.settings.groups import (
    ColumnOptions,
    DecisionOptions,
    FeatureOptions,
    FileOptions,
    GeneralOptions,
    OrderOptions,
    ResultOptions,
    TargetOptions,
    Task,
    ValidationOptions,
    option,
)


class TableSettings(FileOptions, GeneralOptions):
    data: Any = option(None, "DATA", "A CSV, Parquet or xlsx file, or - for standard input.")  # or a DataFrame


class TargetedSettings(TableSettings):
    target: str | None = option(None, "COL", "The column to predict.")


class ModelSettings(TableSettings):
    model: Any = option(MISSING, "MODEL", "A model file written by train.")  # or a loaded Model


class EdaSettings(TargetedSettings, ColumnOptions, ResultOptions):
    against: Any = option(None, "FILE", "Another table to check for drift.")


class SplitSettings(TargetedSettings, OrderOptions, ResultOptions):
    train: Path = option(MISSING, "FILE", "Where to write the training rows.")
    test: Path = option(MISSING, "FILE", "Where to write the test rows.")
    holdout: float = option(0.2, "FRACTION", "Share of the rows that go to the test file. Default: 0.2.", gt=0, lt=1)


class PreprocessSettings(TargetedSettings, ColumnOptions, FeatureOptions):
    output: Path | None = option(None, "FILE", "Where to write the table. Default: standard output.")
    task: Task | None = option(
        None, "TASK", "classification or regression, for steps that use the target. Default: inferred."
    )
    save: Path | None = option(None, "FILE", "Store the fitted steps in this file.")
    using: Path | None = option(None, "FILE", "Replay the steps stored by --save, or a model's.")
    lenient: bool = declare(False, description="With --using, go on even when a column arrives blank or unreadable.")


class FitSettings(TargetedSettings, ColumnOptions, FeatureOptions, TargetOptions, ValidationOptions, ResultOptions):
    """What train, compare and tune share."""

    output: Path | None = option(None, "FILE", "Where to save the model.")
    save_default: bool = False  # without an output, write model.joblib; the command line sets this for train
    experiment: Path | None = None  # the file that `mlcli run` was given, which must not be overwritten


class LearnerSettings(FitSettings):
    model: str = option("auto", "NAME", "The learner; `mlcli models` lists them. Default: auto.")
    params: dict[str, Any] = option({}, "KEY=VALUE", "A parameter of the learner. Repeats.")
    places: dict[str, str] = field(default_factory=dict)  # where a file set "model" and each "params.KEY", for messages


class TrainSettings(LearnerSettings, DecisionOptions):
    require: tuple[str, ...] = option((), "TEST", "Exit 1 and save nothing unless this holds: 'auc>=0.9'. Repeats.")
    save_config: Path | None = option(None, "FILE", "Write the experiment file that repeats this run.")


class CompareSettings(FitSettings):
    models: tuple[str, ...] = option((), "NAMES", "Learners to compare, separated by commas.")


class TuneSettings(LearnerSettings):
    trials: int | None = option(None, "N", "How many settings to try.", ge=1)


class EvaluateSettings(ModelSettings, DecisionOptions, ResultOptions):
    require: tuple[str, ...] = option((), "TEST", "Exit 1 unless this holds: 'auc>=0.9'. Repeats.")
    against: Any = option(None, "FILE", "Another model to compare with, row by row.")
    by: str | None = option(None, "COL", "Also score each group of this column.")


class PredictSettings(ModelSettings, DecisionOptions):
    data: Any = option(None, "DATA", "A CSV, Parquet or xlsx file. Default: standard input.")
    output: Path | None = option(None, "FILE", "Where to write the predictions. Default: standard output.")
    keep: tuple[str, ...] | None = option(None, "COLS", "Input columns to copy: all, none or COL,...")
    interval: float | None = option(None, "LEVEL", "Add bounds that cover this share of true values.", gt=0, lt=1)
    reasons: int | None = option(None, "K", "Add each row's strongest columns and their effects.", ge=1)
    lenient: bool = declare(False, description="Predict even when a feature arrives blank, unreadable or all unseen.")


class ExplainSettings(ModelSettings, ResultOptions):
    data: Any = option(None, "DATA", "A table with the target, on which to measure each column's importance.")


class ModelsSettings(GeneralOptions, ResultOptions):
    name: str | None = option(None, "NAME", "A learner to describe, with its parameters.")


class RunSettings(TrainSettings):
    """An experiment file, and options that beat it."""

    experiment: Path = option(MISSING, "EXPERIMENT", "A YAML file: one run, or a study with variants or a grid.")
    models: tuple[str, ...] = option((), "NAMES", "Compare these learners, separated by commas.")
    trials: int | None = option(None, "N", "Tune the learner with this many trials.", ge=1)
    test: Any = option(None, "FILE", "A table on which a study also scores every variant.")
    folder: Path | None = option(
        None, "FOLDER", "Where a study keeps its variants. Default: runs/NAME beside its file."
    )


SETTINGS: dict[str, type[GeneralOptions]] = {
    "eda": EdaSettings,
    "split": SplitSettings,
    "preprocess": PreprocessSettings,
    "train": TrainSettings,
    "evaluate": EvaluateSettings,
    "predict": PredictSettings,
    "explain": ExplainSettings,
    "compare": CompareSettings,
    "tune": TuneSettings,
    "run": RunSettings,
    "models": ModelsSettings,
}
