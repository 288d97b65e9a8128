"""The process: what must happen before anything is imported, and a quick way out."""

import gc
import os
import time


def set_up_process() -> None:
    gc.disable()  # imports make many objects and no garbage; the command turns collection on again
    # mlcli's own pool uses the cores. These are read when NumPy loads, which then starts no threads of its own.
    os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")
    # Arrow's own allocator takes a fifth more memory, and reserves a gigabyte of addresses, which `ulimit -v` counts.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")


def main() -> None:
    start = time.monotonic()
    set_up_process()
    try:
        from mlcli.cli.process import run_and_exit

        run_and_exit(start)
    except KeyboardInterrupt:
        from mlcli.cli.interrupts import exit_code, leave

        leave(exit_code())


if __name__ == "__main__":
    main()
