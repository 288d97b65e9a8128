"""The files that a command writes beside its result."""

from pathlib import Path

from mlcli.errors import MlcliError
from mlcli.settings.groups import Options
from mlcli.settings.spelling import dashed
from mlcli.tables.files import atomic_output, check_output

_INPUTS = ("data", "model", "against", "using", "test", "config", "experiment")
_OUTPUTS = ("output", "save", "save_config", "report")


def check_outputs(settings: Options) -> None:
    """Before any work: every file to be written can be, and is neither an input nor another output."""
    values = dict(settings)
    written = (*_OUTPUTS, "train", "test") if "train" in values else _OUTPUTS
    if "params" in values:
        del values["model"]  # the name of a learner, not of a file
    inputs = [values.get(name) for name in _INPUTS if name not in written]
    taken: dict[Path, str] = {}
    for name in written:
        if (path := values.get(name)) is None or str(path) == "-":
            continue
        check_output(path, inputs)
        if (other := taken.setdefault(path.resolve(), name)) != name:
            raise MlcliError(f"--{dashed(other)} and --{dashed(name)} both name {path}. Give each its own file.")


def write_text(text: str, path: Path) -> None:
    with atomic_output(path) as file:
        file.write(text.encode(errors="backslashreplace"))


def save_config(settings: Options, path: Path) -> None:
    """Write the experiment file that repeats this run."""
    from mlcli.settings.experiment import experiment_text

    write_text(experiment_text(settings, path.parent), path)
