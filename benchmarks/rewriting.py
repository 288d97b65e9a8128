"""split and preprocess against Polars and DuckDB, whole process against whole process.

python benchmarks/rewriting.py [--full] [--only TEXT]

--full adds 10,000,000 rows, which take 10 GB of disk.
"""

import argparse
import shlex
from collections import defaultdict
from pathlib import Path
from statistics import geometric_mean
from tempfile import TemporaryDirectory

import shapes
from measure import MLCLI, measure, script
from pyarrow import csv, parquet

OPTIONS = {
    "zscore": "--scale zscore --encode label",
    "median": "--impute median --encode label",
    "onehot": "--encode onehot:all",
}
CASES = [
    ("split", "ordinary", 10_000, "csv"),
    ("split", "ordinary", 1_000_000, "csv"),
    ("split", "ordinary", 1_000_000, "parquet"),
    ("split", "text", 200_000, "csv"),
    ("zscore", "ordinary", 10_000, "csv"),
    ("zscore", "ordinary", 1_000_000, "csv"),
    ("median", "incomplete", 1_000_000, "csv"),
    ("onehot", "ordinary", 300_000, "csv"),
]
LARGE_CASES = [("split", "ordinary", 10_000_000, "csv"), ("zscore", "ordinary", 10_000_000, "csv")]


def table(shape: str, rows: int, kind: str, folder: Path) -> str:
    path = folder / f"{shape}-{rows}.csv"
    if not path.exists():
        shapes.write(shape, rows, path)
    if kind == "parquet":
        parquet.write_table(csv.read_csv(path), path.with_suffix(".parquet"))
    return f"{path.stem}.{kind}"


def ours(job: str, data: str, kind: str) -> list[str]:
    if job == "split":
        return [*MLCLI, "split", data, "-t", "y", "--train", f"part-1.{kind}", "--test", f"part-2.{kind}"]
    return [*MLCLI, "preprocess", data, "-t", "y", *shlex.split(OPTIONS[job]), "-o", "prepared.csv"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--full", action="store_true")
    parser.add_argument("--only", default="", help="the cases whose line starts with this")
    options, ratios = parser.parse_args(), defaultdict(list)
    print("| case | mlcli | Polars | DuckDB | ratio to the faster |\n|---|---|---|---|---|")
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for job, shape, rows, kind in CASES + LARGE_CASES * options.full:
            if not (name := f"{job} {shape} {rows:,} {kind}").startswith(options.only):
                continue
            data, runs = table(shape, rows, kind, folder), []
            peers = [script("peer_rewriting.py", peer, job, data) for peer in ("polars", "duckdb")]
            for command in (ours(job, data, kind), *peers):
                runs.append(min(measure(command, folder) for _ in range(1 if rows > 1e6 else 2)))
            ratio = runs[0].seconds / min(run.seconds for run in runs[1:])
            ratios["split" if job == "split" else "preprocess"].append(ratio)
            cells = " | ".join(f"{run.seconds:.2f} s, {run.megabytes:,.0f} MB" for run in runs)
            print(f"| {name} | {cells} | {ratio:.2f} |", flush=True)
    for command, found in ratios.items():
        print(f"\n{command}: geometric mean {geometric_mean(found):.2f}, worst {max(found):.2f}")


if __name__ == "__main__":
    main()
