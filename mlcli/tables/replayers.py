"""Reading one column of a stream by its stored spec, and keeping count of what training never saw."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from mlcli.core.arrays import Array
from mlcli.errors import MlcliError, counted, quoted
from mlcli.settings.groups import FileOptions
from mlcli.tables import arrow
from mlcli.tables.arrow import Cells
from mlcli.tables.blocks import Source
from mlcli.tables.date_spelling import order_of
from mlcli.tables.dates import parse_dates
from mlcli.tables.levels import labelled_texts
from mlcli.tables.names import GAP, PADDING, UNSEEN, level_key
from mlcli.tables.number_spelling import NUMBER_GAPS, TARGET_GAPS, read_number
from mlcli.tables.numbers import parse_numbers, parse_plain_columns
from mlcli.tables.parsed import DASH_IS_ZERO, Evidence, Parsed, ambiguity, gaps_for, notify_each, settle, unproven_mark
from mlcli.tables.table import Column, ColumnSpec

_TELLING_ROWS = 100  # fewer may be blank or new by chance
_WELL_FILLED = 0.5
_SHOWN_LEVELS = 3


class Replayer(ABC):
    def __init__(self, spec: ColumnSpec, options: FileOptions, table: Source) -> None:
        self.spec, self.options, self.table = spec, options, table
        self.tokens = (*spec.na, *options.na)
        self.gaps = gaps_for(self.tokens, spec.default_na and not options.no_default_na)
        self.rows = self.blank = self.first_blank = 0

    @abstractmethod
    def convert(self, cells: Cells) -> Any:
        """The slow part of the work on a block, which changes nothing, so that any thread may do it."""

    @abstractmethod
    def column(self, part: Any, lines: Array, file_spelling: str) -> Column:
        """The column for what `convert` gave."""

    def counted(self, column: Column, lines: Array) -> Column:
        gaps = column.gaps()
        blank = int(np.count_nonzero(gaps))
        if blank and not self.blank:
            self.first_blank = int(lines[gaps.argmax()])
        self.rows += len(lines)
        self.blank += blank
        return column

    def fault(self) -> str:
        """How the column is broken, if it is."""
        return "is blank in every row" if self.blank == self.rows else ""

    def new_gaps(self) -> int:
        return self.blank if self.spec.filled == 1 else 0


class AmountReplayer(Replayer):
    def __init__(self, spec: ColumnSpec, options: FileOptions, table: Source) -> None:
        super().__init__(spec, options, table)
        self.evidence = Evidence()

    def convert(self, cells: Cells) -> tuple[Parsed, Cells]:
        if self.spec.type == "number":
            return parse_numbers(cells, self.gaps), cells
        return parse_dates(cells, self.gaps, self.options.date_format or self.spec.spelling), cells

    def observe(self, part: tuple[Parsed, Cells], lines: Array) -> Iterable[str]:
        """Take in a block's evidence, and give the spellings proven so far."""
        self.evidence.add(*part, lines)
        return self.evidence.proofs

    def column(self, part: tuple[Parsed, Cells], lines: Array, file_spelling: str) -> Column:
        parsed = part[0]
        values = parsed.under(self._spelling(file_spelling)) if self.evidence.unsure else parsed.values
        if len(parsed.dashes) and (self.evidence.accounting or self.spec.spelling.endswith(DASH_IS_ZERO)):
            values = values.copy()
            values[parsed.dashes] = 0
        return self.counted(Column(self.spec, values), lines)

    def _spelling(self, file_spelling: str) -> str:
        evidence, where = self.evidence, f'{self.table.name}, column "{self.spec.name}"'
        if self.spec.type == "number":
            given: str = self.options.decimal or ""
            trained = self.spec.spelling.removesuffix(DASH_IS_ZERO) or unproven_mark(evidence, self.table.separator)
        else:
            given, trained = order_of(self.options.date_format or ""), order_of(self.spec.spelling)
        spelling = settle(evidence, given, next(iter(evidence.used), file_spelling or trained), where, self.table.unit)
        evidence.used.add(spelling)
        if len(evidence.used) > 1:  # earlier rows have already gone out, read the other way
            raise ambiguity(evidence, where, self.table.unit)
        return spelling

    def fault(self) -> str:
        if self.evidence.first_unreadable and self.evidence.unreadable > self.rows - self.blank:
            line, text = self.evidence.first_unreadable
            return f'mostly holds cells that are not {self.spec.type}s, such as "{text}" at {self.table.unit} {line}'
        return super().fault()

    def new_gaps(self) -> int:
        return 0 if self.evidence.unreadable else super().new_gaps()


class TextReplayer(Replayer):
    def convert(self, cells: Cells) -> Column:
        codes, labels, _ = labelled_texts(*arrow.encode(arrow.trimmed(arrow.as_text(cells))), self.tokens)
        return Column(self.spec, codes, labels)

    def column(self, part: Column, lines: Array, file_spelling: str) -> Column:
        return self.counted(part, lines)


