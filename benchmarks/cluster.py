"""The speed-up from a local Dask cluster with one and two workers, and what one task costs.

Run on an idle machine: python benchmarks/cluster.py
"""

import argparse
import operator
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from distributed import LocalCluster

from mlcli.training.tasks import run_tasks, working_on

EMPTY_TASKS = 500
SHARED_MEGABYTES = 100


def write_table(path: Path, rows: int) -> None:
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, 20))
    y = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + np.abs(x[:, 3]) + random.normal(0, 0.5, rows)
    header = ",".join([*(f"x{j}" for j in range(20)), "y"])
    np.savetxt(path, np.column_stack([x, y]), "%.4f", ",", header=header, comments="")


def time_tune(table: Path, repeats: int, *options: str) -> float:
    """The median time of the whole process. A first, short run compiles kernels and has the workers import mlcli."""

    def run(trials: int) -> float:
        command = [sys.executable, "-m", "mlcli", "tune", table, "-t", "y", "-m", "boosting", "--trials", str(trials)]
        began = time.perf_counter()
        subprocess.run([*command, *options], check=True, capture_output=True)
        return time.perf_counter() - began

    run(2)
    return statistics.median(run(24) for _ in range(repeats))


def time_tasks(address: str, count: int, shared: object) -> float:
    with working_on(address):
        began = time.perf_counter()
        assert not any(outcome for _, outcome in run_tasks(operator.is_, range(count), shared, address))
        return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2_000)
    parser.add_argument("--repeats", type=int, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder) / "table.csv"
        write_table(table, arguments.rows)
        times = {f"--jobs {jobs}": time_tune(table, arguments.repeats, "--jobs", str(jobs)) for jobs in (1, 2)}
        for workers in (1, 2):
            local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
            with LocalCluster(n_workers=workers, **local) as cluster:
                address = cluster.scheduler_address
                times[f"{workers} worker(s)"] = time_tune(table, arguments.repeats, "--jobs", "1", "--cluster", address)
                task = time_tasks(address, EMPTY_TASKS, None) / EMPTY_TASKS
                sending = time_tasks(address, workers, np.random.default_rng(0).bytes(SHARED_MEGABYTES * 10**6))
            print(f"{workers} worker(s): {1000 * task:.1f} ms a task, {sending:.2f} s to share {SHARED_MEGABYTES} MB")
    print(f"\n| tune -m boosting --trials 24, {arguments.rows:,} rows | Seconds | Speed-up |\n|---|---|---|")
    for name, seconds in times.items():
        print(f"| {name} | {seconds:.1f} | {times['--jobs 1'] / seconds:.2f} |")


if __name__ == "__main__":
    main()
