"""The settings of each command."""

from pathlib import Path
from typing import Any

from pydantic import Field

from mlcli.settings.groups import (
    ColumnOptions,
    DecisionOptions,
    FeatureOptions,
    FileOptions,
    GeneralOptions,
    OrderOptions,
    ResultOptions,
    TargetOptions,
    ValidationOptions,
)


class TableSettings(FileOptions, GeneralOptions):
    data: Any = Field(None, description="A CSV, Parquet or xlsx file, or - for standard input.")  # or a DataFrame


class TargetedSettings(TableSettings):
    target: str | None = Field(None, description="The column to predict.")


class ModelSettings(TableSettings):
    model: Any = Field(description="A model file written by train.")  # or a loaded Model


class EdaSettings(TargetedSettings, ColumnOptions, ResultOptions):
    against: Any = Field(None, description="Another table to check for drift.")


class SplitSettings(TargetedSettings, OrderOptions, ResultOptions):
    train: Path = Field(description="Where to write the training rows.")
    test: Path = Field(description="Where to write the test rows.")
    holdout: float = Field(0.2, gt=0, lt=1, description="Share of the rows that go to the test file.")


class PreprocessSettings(TargetedSettings, ColumnOptions, FeatureOptions):
    output: Path | None = Field(None, description="Where to write the table. Default: standard output.")
    save: Path | None = Field(None, description="Store the fitted steps in this file.")
    using: Path | None = Field(None, description="Replay the steps stored by --save, or a model's.")


class FitSettings(TargetedSettings, ColumnOptions, FeatureOptions, TargetOptions, ValidationOptions, ResultOptions):
    """What train, compare and tune share."""

    output: Path | None = Field(None, description="Where to save the model.")


class LearnerSettings(FitSettings):
    model: str = Field("auto", description="The learner; `mlcli models` lists them.")
    params: dict[str, Any] = Field({}, description="A learner's parameter, as KEY=VALUE. Repeats.")


class TrainSettings(LearnerSettings, DecisionOptions):
    require: tuple[str, ...] = Field((), description="Exit 1 and save nothing unless this holds: 'auc>=0.9'. Repeats.")
    save_config: Path | None = Field(None, description="Write the experiment file that repeats this run.")


class CompareSettings(FitSettings):
    models: tuple[str, ...] = Field((), description="Learners to compare, separated by commas.")


class TuneSettings(LearnerSettings):
    trials: int | None = Field(None, ge=1, description="How many settings to try.")


class EvaluateSettings(ModelSettings, DecisionOptions, ResultOptions):
    require: tuple[str, ...] = Field((), description="Exit 1 unless this holds: 'auc>=0.9'. Repeats.")
    against: Any = Field(None, description="Another model to compare with, row by row.")
    by: str | None = Field(None, description="Also score each group of this column.")


class PredictSettings(ModelSettings, DecisionOptions):
    output: Path | None = Field(None, description="Where to write the predictions. Default: standard output.")
    keep: tuple[str, ...] | None = Field(None, description="Input columns to copy: all, none or COL,...")
    interval: float | None = Field(None, gt=0, lt=1, description="Add bounds that cover this share of true values.")
    reasons: int | None = Field(None, ge=1, description="Add each row's strongest columns and their effects.")
    lenient: bool = Field(False, description="Predict even when a feature arrives blank, unreadable or all unseen.")


class ExplainSettings(ModelSettings, ResultOptions):
    pass
