"""One number, as people and spreadsheets spell it."""

import math
import re
import unicodedata
from typing import NamedTuple

from mlcli.tables.names import PADDING

POINT, COMMA = ".", ","
TARGET_GAPS = frozenset({"na", "n/a", "?", "nan", "null", "#n/a", "<na>", "\\n"})
NUMBER_GAPS = TARGET_GAPS | {"none", "nat", "n.a.", "nil", "missing", ".", "..", "...", "--", "-nan"}

_CURRENCY = (
    r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺₪฿₫₴₦₱¢元円원]|USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|CAD|AUD|SEK|NOK|DKK|PLN|BRL|RUB"
    r"|kr\.?|zł|Kč|Rs\.?|руб\.?)"
)
_NUMBER = (
    rf"(?P<before>[-+(]? ?(?:{_CURRENCY} *)?[-+(]?) *(?P<digits>[0-9.,](?:[0-9.,' ]*[0-9.])?)"
    rf"(?:[eE](?P<exponent>[-+]?[0-9]{{1,3}})| ?(?P<suffix>[kKMB]|bn))?(?P<after>\)? ?(?:%|{_CURRENCY})?[-)]?)"
)
_SPACED = r"[1-9]\d{0,2}(?:[ ']\d{3})+"
_DIGITS = {
    POINT: rf"(?:\d+|[1-9]\d{{0,2}}(?:,\d{{3}})+|[1-9]\d?(?:,\d\d)+,\d{{3}}|{_SPACED})(?:\.\d*)?|\.\d+",
    COMMA: rf"(?:\d+|[1-9]\d{{0,2}}(?:\.\d{{3}})+|{_SPACED})(?:,\d+)?|,\d+",
}
_EXPONENTS = {None: 0, "k": 3, "K": 3, "M": 6, "B": 9, "bn": 9}
_PLAIN_SIGNS = str.maketrans("−–—’", "---'")
_CLOCK = r"([0-9]{1,2}):([0-5][0-9])(?::([0-5][0-9](?:\.[0-9]+)?))? ?([ap]m)?"


class Number(NamedTuple):
    """A cell's value under each decimal mark: NaN under one that cannot spell it."""

    point: float
    comma: float
    accounting: bool = False  # it has a currency sign or brackets, so a dash in its column is a zero

    @property
    def value(self) -> float:
        return self.comma if math.isnan(self.point) else self.point


def read_number(cell: str) -> Number | None:
    if len(cell) > 400:
        return None
    if cell.isascii() and cell.isdigit():
        return Number(float(cell), float(cell))
    text = plain(cell)
    parts = re.fullmatch(_NUMBER, text)
    if parts is None:
        return _other_number(text)
    signs = parts["before"] + parts["after"]
    if signs.count("(") != signs.count(")") or signs.count("-") + signs.count("(") + signs.count("+") > 1:
        return None
    sign, exponent = "-" if "-" in signs or "(" in signs else "", parts["exponent"] or _EXPONENTS[parts["suffix"]]
    point, comma = (
        float(f"{sign}{digits}e{exponent}") if digits else math.nan for digits in _readings(parts["digits"])
    )
    return None if math.isnan(point) and math.isnan(comma) else Number(point, comma, bool(signs.strip("+-% ")))


def plain(cell: str) -> str:
    """Without padding, and with ordinary digits, spaces and minus signs."""
    return (cell if cell.isascii() else unicodedata.normalize("NFKC", cell).translate(_PLAIN_SIGNS)).strip(PADDING)


def _readings(digits: str) -> tuple[str, str]:
    bare = digits.replace(" ", "").replace("'", "")
    return (
        bare.replace(",", "") if re.fullmatch(_DIGITS[POINT], digits) else "",
        bare.replace(".", "").replace(",", ".") if re.fullmatch(_DIGITS[COMMA], digits) else "",
    )


def _other_number(text: str) -> Number | None:
    """An accountant's zero, or a time of day in hours."""
    if "-" in text and re.fullmatch(rf"{_CURRENCY} *-|- *{_CURRENCY}", text):
        return Number(0.0, 0.0, True)
    if ":" in text and (clock := re.fullmatch(_CLOCK, text.lower())):
        hours = int(clock[1]) % 12 + 12 * (clock[4] == "pm") if clock[4] else int(clock[1])
        value = hours + int(clock[2]) / 60 + float(clock[3] or 0) / 3600
        return Number(value, value)
    return None
