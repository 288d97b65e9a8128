"""What can be refused from the settings alone, before any work."""

from pathlib import Path

from mlcli.errors import MlcliError
from mlcli.settings.commands import LearnerSettings, SplitSettings, TrainSettings
from mlcli.settings.groups import Options
from mlcli.settings.spelling import dashed
from mlcli.tables.files import check_output

_INPUTS = ("data", "model", "against", "using", "test", "config", "experiment")
_OUTPUTS = ("output", "save", "save_config", "report")


def preflight(settings: Options) -> None:
    check_outputs(settings)
    if type(settings) is TrainSettings:  # tune's parameters may be ranges, and a study goes on past a bad variant
        check_learner(settings)


def check_outputs(settings: Options) -> None:
    """Every file to be written can be, and is neither an input nor another output."""
    values = settings.model_dump()
    written = (*_OUTPUTS, "train", "test") if isinstance(settings, SplitSettings) else _OUTPUTS
    if isinstance(settings, LearnerSettings):
        del values["model"]  # the name of a learner, not of a file
    inputs = [values.get(name) for name in _INPUTS if name not in written]
    taken: dict[Path, str] = {}
    for name in written:
        if (path := values.get(name)) is None or str(path) == "-":
            continue
        check_output(path, inputs)
        if (other := taken.setdefault(path.resolve(), name)) != name and not path.is_char_device():
            raise MlcliError(f"--{dashed(other)} and --{dashed(name)} both name {path}. Give each its own file.")


def check_learner(settings: LearnerSettings) -> None:
    """Refuse a learner or parameter that was set in a file, with the line on which it was."""
    if not settings.places:
        return
    from mlcli.core.registry import make_learner

    try:
        make_learner(settings.model, settings.params)
    except MlcliError as error:
        for key, place in settings.places.items():
            name = settings.model if key == "model" else key.rpartition(".")[2]
            if f'"{name}".' in str(error).partition(" Did you mean")[0] or str(error).startswith(f"{name}="):
                raise MlcliError(f"{place}: {error}") from None
        raise
