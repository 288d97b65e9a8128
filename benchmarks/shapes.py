"""Seeded tables of several shapes. The target is `y`.

python benchmarks/shapes.py SHAPE ROWS OUT.csv [SEED]
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.random import Generator
from numpy.typing import NDArray
from pyarrow import csv

Array = NDArray[Any]
Columns = dict[str, Any]
# `world` draws what the training and the test table share, such as each level's effect; `random` draws the rows.
Shape = Callable[[int, Generator, Generator], Columns]


def _named(numbers: Array) -> Columns:
    return {f"x{j}": column for j, column in enumerate(numbers)}


def _levels(codes: Array, prefix: str = "v") -> Any:
    return pa.array([f"{prefix}{code}" for code in range(codes.max() + 1)]).take(codes)


def _yes_or_no(score: Array, random: Generator) -> Any:
    return pa.array(["no", "yes"]).take((score + 0.7 * random.logistic(size=len(score)) > 0).astype(np.int8))


def _mixed(rows: int, world: Generator, random: Generator) -> tuple[Columns, Array]:
    """24 numbers and four categories, and a score with curves and interactions."""
    x = random.normal(size=(24, rows)).round(4)
    columns = _named(x)
    score = x[0] * x[1] + np.sin(2 * x[2]) + np.abs(x[3]) - 0.8 + 0.5 * x[4:12].sum(axis=0) * (x[12] > 0)
    for j, count in enumerate([3, 8, 40, 200]):
        codes = random.integers(count, size=rows)
        score += 0.5 * world.normal(size=count)[codes]
        columns[f"c{j}"] = _levels(codes)
    return columns, score


def ordinary(rows: int, world: Generator, random: Generator) -> Columns:
    columns, score = _mixed(rows, world, random)
    return columns | {"y": _yes_or_no(score, random)}


def skewed(rows: int, world: Generator, random: Generator) -> Columns:
    """The ordinary columns with a positive number as the target."""
    columns, score = _mixed(rows, world, random)
    return columns | {"y": np.exp(3 + 0.2 * score + 0.15 * random.normal(size=rows)).round(3)}


def blobs(rows: int, world: Generator, random: Generator) -> Columns:
    """Eight overlapping clusters, without a target."""
    centres = world.normal(size=(24, 8))
    return _named((centres[:, random.integers(8, size=rows)] + random.normal(size=(24, rows))).round(4))


def incomplete(rows: int, world: Generator, random: Generator) -> Columns:
    """Skewed numbers and whole-number counts, up to half of them blank, and a category with a long tail."""
    hidden = random.normal(size=(20, rows))
    codes = np.minimum(random.zipf(1.4, rows), 2000) - 1
    score = world.normal(size=20) @ hidden / 3 + (hidden[0] > 1) * hidden[10] + 0.5 * world.normal(size=2000)[codes]
    numbers = np.vstack([np.exp(3 + 1.5 * hidden[:10]).round(2), np.floor(np.exp(hidden[10:]))])
    blank = random.random(numbers.shape) < world.uniform(0, 0.5, (20, 1))
    columns = {name: pa.array(values, mask=mask) for (name, values), mask in zip(_named(numbers).items(), blank)}
    return columns | {"c0": _levels(codes), "y": _yes_or_no(score - 1, random)}


def wide(rows: int, world: Generator, random: Generator) -> Columns:
    x = random.normal(size=(5000, rows)).round(3)
    return _named(x) | {"y": _yes_or_no(world.normal(size=10) @ x[::500], random)}


def text(rows: int, world: Generator, random: Generator) -> Columns:
    """About 40 words a row, from a vocabulary of 30,000."""
    letters = np.array(list("abcdefghijklmnopqrstuvwxyz"))
    vocabulary = pa.array(["".join(world.choice(letters, size)) for size in world.integers(3, 10, 30_000)])
    frequency = 1 / (np.arange(30_000) + 5)
    starts = np.append(0, np.cumsum(random.integers(10, 70, rows)))
    words = random.choice(30_000, starts[-1], p=frequency / frequency.sum())
    score = np.add.reduceat(world.normal(size=30_000)[words], starts[:-1]) / 3
    sentences = [" ".join(row) for row in pa.ListArray.from_arrays(starts, vocabulary.take(words)).to_pylist()]
    return {"text": sentences, "y": _yes_or_no(score, random)}


def classes(rows: int, world: Generator, random: Generator) -> Columns:
    """100 classes."""
    codes = random.integers(100, size=rows)
    x = world.normal(size=(20, 100))[:, codes] + 1.2 * random.normal(size=(20, rows))
    return _named(x.round(3)) | {"y": _levels(codes, "class ")}


def levels(rows: int, world: Generator, random: Generator) -> Columns:
    """A category with 100,000 levels, and one with 1,000."""
    x = random.normal(size=(6, rows)).round(3)
    shops, towns = random.integers(100_000, size=rows), random.integers(1000, size=rows)
    score = x[0] + x[1] * x[2] + world.normal(size=100_000)[shops] + world.normal(size=1000)[towns]
    return _named(x) | {"shop": _levels(shops), "town": _levels(towns), "y": _yes_or_no(score, random)}


def dated(rows: int, world: Generator, random: Generator) -> Columns:
    """A log of orders: a key, a day, a timestamp, and the columns of `levels`."""
    seconds = (1.6e9 + random.integers(10**8, size=rows)).astype("datetime64[s]")
    keys = pa.array([f"A-{number:07}" for number in random.permutation(rows)])
    return {"order_id": keys, "day": seconds.astype("datetime64[D]"), "at": seconds} | levels(rows, world, random)


def precise(rows: int, world: Generator, random: Generator) -> Columns:
    """Computed numbers, with all 17 digits and a few exponents."""
    x = random.normal(size=(12, rows)) * 10.0 ** world.integers(-2, 4, (12, 1))
    return _named(x) | {"y": _yes_or_no(np.sign(x[0]), random)}


def sales(rows: int, world: Generator, random: Generator) -> Columns:
    """500 days of each of several stores, with a weekly cycle and a trend."""
    store, day = np.divmod(np.arange(rows), 500)
    level = np.exp(world.normal(4, 1, store.max() + 1))[store] * (1 + day / 2000) * world.uniform(0.7, 1.3, 7)[day % 7]
    return {"day": np.datetime64("2024-01-01") + day, "store": _levels(store), "y": random.poisson(level)}


SHAPES: dict[str, Shape] = {
    s.__name__: s for s in (ordinary, skewed, blobs, incomplete, wide, text, classes, levels, dated, precise, sales)
}


def write(shape: str, rows: int, path: Path, seed: int = 0) -> None:
    """Tables of one shape and different seeds are samples of one population."""
    columns = SHAPES[shape](rows, np.random.default_rng(0), np.random.default_rng([1, seed]))
    unfinished = path.with_suffix(".part")
    csv.write_csv(pa.table(columns), unfinished, csv.WriteOptions(quoting_style="none", quoting_header="none"))
    unfinished.replace(path)


if __name__ == "__main__":
    write(sys.argv[1], int(sys.argv[2]), Path(sys.argv[3]), *map(int, sys.argv[4:]))
