"""Model files of every format still load, and predict what they did when they were written."""

from pathlib import Path

import pandas as pd
import pytest

import mlcli
from mlcli.model.file import FORMAT

GOLDEN = Path(__file__).parent / "golden"


@pytest.mark.parametrize("format_", range(1, FORMAT + 1))
def test_kept_models_predict_as_before(format_):
    paths = sorted((GOLDEN / f"format-{format_}").glob("*.joblib"))
    assert paths, "write them with: python tests/model/make_golden.py"
    for path in paths:
        found = mlcli.predict(path, path.with_suffix(".input.csv"))
        expected = pd.read_csv(path.with_suffix(".expected.csv"))
        pd.testing.assert_frame_equal(found, expected, check_dtype=False, rtol=1e-6, obj=path.name)
