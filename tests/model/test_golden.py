"""Model files of every format still load, and predict what they did when they were written."""

import inspect
import json
import pkgutil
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


def test_every_stored_class_still_takes_the_fields_that_files_hold():
    listed = json.loads((GOLDEN / f"format-{FORMAT}" / "fields.json").read_text())
    assert "mlcli.model.model:Model" in listed
    for name, fields in listed.items():
        inspect.signature(pkgutil.resolve_name(name)).bind(**dict.fromkeys(fields.split()))
