"""The wall time and peak memory of one whole process, on Linux or macOS.

A child's peak memory counts from its parent's, so commands start from this script, run as a bare interpreter.
"""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

MLCLI = (sys.executable, "-m", "mlcli")


class Measurement(NamedTuple):
    seconds: float
    megabytes: float


class FailedError(Exception):
    """A command ended with an error, or ran out of time."""


def script(name: str, *arguments: str) -> tuple[str, ...]:
    return (sys.executable, str(Path(__file__).resolve().with_name(name)), *arguments)


def measure(
    command: Sequence[str], folder: Path, *, piped: str = "", output: str = "", timeout: float = 3600
) -> Measurement:
    """Run in `folder`, with the file `piped` on a pipe to standard input and standard output in the file `output`."""
    job = json.dumps([list(command), piped, output or os.devnull, timeout])
    for _ in range(2):
        done = subprocess.run(
            [sys.executable, "-S", Path(__file__).resolve(), job], cwd=folder, capture_output=True, text=True
        )
        if done.returncode:
            raise FailedError(" ".join(done.stderr.split())[-300:])
        if "Compiling kernels" not in done.stderr:  # that happens once on a machine, so such a run is repeated
            break
    return Measurement(*json.loads(done.stdout))


def _launch(command: list[str], piped: str, output: str, timeout: float) -> None:
    with Path(output).open("wb") as sink:
        start = time.perf_counter()
        feeder = subprocess.Popen(["cat", piped], stdout=subprocess.PIPE).stdout if piped else None
        process = subprocess.Popen(command, stdin=feeder or subprocess.DEVNULL, stdout=sink)
        watchdog = threading.Timer(timeout, process.kill)
        watchdog.daemon = True
        watchdog.start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
    if status:
        sys.exit(
            f"(stopped after {timeout:g} s)" if seconds >= timeout else f"(exit {os.waitstatus_to_exitcode(status)})"
        )
    print(json.dumps([seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)]))


if __name__ == "__main__":
    _launch(*json.loads(sys.argv[1]))
