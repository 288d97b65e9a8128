"""Time reading and `eda` beside Polars and DuckDB, whole process against whole process.

    python benchmarks/reading.py                about two minutes on two cores
    python benchmarks/reading.py --large        also 3,000,000 and 10,000,000 rows
    python benchmarks/reading.py --only dated   the tables whose names match

The peers' `eda` gives the summary, distinct values, duplicate rows, moments and correlations, which is less than ours
does. DuckDB correlates only the first 30 columns. The ratio is to the faster peer.
"""

import argparse
import re
import tempfile
from pathlib import Path

import numpy as np
import shapes
from losses import geometric_mean
from measure import MLCLI, FailedError, Measurement, measure, script
from pyarrow import csv, parquet

TABLES = [
    *(("ordinary", rows, "csv") for rows in (1000, 100_000, 1_000_000)),
    ("ordinary", 1_000_000, "parquet"),
    *((shape, 300_000, "csv") for shape in ("incomplete", "levels", "dated", "precise")),
    ("text", 50_000, "csv"),
    ("wide", 1000, "csv"),
]
LARGE_TABLES = [("ordinary", rows, "csv") for rows in (3_000_000, 10_000_000)]
PEERS = ("polars", "duckdb")
ENOUGH_SECONDS = 1.0
PATIENCE = 4  # a peer is stopped after so many times our time, and counts as that


def fastest(command: tuple[str, ...], folder: Path, timeout: float) -> Measurement:
    runs: list[Measurement] = []
    try:
        while sum(run.seconds for run in runs) < ENOUGH_SECONDS and len(runs) < 3:
            runs.append(measure(command, folder, timeout=timeout))
    except FailedError:
        return Measurement(np.inf, np.nan)
    return min(runs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--large", action="store_true")
    parser.add_argument("--only", default="")
    options = parser.parse_args()
    ratios: dict[str, list[float]] = {"read": [], "eda": []}
    print("| Case | Time ratio | mlcli, s | Polars, s | DuckDB, s | mlcli, MB | Polars, MB | DuckDB, MB |")
    print("|---" * 8 + "|")
    for shape, rows, format in TABLES + LARGE_TABLES * options.large:
        if not re.search(options.only, name := f"{shape} {rows:,} {format}"):
            continue
        with tempfile.TemporaryDirectory() as scratch:
            folder, data = Path(scratch), f"table.{format}"
            shapes.write(shape, rows, folder / "table.csv")
            if format == "parquet":
                parquet.write_table(csv.read_csv(folder / "table.csv"), folder / data)
            for job, own in [
                ("read", script("peer_reading.py", "mlcli", "read", data)),
                ("eda", (*MLCLI, "eda", data)),
            ]:
                ours = fastest(own, folder, 600)
                patience = PATIENCE * ours.seconds
                polars, duckdb = (
                    fastest(script("peer_reading.py", peer, job, data), folder, patience) for peer in PEERS
                )
                sides = ours, polars, duckdb
                ratios[job].append(ours.seconds / min(polars.seconds, duckdb.seconds, patience))
                cells = [f"{job} {name}", f"{ratios[job][-1]:.2f}"]
                cells += [f"{side.seconds:.2f}".replace("inf", "stopped") for side in sides]
                cells += [f"{side.megabytes:,.0f}".replace("nan", "") for side in sides]
                print(f"| {' | '.join(cells)} |", flush=True)
    print("\nGeometric means:", ", ".join(f"{job} {geometric_mean(own):.2f}" for job, own in ratios.items()))


if __name__ == "__main__":
    main()
