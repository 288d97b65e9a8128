"""mlcli through its Python interface.

python in_python.py Python FUNCTION KEYWORDS_AS_JSON      one call, with the table as a path
python in_python.py DataFrame FUNCTION KEYWORDS_AS_JSON   the same after pandas has read the table
python in_python.py one-row PEER|mlcli MODEL              prints the seconds that one row of test.csv takes
"""

import json
import sys
import timeit
from functools import partial
from statistics import median
from typing import Any


def call(function: str, keywords: str, **data: Any) -> None:
    import mlcli

    print(getattr(mlcli, function)(**json.loads(keywords) | data))


def framed(function: str, keywords: str) -> None:
    import pandas as pd

    call(function, keywords, data=pd.read_csv(json.loads(keywords)["data"]))


def one_row(contestant: str, path: str) -> None:
    predict: Any
    if contestant == "mlcli":
        import pandas as pd

        import mlcli

        predict = partial(mlcli.load(path).predict, pd.read_csv("test.csv", nrows=1).drop(columns="y"))
    else:
        from peers import loaded

        model, x, _, _ = loaded("test.csv", path)
        predict = partial(model.predict_proba, x[:1])
    print(median(timeit.repeat(predict, number=1, repeat=200)))


if __name__ == "__main__":
    {"Python": call, "DataFrame": framed, "one-row": one_row}[sys.argv[1]](*sys.argv[2:])
