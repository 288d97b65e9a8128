"""Time, peak memory and loss on large tables of the ordinary shape, which has 28 features.

python benchmarks/large.py commands|peers|cluster [--rows N] [--folder DIR]

`commands` runs each command on a CSV file. `peers` sets train beside XGBoost's external memory, on a Parquet folder,
and LightGBM's two-round loading, on a CSV file. `cluster` sets it beside xgboost.dask on local workers. The
documented figures are for 10, 30 and 4 million rows. Tables stay in --folder for the next run.
"""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
from large_peers import LEVELS
from large_tables import parts, write, write_csv
from measure import MLCLI, measure, script
from pyarrow import compute

TEST_ROWS, TEST_SEED = 200_000, 1
TRAIN = (*MLCLI, "train", "-t", "y", "-o", "model.joblib")


def show(name: str, command: Sequence[str], folder: Path, test: Path | None = None) -> None:
    """With `test`, the loss of the saved model. A peer prints its own."""
    seconds, megabytes = measure(command, folder, output="printed.txt")
    loss = (folder / "printed.txt").read_text().split()[-1][:6] if "large_peers" in command[1] else ""
    if test is not None:
        done = subprocess.run([*MLCLI, "evaluate", "model.joblib", test, "--json"], cwd=folder, capture_output=True)
        loss = f"{json.loads(done.stdout)['metrics']['log_loss']['value']:.4f}"
    print(f"{name:34}{seconds:8.1f} s{megabytes:8.0f} MB  {loss and 'log-loss'} {loss}", flush=True)


def commands(rows: int, folder: Path) -> None:
    data = str(write("ordinary", rows, folder / f"ordinary-{rows}.csv"))
    show("train", [*TRAIN, data], folder, write("ordinary", TEST_ROWS, folder / "test", TEST_SEED))
    show("evaluate", [*MLCLI, "evaluate", "model.joblib", data], folder)
    show("eda", [*MLCLI, "eda", data, "-t", "y"], folder)
    with tempfile.TemporaryDirectory(dir=folder) as name:
        show("split", [*MLCLI, "split", data, "-t", "y", "--train", f"{name}/a.csv", "--test", f"{name}/b.csv"], folder)
        show(
            "preprocess", [*MLCLI, "preprocess", data, "-t", "y", "--scale", "zscore", "-o", f"{name}/out.csv"], folder
        )


def coded(rows: int, path: Path, seed: int = 0) -> Path:
    def as_codes(table: pa.Table) -> pa.Table:
        codes = {name: compute.utf8_slice_codeunits(table[name], 1) for name in LEVELS}
        codes["y"] = compute.equal(table["y"], "yes").cast(pa.int8())
        return pa.table({name: codes.get(name, table[name]) for name in table.column_names})

    return path if path.exists() else write_csv(map(as_codes, parts("ordinary", rows, seed)), path)


def peers(rows: int, folder: Path) -> None:
    data, test = (
        write("ordinary", rows, folder / f"ordinary-{rows}"),
        write("ordinary", TEST_ROWS, folder / "test", TEST_SEED),
    )
    show("mlcli, Parquet folder", [*TRAIN, str(data)], folder, test)
    show("XGBoost, external memory", script("large_peers.py", "xgboost", str(data), str(test)), folder)
    data, test = coded(rows, folder / f"coded-{rows}.csv"), coded(TEST_ROWS, folder / "coded-test.csv", TEST_SEED)
    show("mlcli, CSV file", [*TRAIN, str(data), *(f"--type={name}=category" for name in LEVELS)], folder, test)
    show("LightGBM, two rounds", script("large_peers.py", "lightgbm", str(data), str(test)), folder)


def peak_megabytes() -> float:
    """Of this process, on Linux. The figure of getrusage would include its parent's."""
    status = Path("/proc/self/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 2**10


def cluster(rows: int, folder: Path) -> None:
    from distributed import Client, LocalCluster

    data, test = (
        write("ordinary", rows, folder / f"ordinary-{rows}"),
        write("ordinary", TEST_ROWS, folder / "test", TEST_SEED),
    )
    show("mlcli, no cluster", [*TRAIN, str(data)], folder, test)
    loopback: dict[str, Any] = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    for name, workers in (("mlcli", 1), ("mlcli", 2), ("xgboost.dask", 2)):
        with LocalCluster(n_workers=workers, threads_per_worker=1, **loopback) as own, Client(own) as client:
            address, idle = own.scheduler_address, max(client.run(peak_megabytes).values())
            if name == "mlcli":
                show(f"mlcli, {workers} of 1 thread", [*TRAIN, str(data), "--cluster", address], folder, test)
            else:
                show(
                    f"{name}, 2 of 1 thread",
                    script("large_peers.py", "xgboost-dask", str(data), str(test), address),
                    folder,
                )
            print(f"  a worker's peak {max(client.run(peak_megabytes).values()):.0f} MB, {idle:.0f} MB when idle")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("case", choices=["commands", "peers", "cluster"])
    parser.add_argument("--rows", type=int, default=4_000_000)
    parser.add_argument("--folder", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        place = (arguments.folder or Path(scratch)).resolve()
        place.mkdir(exist_ok=True)
        {"commands": commands, "peers": peers, "cluster": cluster}[arguments.case](arguments.rows, place)
