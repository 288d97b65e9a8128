"""Time the features whose peers are in other scripts through each interface, on a small and a large table.

python benchmarks/interfaces.py [--only TEXT]

A DataFrame's time includes importing pandas and reading the file with it.
"""

import argparse
import tempfile
from functools import cache, partial
from pathlib import Path

from cases import TRAIN
from commands import INTERFACES, Command, mlcli
from run import Bench

ROWS = 2000, 200_000
QUANTILES = mlcli("train", **TRAIN, quantiles="0.1,0.9", output="quantiles.joblib")
ANOMALIES = mlcli("train", data="train.csv", model="isolation-forest", output="anomalies.joblib")


def using(job: str, trained: Command, **settings: object) -> Command:
    return mlcli(job, trained, model=trained.writes, data="test.csv", **settings)


CASES = {
    "train --quantiles": ("skewed", QUANTILES),
    "train --monotone": ("skewed", mlcli("train", **TRAIN, monotone="x4=up", output="monotone.joblib")),
    "train in time order": ("sales", mlcli("train", **TRAIN, time="day", output="dated.joblib")),
    "train isolation-forest": ("blobs", ANOMALIES),
    "predict isolation-forest": ("blobs", using("predict", ANOMALIES, output="out.csv")),
    "predict quantiles --interval": ("skewed", using("predict", QUANTILES, interval=0.9, output="out.csv")),
    "monitor": ("skewed", using("monitor", QUANTILES)),
    "forecast": ("sales", mlcli("forecast", **TRAIN, time="day", series="store", horizon=14, output="out.csv")),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", default="", help="the cases whose names start with this")
    only = parser.parse_args().only
    print(f"| Seconds | Rows | {' | '.join(INTERFACES)} |\n|---|{'--:|' * (len(INTERFACES) + 1)}")
    with tempfile.TemporaryDirectory() as scratch:
        bench_for = cache(partial(Bench, Path(scratch), repeats=1, timeout=600))
        for name, (shape, command) in CASES.items():
            for rows in ROWS if name.startswith(only) else ():
                bench = bench_for(shape, rows)
                seconds = [bench.run(command._replace(interface=interface)).seconds for interface in INTERFACES]
                print(f"| {name} | {rows:,} | {' | '.join(f'{own:.2f}' for own in seconds)} |", flush=True)


if __name__ == "__main__":
    main()
