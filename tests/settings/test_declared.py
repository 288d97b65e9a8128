import pickle
from typing import Annotated, ClassVar, Literal

import numpy as np
import pytest

from mlcli.settings.declared import Declared, Field, Unsuitable


class Base(Declared):
    shared: ClassVar[int] = 1
    depth: int | None = Field(None, ge=1, le=9)
    amount: Annotated[int, Field(ge=1)] | Annotated[float, Field(gt=0, le=1)] | Literal["auto"] = 1
    rate: Annotated[float, "a mark"] = Field(0.5, gt=0)
    flag: bool = False
    label: str = ""
    kinds: dict[str, Literal["a", "b"]] = Field({})


class Deep(Base):
    depth: int = 20


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("depth", "3.0", 3),
        ("depth", np.int64(9), 9),
        ("depth", None, None),
        ("amount", "1", 1),
        ("amount", "1.0", 1.0),
        ("amount", 1.0, 1.0),
        ("amount", "1e3", 1000),
        ("amount", "auto", "auto"),
        ("rate", 2, 2.0),
        ("rate", "5e-2", 0.05),
        ("flag", "No", False),
        ("flag", np.True_, True),
        ("label", np.int64(7), "7"),
        ("kinds", {0: "a"}, {"0": "a"}),
    ],
)
def test_values_are_converted(name, given, expected):
    found = getattr(Base(**{name: given}), name)
    assert (found, type(found)) == (expected, type(expected))


@pytest.mark.parametrize(
    ("name", "given", "accepts"),
    [
        *[("depth", value, ["a whole number >= 1 and <= 9", "none"]) for value in (0, "10", 2.5, True, "x", [1])],
        *[("rate", value, ["a number > 0"]) for value in ("nan", "inf", 0, None)],
        ("amount", "1.5", ["a whole number >= 1", "a number > 0 and <= 1", "auto"]),
        ("flag", "maybe", ["true or false"]),
        ("kinds", {"x": "c"}, ["a, b"]),
    ],
)
def test_an_unsuitable_value_is_told_what_would_do(name, given, accepts):
    with pytest.raises(Unsuitable) as caught:
        Base(**{name: given})
    assert (caught.value.name, caught.value.accepts) == (name, accepts)


def test_fields_are_inherited_and_values_are_frozen():
    assert list(Deep.model_fields) == ["depth", "amount", "rate", "flag", "label", "kinds"]
    assert (Base().depth, Deep().depth, Deep.model_fields["rate"].metadata) == (None, 20, ("a mark",))
    assert pickle.loads(pickle.dumps(Deep(depth=30))) == Deep().model_copy(update={"depth": 30}) != Deep()
    with pytest.raises(AttributeError):
        Deep().depth = 3
