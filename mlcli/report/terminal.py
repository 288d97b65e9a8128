"""Documents in a terminal or a pipe."""

import os
import shutil
import sys
from collections.abc import Iterator, Sequence

from mlcli.document import Block, Document, Facts, Grid, HeatMap, PairPlot, Plot, Section, Text, Violins
from mlcli.report.layout import Line, line_width, pad, side_by_side, table, width_of, wrap
from mlcli.report.spelling import safe, safe_lines, spell

PROSE_WIDTH = 100
PIPE_WIDTH = 240  # a pipe has no edge, and grep wants a row on one line
GUTTER = 4
BRIEF_ROWS = 10
_TONES = {"plain": "", "note": "dim", "warning": "yellow"}
# Terminal codes, written here because importing rich's console takes ten times as long as laying out a result.
_EMPHASES = {"bold": "1", "dim": "2"}
_COLOURS = {"red": "31", "green": "32", "yellow": "33", "blue": "34", "magenta": "35", "cyan": "36"}


def show(document: Document) -> None:
    on_screen = sys.stdout.isatty()
    width = shutil.get_terminal_size().columns if on_screen or "COLUMNS" in os.environ else PIPE_WIDTH
    codes = _style_codes() if on_screen else {}
    text = "".join(_styled(line, codes) + "\n" for line in _lines(document, width))
    unicode = (sys.stdout.encoding or "utf-8").lower().startswith("utf")
    sys.stdout.write(text if unicode else text.translate(_ascii_drawing()))


def as_text(document: Document, width: int | None = None) -> str:
    return "\n".join(_styled(line, {}) for line in _lines(document, width or shutil.get_terminal_size().columns))


def _style_codes() -> dict[str, str]:
    """The styles that this terminal understands and its user wants."""
    if sys.platform == "win32":
        from rich.console import detect_legacy_windows

        if detect_legacy_windows():  # the old console would print the codes
            return {}
    if os.environ.get("TERM") in ("dumb", "unknown"):
        return {}
    return _EMPHASES if os.environ.get("NO_COLOR") else _EMPHASES | _COLOURS


def _styled(line: Line, codes: dict[str, str]) -> str:
    """Without trailing spaces, and with those of its styles that have a code."""
    styled = ""
    for text, style in reversed(line):
        text = text if styled else text.rstrip()
        code = codes and ";".join(codes[word] for word in style.split() if word in codes)
        styled = (f"\x1b[{code}m{text}\x1b[0m" if code and text else text) + styled
    return styled


def _ascii_drawing() -> dict[int, int]:
    braille = dict.fromkeys(range(0x2801, 0x2900), ord("."))
    return braille | str.maketrans("─━│┤└█▉▊▋▌▍▎▏▁▂▃▄▅▆▇", "-=|++#####|||__..::#")


def _lines(document: Document, width: int) -> list[Line]:
    width = max(width, 20)
    lines = _prose(document.title, "bold cyan", width)
    for paragraph in _paragraphs(document.blocks, width):
        lines += [[], *paragraph] if lines else paragraph
    return lines


def _paragraphs(blocks: Sequence[Block], width: int) -> Iterator[list[Line]]:
    """Two neighbouring plots or small tables share their lines where there is room."""
    waiting: list[Line] = []
    last: Block | None = None
    for block in blocks:
        if isinstance(block, Section):
            held = _briefly(block.blocks) if block.detail else block.blocks
            if not block.page_only and (inner := list(_paragraphs(held, width))):
                yield from [waiting] if waiting else []
                yield _heading(block.title, width) + inner[0]
                yield from inner[1:]
                waiting, last = [], None
            continue
        if not (lines := _block(block, width)):
            continue
        if _are_neighbours(last, block, abs(len(lines) - len(waiting))):
            left, right = (max(map(line_width, side)) for side in (waiting, lines))
            if left + GUTTER + right <= _drawing_width(width):
                waiting, last = side_by_side(waiting, lines, left + GUTTER), None
                continue
        yield from [waiting] if waiting else []
        waiting, last = lines, block
    yield from [waiting] if waiting else []


def _briefly(blocks: Sequence[Block]) -> list[Block]:
    def cut(block: Block) -> Block:
        if not isinstance(block, Grid) or len(block.rows) <= BRIEF_ROWS + 2:
            return block
        note = f"{block.note}\nShown here: the first {BRIEF_ROWS} rows. --report and --json have the rest.".strip()
        return block._replace(rows=block.rows[:BRIEF_ROWS], note=note)

    return [cut(block) for block in blocks if not isinstance(block, Plot)]


def _are_neighbours(last: Block | None, block: Block, unevenness: int) -> bool:
    if isinstance(block, Grid):
        return block.beside and isinstance(last, Grid | Plot) and unevenness < 5
    return isinstance(block, Plot) and isinstance(last, Plot)


def _heading(title: str, width: int) -> list[Line]:
    """The rule tells a section from the tables in it, also where there is no colour."""
    lines = _prose(title, "bold cyan", width)
    if lines and (room := _drawing_width(width) - line_width(lines[-1]) - 1) > 0:
        lines[-1].append((" " + "━" * room, "dim cyan"))
    return lines


def _drawing_width(width: int) -> int:
    return min(width, PROSE_WIDTH) if width < PIPE_WIDTH else 80


def _block(block: Block, width: int) -> list[Line]:
    if isinstance(block, Text):
        if block.tone == "code":
            return [[(line, "")] for line in safe_lines(block.text)]
        return _prose(block.text, _TONES[block.tone], width)
    if isinstance(block, Section | HeatMap | Violins | PairPlot):
        return []
    if isinstance(block, Facts):
        return _prose(block.title, "bold", width) + _facts(block, width) if block.facts else []
    if isinstance(block, Grid):
        body = table(block, width)
    else:
        from mlcli.report import terminal_plots

        width = _drawing_width(width)
        width = (width - GUTTER) // 2 if isinstance(block, Plot) and width >= 72 else width
        body = terminal_plots.draw(block, width)
    return _prose(block.title, "bold", width) + body + _prose(block.note, "dim", width) if body else []


def _prose(text: str, style: str, width: int) -> list[Line]:
    room = width if width >= PIPE_WIDTH else min(width, PROSE_WIDTH)
    return [[(line, style)] for part in safe_lines(text) for line in wrap(part, room)] if text else []


def _facts(block: Facts, width: int) -> list[Line]:
    labels = [safe(label) for label, _ in block.facts]
    indent = min(max(map(width_of, labels)), width // 2) + 2
    lines: list[Line] = []
    for label, (_, value) in zip(labels, block.facts):
        names: list[Line] = [[(pad(part, indent), "dim")] for part in wrap(label, indent - 2)]
        lines += side_by_side(names, [[(part, "")] for part in wrap(spell(value), width - indent)], indent)
    return lines
