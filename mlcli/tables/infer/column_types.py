"""The rules that tell numbers, dates, identifiers, free text and categories apart."""

import math
import re
from collections.abc import Callable

import numpy as np

from mlcli.settings.groups.reading import ColumnType
from mlcli.tables import arrow
from mlcli.tables.arrow import Cells
from mlcli.tables.infer.gathering import NumericCells, RawCells
from mlcli.tables.names import PADDING, level_key
from mlcli.tables.parse.date_formats import is_date, read_formatted
from mlcli.tables.parse.dates import is_missing_date
from mlcli.tables.parse.notation import Notation
from mlcli.tables.parse.number_formats import PERCENT, read_number
from mlcli.tables.parse.numbers import CODE
from mlcli.tables.parse.values import MissingTokens

MOST_WHOLE_CLASSES = 10
_NEARLY_ALL = 0.95
_ENOUGH_ROWS = 20  # below this, distinct cells say little
_KEY_WORDS = frozenset({"id", "identifier", "uuid", "guid", "idx"})
_LOOSE_KEY_WORDS = frozenset({"key", "no", "nr", "number", "code", "ref"})  # also in Mach number and lines of code
_KEYED_THINGS = (
    "account|case|client|cust(omer)?|employee|item|member|object|order|passenger|pat(ient)?|person|product|record|row"
    "|subj(ect)?|user"
)
_NUMBERED_THINGS = (
    f"{_KEYED_THINGS}|application|bar|batch|booking|card|claim|contract|id|invoice|licen[cs]e|loan|part|phone|policy"
    "|post(al)?|receipt|reference|registration|roll|sample|serial|student|ticket|tracking|transaction|zip"
)
_KEY_NAME = (
    r"unnamed: ?\d+(\.\d+)?|.*[#№]|[cfopsu]id|num|(row[ _]?)?index|row( ?names?|[ _]?num)?"
    rf"|.*(编号|序号|番号|번호)|номер|id([ _].*|no|num)|({_KEYED_THINGS})(id|no)"
)
_EVENT_NAME = (  # alone, since "tickets closed" is a count
    r"(first|last) (seen|login|logon|visit|active|contact|used)|.* (since|until|expiry|deadline)|expiry|deadline"
    r"|expires|(last )?(created|updated|modified)|joined|hired|registered|sign ?up|opened|closed"
)
_RECENT_SERIAL = 32_874  # the first day of 1990
_PLAIN_AMOUNT = re.compile(r"-?(?:0|[1-9][0-9]{0,14})(?:\.[0-9]+)?")
_UNSPACED_LETTER = "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]"


def name_words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def named_like_key(name: str) -> bool:
    return bool(
        (_KEY_WORDS | _LOOSE_KEY_WORDS).intersection(name_words(name)[-1:]) or re.fullmatch(_KEY_NAME, name.lower())
    )


def may_be_measurement(name: str, numbers: NumericCells) -> bool:
    """Whether distinct whole numbers named like a key, as `Reynolds number` is, are not like one otherwise."""
    *_, before, last = ["", "", *name_words(name)]
    if last not in _LOOSE_KEY_WORDS or re.fullmatch(_NUMBERED_THINGS, before) or re.fullmatch(_KEY_NAME, name.lower()):
        return False
    low, high = float(np.nanmin(numbers.values)), float(np.nanmax(numbers.values))
    are_counted = high - low < 3 * numbers.known
    have_one_length = low >= 1e5 and len(str(int(low))) == len(str(int(high)))
    return before == "of" or not (are_counted or (have_one_length and (low >= 1e7 or not before)))


def named_like_date(name: str) -> bool:
    """Such as `OrderDate`, `sold_on` or `created_at`."""
    return bool(
        re.search(
            r"\b(date|datetime|timestamp|datum|fecha|дата|dob)\b|日期|ed (on|at)$|(sold|paid|born) on$",
            " ".join(name_words(name)),
        )
    )


def starts_as_numbers(cells: Cells, missing: MissingTokens) -> bool:
    """A guess from the first cells, which saves keeping the text of most number columns. A wrong one costs time."""
    if not arrow.is_text(cells):
        return not arrow.is_timestamp(cells)
    first = cells.slice(0, 5) if cells.null_count == 0 else arrow.call("drop_null", cells).slice(0, 5)
    texts = [text.strip(PADDING) for text in first.to_pylist()]
    if texts and all(map(_PLAIN_AMOUNT.fullmatch, texts)):
        return True
    if any(
        re.match(CODE, text) or ((number := read_number(text)) and number.form not in ("", PERCENT)) for text in texts
    ):
        return False
    return any(map(read_number, texts[:1])) or _share(texts, missing, read_number) > 0.5


