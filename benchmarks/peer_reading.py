"""One side of benchmarks/reading.py: reading a table into typed columns, or the usual figures of a first look at it.

python peer_reading.py polars|duckdb read|eda DATA
python peer_reading.py mlcli read DATA
"""

import sys
from itertools import combinations


def with_mlcli(job: str, data: str) -> None:
    from mlcli.__main__ import set_up_process

    set_up_process()
    from mlcli.settings.groups.reading import FileOptions
    from mlcli.tables.reading import read_table

    print(len(read_table(data, FileOptions())))


def with_polars(job: str, data: str) -> None:
    import numpy as np
    import polars as pl

    table = pl.read_parquet(data) if data.endswith(".parquet") else pl.read_csv(data, try_parse_dates=True)
    if job == "read":
        print(len(table))
        return
    numbers = table.select(pl.selectors.numeric())
    print(table.describe(), table.select(pl.all().n_unique()), len(table) - table.n_unique())
    if numbers.width:
        print(numbers.select(pl.all().skew()), numbers.select(pl.all().kurtosis()))
        print(np.corrcoef(numbers.fill_null(strategy="mean").to_numpy().T))


def with_duckdb(job: str, data: str) -> None:
    import duckdb

    duckdb.sql(f"CREATE TABLE t AS FROM '{data}'")
    if job == "read":
        print(duckdb.sql("SELECT count(*) FROM t").fetchall())
        return
    described = duckdb.sql("SUMMARIZE t").fetchall()
    numbers = [name for name, kind, *_ in described if kind in ("DOUBLE", "BIGINT")]
    figures = [f"{figure}({name})" for name in numbers for figure in ("skewness", "kurtosis")]
    figures += [f"corr({first}, {second})" for first, second in combinations(numbers[:30], 2)]
    print(described, duckdb.sql(f"SELECT {', '.join(['count(*)', *figures])} FROM t").fetchall())
    print(duckdb.sql("SELECT count(*) FROM (SELECT DISTINCT * FROM t)").fetchall())


if __name__ == "__main__":
    {"mlcli": with_mlcli, "polars": with_polars, "duckdb": with_duckdb}[sys.argv[1]](*sys.argv[2:])
