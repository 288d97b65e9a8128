"""The option groups that commands share. A field is at once a long option, a YAML key and a Python keyword."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Task = Literal["classification", "regression"]
ColumnType = Literal["number", "category", "text", "date", "id"]


class Options(BaseModel):
    # A process validates one command's settings, so the others' validators are never built.
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, protected_namespaces=())


class GeneralOptions(Options):
    quiet: bool = Field(False, description="Show no progress and no routine notices.")
    seed: int = Field(0, ge=0, description="Seed of every random choice.")
    jobs: int | None = Field(None, ge=1, description="Cores to use. Default: all.")


class FileOptions(Options):
    sep: str | None = Field(None, description="Field separator, such as ';' or 'tab'. Default: detected.")
    encoding: str | None = Field(None, description="Text encoding, such as cp1252. Default: detected.")
    decimal: Literal[".", ","] | None = Field(None, description="Decimal mark. Default: detected.")
    header_row: int | None = Field(None, ge=1, description="Line that holds the column names, counted from 1.")
    no_header: bool = Field(False, description="The first row is data; columns are named column_1, column_2, ...")
    sheet: str | None = Field(None, description="Name or number of the workbook's sheet.")
    na: tuple[str, ...] = Field((), description="A cell that means a gap, such as -999. Repeats.")
    no_default_na: bool = Field(False, description="Only blank cells and --na tokens are gaps.")
    date_format: str | None = Field(None, description="How dates are spelled, such as %d/%m/%Y.")


class ColumnOptions(Options):
    type: dict[str, ColumnType] = Field({}, description="COL=number|category|text|date|id. Repeats.")
    drop: tuple[str, ...] = Field((), description="Columns to leave out, separated by commas.")
    features: tuple[str, ...] = Field((), description="The only columns to learn from, separated by commas.")


class FeatureOptions(Options):
    """Each maps a column to a method; the key "*" stands for every column that the method suits."""

    impute: dict[str, str] = Field({}, description="How to fill gaps.")
    outliers: dict[str, str] = Field({}, description="How to treat outliers.")
    encode: dict[str, str] = Field({}, description="How to encode categories and text.")
    scale: dict[str, str] = Field({}, description="How to scale numbers.")
    bin: dict[str, str] = Field({}, description="How to cut numbers into bins.")
    polynomial: dict[str, str] = Field({}, description="Add powers and products up to this degree.")
    select: dict[str, str] = Field({}, description="How to select features.")
    project: dict[str, str] = Field({}, description="How to project features.")


class TargetOptions(Options):
    task: Task | None = Field(None, description="Default: inferred from the target.")
    positive: str | None = Field(None, description="The positive class. Default: yes, true or 1, else the rarer.")
    transform_target: Literal["log"] | None = Field(None, description="Fit the target's logarithm.")
    weight: str | None = Field(None, description="Column of row weights, for the fit and the scores.")
    multiclass: Literal["ovr", "ovo", "ecoc"] | None = Field(None, description="Fit two-class models by this scheme.")
    balance: Literal["weights", "undersample", "oversample", "smote", "threshold"] | None = Field(
        None, description="Give rare classes an equal say in the decision."
    )


class OrderOptions(Options):
    group: str | None = Field(None, description="Column whose groups are never on both sides of a split.")
    time: str | None = Field(None, description="Column that orders the rows: train on the past, score on the future.")


class ValidationOptions(OrderOptions):
    cv: int | None = Field(None, ge=2, description="Score by cross-validation with this many folds.")
    holdout: float | None = Field(None, gt=0, lt=1, description="Score on this share of the rows.")
    bootstrap: int | None = Field(None, ge=1, description="Score out of bag, over this many resamples.")
    no_validate: bool = Field(False, description="Fit without scoring.")
    metric: str | None = Field(None, description="What ranks, blends and tunes. Default: log_loss or rmse.")
    budget: float | None = Field(None, gt=0, description="Seconds from the start to the saved model.")
    cluster: str | None = Field(None, description="Address of a Dask scheduler to fit on.")


class DecisionOptions(Options):
    threshold: float | None = Field(None, gt=0, lt=1, description="Predict the positive class from this probability.")


class ResultOptions(Options):
    as_json: bool = Field(False, alias="json", description="Print one JSON document.")
    report: Path | None = Field(None, description="Also write a self-contained HTML page.")
