"""Exit 2 and a message where `ulimit -v` or `ulimit -d` leaves too little memory.

OpenBLAS, Arrow and LLVM end the process when an allocation fails, and Python never hears of it. So under such a limit
the command runs in a child process, and the parent reports a death that the child did not announce.
"""

import mmap
import os
import signal
import sys
from typing import NoReturn

from mlcli.cli import interrupts
from mlcli.core.runtime.memory import process_limits

_PR_SET_PDEATHSIG = 1
_ROOM_FOR_A_LIBRARY = 256 << 20
_normal_end = mmap.mmap(-1, 1)  # a byte that parent and child share


def supervise(code: int, message: str) -> None:
    """Returns in the process that is to do the work. If that one crashes, the other exits with this code."""
    if not process_limits():
        return
    import ctypes

    libc = ctypes.CDLL(None)
    if hasattr(libc, "mallopt"):
        libc.mallopt(-8, 1)  # M_ARENA_MAX: limits count the addresses that each further arena reserves
    heard = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGCHLD}
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if it was left ignored, the child's status would be lost
    before = signal.pthread_sigmask(signal.SIG_BLOCK, heard)
    child = os.fork()
    if child:
        ended = _wait(child, heard)
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
        _end_as_child(ended, code, message)
    libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    signal.pthread_sigmask(signal.SIG_SETMASK, before)


def ending_normally() -> None:
    _normal_end[0] = 1


def nearly_reached() -> bool:
    try:
        mmap.mmap(-1, _ROOM_FOR_A_LIBRARY, access=mmap.ACCESS_COPY).close()
    except (OSError, MemoryError):
        return True
    return False


def _wait(child: int, heard: set[signal.Signals]) -> int:
    """The child's exit code, or minus the signal that ended it."""
    while True:
        received = signal.sigwaitinfo(heard)
        if received.si_signo != signal.SIGCHLD and received.si_pid:  # the terminal sends its signals to both of us
            os.kill(child, received.si_signo)
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended:
            return os.waitstatus_to_exitcode(status)


def _end_as_child(ended: int, code: int, message: str) -> NoReturn:
    crashed = -ended in (signal.SIGABRT, signal.SIGSEGV, signal.SIGBUS) or (ended >= 0 and not _normal_end[0])
    if crashed:
        print(f"Error: {message}", file=sys.stderr, flush=True)
    interrupts.leave(code if crashed else ended if ended >= 0 else 128 - ended)