def may_be_numbers(words: RawCells, missing: MissingTokens) -> bool:
    return _share(words.sample(24), missing, read_number) > 0.25


def may_be_dates(words: RawCells, missing: MissingTokens, date_format: str, notation: Notation) -> bool:
    def reads(text: str) -> bool:
        return is_date(text, notation) or bool(date_format and not math.isnan(read_formatted(text, date_format)))

    return _share([text for text in words.sample(12) if not is_missing_date(text, missing)], missing, reads) > 0.5


def _share(texts: list[str], missing: MissingTokens, reads: Callable[[str], object]) -> float:
    """Of the texts that are not missing values, the share that `reads` accepts."""
    verdicts = {text: bool(reads(text)) for text in set(texts)}
    telling = [verdicts[text] for text in texts if verdicts[text] or level_key(text) not in missing.keys]
    return sum(telling) / len(telling) if telling else 1.0


def are_readable(numeric: NumericCells, odd_words: float = math.inf) -> bool:
    """Whether the unreadable cells, of which `odd_words` are distinct, are slips and not levels such as `3+`."""
    good, bad = numeric.known + sum(map(len, numeric.dashes)), numeric.evidence.unreadable
    if bad <= max(2, good / 50):
        return 2 * bad <= good
    varied = len(numeric.distinct(MOST_WHOLE_CLASSES)) > MOST_WHOLE_CLASSES
    return varied and (9 * bad <= good or (odd_words <= 3 and bad < good))


def may_be_date_numbers(name: str, numbers: NumericCells) -> bool:
    """20240131, the month 202401, or a spreadsheet's serial numbers under a name that says date."""
    if not numbers.known:
        return False
    low, high = np.fmin.reduce(numbers.values), np.fmax.reduce(numbers.values)
    if high == 99991231:  # a sentinel
        high = numbers.values.max(where=numbers.values < high, initial=low)
    for year in (10**2, 10**4, 10**8, 10**10):  # with the month, the day, minutes, and seconds
        if low > 1800 * year and high < 2100 * year and numbers.whole:
            is_named = named_like_date(name) or re.search("month|period|yyyymm", name.lower())
            return bool(is_named or len(numbers.distinct(_ENOUGH_ROWS)) >= _ENOUGH_ROWS)
    is_event = low >= _RECENT_SERIAL and re.fullmatch(_EVENT_NAME, " ".join(name_words(name)))
    return bool(low >= 10_000 and high < 60_000 and (is_event or named_like_date(name)))


def are_codes(numbers: NumericCells, words: RawCells) -> bool:
    """Whole numbers that are zero-padded or very long are labels, not amounts."""
    if not numbers.coded or not numbers.whole:
        return False
    lengths = np.diff(arrow.text_bytes(words.encoded[1])[1])
    return bool(20 * numbers.coded >= numbers.known and (numbers.coded > 1 or numbers.known < 4)) or (
        lengths.min() == lengths.max()
    )


def nearly_distinct(words: RawCells) -> bool:
    return words.filled > 1 and len(words.encoded[1]) >= _NEARLY_ALL * words.filled


def type_of_words(words: RawCells, keyed: bool) -> ColumnType:
    """`keyed` tells that the column is named like a key, or holds codes made of digits."""
    codes, texts = words.encoded
    if 2 * len(texts) <= words.filled and len(texts) < 100:
        return "category"
    sample = words.sample(100)
    wordiness = sum(map(_word_count, sample)) / max(len(sample), 1)
    if keyed and wordiness < 4 and nearly_distinct(words):
        return "id"
    mostly_distinct = 2 * len(texts) > words.filled
    if wordiness >= (4 if len(texts) < _ENOUGH_ROWS else 1.8) if mostly_distinct else wordiness >= 7:
        return "text"
    enough = _ENOUGH_ROWS // 4 if all(re.search(r"\d", text) for text in sample) else _ENOUGH_ROWS
    # A column that is mostly blank is no key, and where it is filled may matter.
    return "id" if nearly_distinct(words) and words.filled >= max(enough, len(codes) / 2) else "category"


def _word_count(text: str) -> float:
    """Words have letters, so `AB 1234 567` is one. Scripts without spaces have about two letters a word."""
    text = text[:400]
    unspaced = 0 if text.isascii() else len(re.findall(_UNSPACED_LETTER, text))
    return max(sum(any(map(str.isalpha, word)) for word in text.split()[:40]), unspaced / 2)


def are_class_numbers(numbers: NumericCells) -> bool:
    distinct = len(numbers.distinct(MOST_WHOLE_CLASSES))
    return distinct == 2 or (distinct <= MOST_WHOLE_CLASSES and numbers.whole)