class LevelReplayer(Replayer):
    def __init__(self, spec: ColumnSpec, options: FileOptions, table: Source) -> None:
        super().__init__(spec, options, table)
        self.unseen = self.first_unseen = 0
        self.examples: dict[str, str] = {}  # a few unseen levels, by their keys
        self.gap_keys = self.gaps.given | (NUMBER_GAPS - {"none"} if self.gaps.default else set())

    def convert(self, cells: Cells) -> tuple[Array, list[str], Array]:
        codes, distinct = arrow.encode(cells)
        texts = [text.strip(PADDING) for text in arrow.as_text(distinct).to_pylist()]
        return codes, texts, np.array([self._code(text) for text in texts], np.int32)

    def _code(self, text: str) -> int:
        code = self.spec.index.code(text)
        if code == UNSEEN or self.options.na:
            return GAP if level_key(text) in (self.gap_keys if code == UNSEEN else self.gaps.given) else code
        return code

    def column(self, part: tuple[Array, list[str], Array], lines: Array, file_spelling: str) -> Column:
        codes, texts, recodes = part
        values = arrow.spread(recodes, codes, GAP)
        if len(new := np.flatnonzero(recodes == UNSEEN)):
            unseen = values == UNSEEN
            self.first_unseen = self.first_unseen or int(lines[unseen.argmax()])
            self.unseen += int(np.count_nonzero(unseen))
            for at in new[: 10 * _SHOWN_LEVELS] if len(self.examples) <= _SHOWN_LEVELS else ():
                self.examples.setdefault(level_key(texts[at]), texts[at][:40])
        return self.counted(Column(self.spec, values, self.spec.levels), lines)

    def shown(self) -> str:
        more = " and more" if len(self.examples) > _SHOWN_LEVELS else ""
        return quoted(list(self.examples.values())[:_SHOWN_LEVELS]) + more

    def fault(self) -> str:
        if len(self.examples) > 1 and self.unseen + self.blank == self.rows:
            return f"holds only levels that training never saw ({self.shown()}; it saw {quoted(self.spec.levels, 3)})"
        return super().fault()


class ClassReplayer(LevelReplayer):
    """A label that training never saw becomes a further class."""

    def __init__(self, spec: ColumnSpec, options: FileOptions, table: Source) -> None:
        super().__init__(spec, options, table)
        numbered = all(map(read_number, spec.levels))
        self.gap_keys = self.gaps.keys if numbered else self.gaps.given | (TARGET_GAPS if self.gaps.default else set())
        self.labels = list(spec.levels)
        self.added: dict[str, int] = {}

    def column(self, part: tuple[Array, list[str], Array], lines: Array, file_spelling: str) -> Column:
        codes, texts, recodes = part
        for at in np.flatnonzero(recodes == UNSEEN):
            recodes[at] = self.added.setdefault(level_key(texts[at]), len(self.labels))
            if recodes[at] == len(self.labels):
                self.labels.append(texts[at])
        return Column(self.spec, arrow.spread(recodes, codes, GAP), tuple(self.labels))


def replayer_for(spec: ColumnSpec, options: FileOptions, table: Source, is_target: bool = False) -> Replayer:
    if spec.type == "category":
        return (ClassReplayer if is_target else LevelReplayer)(spec, options, table)
    return (TextReplayer if spec.type in ("text", "id") else AmountReplayer)(spec, options, table)


def convert_all(replayers: Sequence[Replayer], columns: Sequence[Cells]) -> list[Any]:
    """`convert` of each replayer and its column. In a wide table, calls for each column would outweigh the parsing."""
    numbers = [at for at, replayer in enumerate(replayers) if replayer.spec.type == "number"]
    gaps = replayers[numbers[0]].gaps if numbers else None
    alike = [at for at in numbers if replayers[at].gaps == gaps]
    plain = dict(zip(alike, parse_plain_columns([columns[at] for at in alike], gaps))) if gaps else {}
    return [
        (parsed, cells) if (parsed := plain.get(at)) else replayer.convert(cells)
        for at, (replayer, cells) in enumerate(zip(replayers, columns))
    ]


def report(table: Source, replayers: Sequence[Replayer], features: Sequence[Replayer], lenient: bool) -> None:
    """Once the input has ended: refuse broken features, and notice what was new."""
    judged = [feature for feature in features if feature.rows >= _TELLING_ROWS and feature.spec.filled >= _WELL_FILLED]
    faults = [f'"{feature.spec.name}" {fault}' for feature in judged if (fault := feature.fault())]
    if faults and not lenient:
        more = f" (and {counted(len(faults) - 3, 'more column')})" if len(faults) > 3 else ""
        raise MlcliError(
            f"In {table.name}, {'; '.join(faults[:3])}{more}. It was well filled in training, so something upstream "
            "may have broken. Mend the input, or give --lenient to predict anyway."
        )
    unreadable = [
        f"{r.evidence.unreadable_message(r.spec.name, r.spec.type, table.unit)}, read as gaps."
        for r in replayers
        if isinstance(r, AmountReplayer) and r.evidence.unreadable
    ]
    unseen = [
        f'"{r.spec.name}" has {counted(r.unseen, "row")} with a level that training never saw ({r.shown()}), '
        f"the first at {table.unit} {r.first_unseen}."
        for r in features
        if isinstance(r, LevelReplayer) and r.unseen
    ]
    gaps = [
        f'"{r.spec.name}" has {counted(r.blank, "gap")}, the first at {table.unit} {r.first_blank}. '
        "It had none in training."
        for r in features
        if r.new_gaps()
    ]
    for code, messages in (("unreadable", unreadable), ("unseen_levels", unseen), ("new_gaps", gaps)):
        notify_each(code, messages, routine=False)
