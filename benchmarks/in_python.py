"""mlcli through its Python interface.

python in_python.py call FUNCTION KEYWORDS_AS_JSON     one call, with the table as a DataFrame
python in_python.py one-row PEER|mlcli MODEL           prints the seconds that one row of test.csv takes
"""

import json
import sys
import timeit
from functools import partial
from statistics import median
from typing import Any

import pandas as pd


def call(function: str, keywords: str) -> None:
    import mlcli

    options = json.loads(keywords)
    result = getattr(mlcli, function)(**options | {"data": pd.read_csv(options["data"])})
    print(result)


def one_row(contestant: str, path: str) -> None:
    predict: Any
    if contestant == "mlcli":
        import mlcli

        predict = partial(mlcli.load(path).predict, pd.read_csv("test.csv", nrows=1).drop(columns="y"))
    else:
        from peers import loaded

        model, x, _, _ = loaded("test.csv", path)
        predict = partial(model.predict_proba, x[:1])
    print(median(timeit.repeat(predict, number=1, repeat=200)))


if __name__ == "__main__":
    {"call": call, "one-row": one_row}[sys.argv[1]](*sys.argv[2:])
