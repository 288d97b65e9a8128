"""A trained model, as Python users hold it."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from mlcli.api.calling import Data, FilePath, require_table, settings_from, with_notices
from mlcli.core import parallel
from mlcli.feedback import collecting
from mlcli.model import file, model
from mlcli.settings.commands import PredictSettings
from mlcli.tables.files import check_output
from mlcli.tables.writing import table_writer, to_frame
from mlcli.workflows.predict import predicted_blocks

if TYPE_CHECKING:
    import pandas as pd


class Model:
    """Get one from `mlcli.load`, or as the `model` of what `train`, `compare` and `tune` return."""

    def __init__(self, stored: model.Model) -> None:
        self.stored = stored

    @property
    def name(self) -> str:
        return self.stored.name

    @property
    def task(self) -> str:
        return self.stored.task

    @property
    def target(self) -> str | None:
        return self.stored.target.name if self.stored.target else None

    @property
    def labels(self) -> tuple[str, ...]:
        """The classes as they were spelled in training, sorted."""
        return self.stored.labels

    @property
    def features(self) -> tuple[str, ...]:
        """The input columns that the model uses."""
        return tuple(spec.name for spec in self.stored.features)

    def predict(self, data: Data, **options: Any) -> "pd.DataFrame":
        """The columns of `mlcli predict`, with the index of `data` where that is a DataFrame."""
        settings = settings_from(PredictSettings, options, model=self.stored, data=data)
        require_table(settings.data)
        with parallel.limited_to(settings.jobs), collecting() as notices:
            blocks = [columns for _, columns in predicted_blocks(self.stored, settings)]
            if settings.output is not None:
                with table_writer(settings.output) as writer:
                    for columns in blocks:
                        writer.write(columns)
        index = None if isinstance(settings.data, str) else settings.data.index
        return with_notices(to_frame(blocks, index), notices)

    def save(self, path: FilePath) -> Path:
        check_output(Path(path))
        return file.save_model(self.stored, Path(path))

    def __repr__(self) -> str:
        purpose = f'{self.task} of "{self.target}"' if self.target else self.task
        return f"<mlcli.Model {self.name}: {purpose}, from {self.stored.record.rows:,} rows>"
