"""The option groups that commands share. A field is at once a long option, a YAML key and a Python keyword."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal, dataclass_transform

from mlcli.settings.fields import declare, default

Task = Literal["classification", "regression"]
ColumnType = Literal["number", "category", "text", "date", "id"]


def option(default: Any, metavar: str, description: str, **bounds: Any) -> Any:
    """A field that takes a value. `metavar` names the value in help; for COLS, NAMES and pairs see `spelling.py`."""
    return declare(default, description=description, metavar=metavar, **bounds)


@dataclass_transform(kw_only_default=True, frozen_default=True)
@dataclass(frozen=True, init=False)
class Options:
    """Every subclass is a frozen dataclass. `filling.fill` builds one from what a user gave."""

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, kw_only=True, init=False, eq=False, repr=False)(cls)

    def __init__(self, **values: Any) -> None:
        """One for all: generating methods for each class would take a tenth of a small job."""
        vars(self).update({field.name: default(field) for field in fields(self)}, **values)


class GeneralOptions(Options):
    config: Path | None = option(None, "FILE", "Take options from this YAML file. The command line beats it.")
    quiet: bool = declare(False, description="Show no progress and no routine notices.")
    seed: int = option(0, "N", "Seed of every random choice. Default: 0.", ge=0, lt=2**32)
    jobs: int | None = option(None, "N", "Cores to use. Default: all.", ge=1)


class FileOptions(Options):
    sep: str | None = option(None, "CHAR", "Field separator, such as ';' or 'tab'. Default: detected.")
    encoding: str | None = option(None, "NAME", "Text encoding, such as cp1252. Default: detected.")
    decimal: Literal[".", ","] | None = option(None, "MARK", "Decimal mark, '.' or ','. Default: detected.")
    header_row: int | None = option(None, "N", "Line that holds the column names, counted from 1.", ge=1)
    no_header: bool = declare(False, description="The first row is data; columns are named column_1, column_2, ...")
    sheet: str | None = option(None, "SHEET", "Name or number of the workbook's sheet.")
    na: tuple[str, ...] = option((), "TOKEN", "A cell that means a gap, such as -999. Repeats.")
    no_default_na: bool = declare(False, description="Only blank cells and --na tokens are gaps.")
    date_format: str | None = option(None, "FORMAT", "How dates are spelled, such as %d/%m/%Y.")


class ColumnOptions(Options):
    type: dict[str, ColumnType] = option(
        {}, "COL=TYPE", "Read a column as number, category, text, date or id. Repeats."
    )
    drop: tuple[str, ...] = option((), "COLS", "Columns to leave out, separated by commas.")
    features: tuple[str, ...] = option((), "COLS", "The only columns to learn from, separated by commas.")


METHOD = "[COL=]METHOD"


class FeatureOptions(Options):
    """Each maps a column to a method; the key "*" stands for every column that the method suits.

    Several methods for one column are joined with "+".
    """

    impute: dict[str, str] = option(
        {},
        METHOD,
        "Fill gaps: median (default), mean, mode, constant:VALUE, regression, knn[:K], drop-rows, "
        "drop-columns[:SHARE], none; flag adds was-missing columns. Repeats.",
    )
    outliers: dict[str, str] = option(
        {},
        METHOD,
        "Treat outliers: clip or drop, then :iqr[:1.5] (default) or :zscore[:3], as in clip:zscore. Repeats.",
    )
    encode: dict[str, str] = option(
        {},
        METHOD,
        "Categories: onehot[:LEVELS], label[:LOW,MID,HIGH], frequency, target. Text: tfidf[:WORDS], "
        "counts[:WORDS], summary. Repeats.",
    )
    scale: dict[str, str] = option(
        {},
        METHOD,
        "Scale numbers: zscore, minmax, mean, robust, log, none. Default: what the learner needs; none in "
        "preprocess. Repeats.",
    )
    bin: dict[str, str] = option(
        {}, METHOD, "Cut numbers into bins: width[:BINS], quantile[:BINS], edges:18,40,65, gain[:BINS]. Repeats."
    )
    polynomial: dict[str, str] = option(
        {},
        METHOD,
        "Add powers and products of numbers: DEGREE, or powers:DEGREE or products:DEGREE for one kind. Repeats.",
    )
    select: dict[str, str] = option(
        {}, METHOD, "Keep some features: variance[:LEAST], collinear[:0.95], gain[:COUNT], lasso[:ALPHA]. Repeats."
    )
    project: dict[str, str] = option(
        {}, METHOD, "Replace features by components: pca[:COUNT], pca:SHARE of the variance, lda[:COUNT]. Repeats."
    )


class TargetOptions(Options):
    task: Task | None = option(None, "TASK", "classification or regression. Default: inferred from the target.")
    positive: str | None = option(None, "LABEL", "The positive class. Default: yes, true or 1, else the rarer.")
    transform_target: Literal["log"] | None = option(None, "log", "Fit the target's logarithm.")
    weight: str | None = option(None, "COL", "Column of row weights, for the fit and the scores.")
    multiclass: Literal["ovr", "ovo", "ecoc"] | None = option(
        None, "SCHEME", "Fit two-class models by a scheme: ovr, ovo or ecoc."
    )
    balance: Literal["weights", "undersample", "oversample", "smote", "threshold"] | None = option(
        None, "METHOD", "Give rare classes an equal say: weights, undersample, oversample, smote or threshold."
    )


class OrderOptions(Options):
    group: str | None = option(None, "COL", "Column whose groups are never on both sides of a split.")
    time: str | None = option(None, "COL", "Column that orders the rows: train on the past, score on the future.")


class ValidationOptions(OrderOptions):
    cv: int | None = option(None, "K", "Score by cross-validation with this many folds.", ge=2)
    holdout: float | None = option(None, "FRACTION", "Score on this share of the rows.", gt=0, lt=1)
    bootstrap: int | None = option(None, "N", "Score out of bag, over this many resamples.", ge=1)
    no_validate: bool = declare(False, description="Fit without scoring.")
    metric: str | None = option(None, "NAME", "What ranks, blends and tunes. Default: log_loss or rmse.")
    budget: float | None = option(None, "SECONDS", "Wall time from the start to the saved model.", gt=0)
    cluster: str | None = option(None, "ADDRESS", "Address of a Dask scheduler to fit on.")


class DecisionOptions(Options):
    threshold: float | None = option(None, "P", "Predict the positive class from this probability.", gt=0, lt=1)


class ResultOptions(Options):
    as_json: bool = declare(False, alias="json", description="Print one JSON document.")
    report: Path | None = option(None, "FILE.html", "Also write a self-contained HTML page.")
