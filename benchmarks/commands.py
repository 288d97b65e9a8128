"""A process to time: a peer's script, or an mlcli command through any of its interfaces."""

import json
from typing import Any, NamedTuple

from measure import MLCLI, script

INTERFACES = ("file", "pipe", "YAML", "Python", "DataFrame")
USES_A_MODEL = ("predict", "evaluate", "explain", "monitor")


class Command(NamedTuple):
    words: tuple[str, ...] = ()  # of a script; `invocation` makes those of an mlcli command
    job: str = ""
    settings: str = ""  # as JSON, so that a command can be a key
    interface: str = "file"
    after: "Command | None" = None  # must have run first, as training before predicting
    half_of: "Command | None" = None  # half of this command's time is passed as --budget
    times_itself: bool = False  # it prints its own time
    writes: str = ""  # its model or table
    scored: bool = False  # what it writes are predictions, from which the test loss comes


class Invocation(NamedTuple):
    words: tuple[str, ...]
    piped: str = ""
    experiment: str = ""  # the text of experiment.yaml


def mlcli(job: str, after: Command | None = None, **settings: Any) -> Command:
    return Command(job=job, settings=json.dumps(settings), after=after, writes=settings.get("output", ""))


def invocation(command: Command, **more: Any) -> Invocation:
    if not command.job:
        return Invocation(command.words)
    job, settings = command.job, json.loads(command.settings) | more
    if command.interface in ("Python", "DataFrame"):
        return Invocation(script("in_python.py", command.interface, job, json.dumps(settings)))
    options = {key.replace("_", "-"): value for key, value in settings.items()}
    if command.interface == "YAML":
        words = ("run",) if job == "train" else (job, "--config")
        return Invocation((*MLCLI, *words, "experiment.yaml"), experiment=json.dumps(options))  # JSON is YAML
    data, piped = options.pop("data"), command.interface == "pipe"
    line = [job, *([options.pop("model")] if job in USES_A_MODEL else []), "-" if piped else data]
    for key, value in options.pop("params", {}).items():
        line += ["-p", f"{key}={value}"]
    for key, value in options.items():
        line += [f"--{key}"] if value is True else [f"--{key}", str(value)]
    return Invocation((*MLCLI, *line), data if piped else "")
