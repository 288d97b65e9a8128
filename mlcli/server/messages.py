"""Request bodies as records, and predictions as replies of the same shape."""

import csv
import io
import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec import DecodeError
from msgspec.json import decode, encode

from mlcli.base.errors import MlcliError
from mlcli.server import limits
from mlcli.tables.names import match_names

JSON, JSON_LINES, CSV = b"application/json", b"application/jsonlines", b"text/csv"
Record = dict[str, Any]


class Refusal(Exception):
    def __init__(self, status: int, message: str, *headers: tuple[bytes, bytes]) -> None:
        super().__init__(message)
        self.status, self.headers = status, headers


class Reply(NamedTuple):
    body: bytes
    content_type: bytes = JSON
    status: int = 200
    headers: Sequence[tuple[bytes, bytes]] = ()


class Question(NamedTuple):
    records: list[Any]
    reply: Callable[[list[Record]], Reply]


def for_predict(body: bytes, content_type: bytes) -> Question:
    if content_type == JSON:
        sent = _json(body)
        return Question(sent, _as_list) if isinstance(sent, list) else Question([sent], _as_one)
    if content_type == CSV:
        names, *rows = _csv_rows(body)
        return Question(_named(names, rows), _as_csv)
    raise Refusal(415, "Send application/json or text/csv.")


def for_invocations(body: bytes, content_type: bytes, accept: bytes, features: Sequence[str]) -> Question:
    """MLflow's four JSON forms and its CSV; and SageMaker's CSV without a header, and its JSON lines."""
    reply: Callable[[list[Record]], Reply] = _as_mlflow
    if content_type == JSON:
        records = _mlflow_records(_json(body, _decode_with_nan), features)
    elif content_type == JSON_LINES:
        records, reply = _each_named([_json(line) for line in body.splitlines() if line.strip()], features), _as_lines
    elif content_type != CSV:
        raise Refusal(415, "Send application/json, application/jsonlines or text/csv.")
    elif len(match_names(features, (rows := _csv_rows(body))[0])) > len(features) // 2:
        records, reply = _named(rows[0], rows[1:]), _as_csv if accept == CSV else _as_mlflow
    else:
        records, reply = _named(features, rows), _as_bare_csv
    return Question(records, {JSON: _as_mlflow, JSON_LINES: _as_lines}.get(accept, reply))


def _mlflow_records(sent: Any, features: Sequence[str]) -> list[Any]:
    match sent:
        case {"dataframe_split": {"data": list(rows), **rest}}:
            return _named(rest.get("columns", features), rows)
        case {"dataframe_records": list(records)} | {"instances": list(records)} | {"inputs": list(records)}:
            return _each_named(records, features)
        case {"inputs": dict(columns)} if columns and all(isinstance(cells, list) for cells in columns.values()):
            if len(set(map(len, columns.values()))) > 1:
                raise MlcliError('The columns of "inputs" differ in length.')
            return [dict(zip(columns, row)) for row in zip(*columns.values())]
        case {"inputs": dict(record)}:
            return [record]
    raise MlcliError('Send an object with one of "dataframe_split", "dataframe_records", "instances" and "inputs".')


def _each_named(records: list[Any], features: Sequence[str]) -> list[Any]:
    if not records or not isinstance(_without_envelope(records[0]), list):
        return records
    return _named(features, list(map(_without_envelope, records)))


def _without_envelope(record: Any) -> Any:
    """SageMaker's two ways to wrap the cells of a row."""
    match record:
        case {"features": list(cells)} | {"data": {"features": {"values": list(cells)}}} if len(record) == 1:
            return cells
    return record


def _named(names: Any, rows: list[Any]) -> list[Record]:
    if not isinstance(names, list | tuple) or not all(isinstance(name, str) for name in names):
        raise MlcliError("The names of the columns must be a list of strings.")
    if len(set(names)) < len(names):
        raise MlcliError("Two columns have the same name.")
    for number, row in enumerate(rows, 1):
        if not isinstance(row, list) or len(row) != len(names):
            raise MlcliError(f"Record {number} must have {len(names)} cells, one for each column.")
    return [dict(zip(names, row)) for row in rows]


def _decode_with_nan(body: bytes) -> Any:
    """MLflow's own client writes a missing value as NaN, which is no JSON, and its server reads that."""
    if b"NaN" in body:
        with suppress(ValueError):
            return json.loads(body)
    return decode(body)


def _json(body: bytes, decode: Callable[[bytes], Any] = decode) -> Any:
    too_deep = f"The JSON is nested more than {limits.NESTING} levels deep."
    try:
        sent = decode(body)
    except RecursionError:
        raise MlcliError(too_deep) from None
    except (DecodeError, UnicodeDecodeError) as error:
        raise MlcliError(f"The body is not valid JSON ({error}). A missing value is null.") from None
    records = len(sent) if isinstance(sent, list) else 0
    if records > limits.RECORDS:
        raise too_many(records, limits.RECORDS)
    if body.count(b"[") + body.count(b"{") > limits.NESTING and _depth(sent) > limits.NESTING:
        raise MlcliError(too_deep)
    return sent


def _depth(sent: Any) -> int:
    depth, level = 0, [sent]
    while level := [value for value in level if type(value) in (dict, list)]:
        depth, level = depth + 1, [item for one in level for item in (one.values() if type(one) is dict else one)]
    return depth


def too_many(records: int, most: int) -> Refusal:
    return Refusal(413, f"The request has {records:,} records, and the limit is {most:,}. Send them in parts.")


def _csv_rows(body: bytes) -> list[list[str]]:
    try:
        rows = list(csv.reader(io.StringIO(body.decode("utf-8-sig").lstrip("\r\n"), newline=""), strict=True))
    except (UnicodeDecodeError, csv.Error) as error:
        raise MlcliError(f"The body is not CSV in UTF-8 ({error}).") from None
    if not rows:
        raise MlcliError("The body is empty.")
    return [row or [""] for row in rows if row or len(rows[0]) == 1]  # in one column, a blank line is a missing value


def _as_one(answers: list[Record]) -> Reply:
    return Reply(encode(answers[0]))


def _as_list(answers: list[Record]) -> Reply:
    return Reply(encode(answers))


def _as_mlflow(answers: list[Record]) -> Reply:
    return Reply(encode({"predictions": answers}))


def _as_lines(answers: list[Record]) -> Reply:
    return Reply(b"".join([encode(answer) + b"\n" for answer in answers]), JSON_LINES)


def _as_csv(answers: list[Record], header: bool = True) -> Reply:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerows([*(answers[:1] if header else ()), *(answer.values() for answer in answers)])
    return Reply(text.getvalue().encode(), b"text/csv; charset=utf-8")


def _as_bare_csv(answers: list[Record]) -> Reply:
    return _as_csv(answers, header=False)
