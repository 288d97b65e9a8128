"""Bytes in any supported encoding, as UTF-8."""

import codecs
import re
from collections.abc import Callable
from itertools import islice

from mlcli.errors import MlcliError
from mlcli.feedback import notify

# Left to choose among all that it knows, chardet misreads short Western files.
_ENCODINGS = (
    "ascii",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "cp1252",
    "cp1251",
    "gb18030",
    "cp932",
    "cp949",
)
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_SAMPLE_BYTES, _SAMPLE_LINES = 8192, 200


class Undecodable(Exception):
    def __init__(self, before: bytes, problem: str) -> None:
        self.before, self.problem = before, problem


class Utf8Reader:
    """ASCII passes through as it is, so the encoding is settled by the first other letters, however late they come."""

    def __init__(self, name: str, read: Callable[[int], bytes], encoding: str | None) -> None:
        self.name, self.raw = name, read
        self.started = False
        self.encoding = encoding
        self.decoder = _decoder(encoding) if encoding else None

    def read(self, size: int) -> bytes:
        content, first = self.raw(size), not self.started
        self.started = True
        if self.decoder is None:
            if content.isascii() and not (first and b"\0" in content[:_SAMPLE_BYTES]):
                return content
            content += self.raw(_SAMPLE_BYTES)  # in case the letters lie at the very end
            self.encoding = self._detected(content, first)
            self.decoder = _decoder(self.encoding)
        try:
            text = self.decoder.decode(content, final=len(content) < size)
        except UnicodeDecodeError as error:
            before = error.object[: error.start].decode(error.encoding, "replace").encode()
            raise Undecodable(before, f"byte 0x{error.object[error.start]:02x} is not {self.encoding} text") from error
        except UnicodeError as error:
            raise Undecodable(b"", f"this is not {self.encoding} text") from error
        return (text.removeprefix("\ufeff") if first else text).encode(errors="replace")

    def _detected(self, content: bytes, first: bool) -> str:
        import chardet

        sample = _telling_sample(content, first)
        encoding = chardet.detect(sample, include_encodings=_ENCODINGS, max_bytes=4 * _SAMPLE_BYTES)["encoding"]
        if encoding is None:
            raise MlcliError(
                f"{self.name} is not a table: give a CSV, Parquet or xlsx file. If it is text, name its --encoding."
            )
        if not encoding.lower().startswith(("utf", "ascii")):  # a few words can be too few to tell code pages apart
            notify("encoding", f"Read {self.name} as {encoding} text. If its letters look wrong, give --encoding.")
        return "utf-8" if encoding == "ascii" else encoding


def _telling_sample(content: bytes, first: bool) -> bytes:
    """The part of the text that chardet judges best."""
    head = content[:_SAMPLE_BYTES]
    if first and (head.startswith(_MARKS) or 20 * head.count(0) > len(head)):
        return head
    whole_lines = content.splitlines(keepends=True)
    lines = list(islice((line for line in whole_lines if not line.isascii()), _SAMPLE_LINES))
    cells = b"\n".join({cell: None for line in lines for cell in re.split(rb'[,;\t"\r\n]', line) if not cell.isascii()})
    # Words of other scripts show best alone and once each, and accented letters among the words around them.
    dense = 3 * len(re.findall(rb"[\x80-\xff]", cells[:_SAMPLE_BYTES])) > len(cells[:_SAMPLE_BYTES])
    return cells if dense else b"".join([*(line[:100] for line in whole_lines[:20] if line.isascii()), *lines])


def _decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        "a".encode(encoding)  # which also refuses codecs that are not for text, such as hex
        return codecs.getincrementaldecoder(encoding)()
    except (LookupError, ValueError) as error:
        raise MlcliError(
            f'--encoding "{encoding}" is not known. Try utf-8, utf-16, cp1252, cp1251 or gb18030.'
        ) from error
