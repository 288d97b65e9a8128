"""The ASGI application: routes, and errors as replies."""

import time
from collections.abc import Awaitable, Callable
from functools import cache, lru_cache
from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl

from msgspec.json import encode

from mlcli.base.errors import MlcliError
from mlcli.server import limits, messages
from mlcli.server.access import Access
from mlcli.server.messages import JSON, Question, Refusal, Reply
from mlcli.server.metrics import Metrics
from mlcli.server.schema import openapi, targets_of
from mlcli.server.served import ModelFile, Options, Served, log
from mlcli.settings.commands.predicting import PredictSettings
from mlcli.settings.fields import fields_of, in_words, read
from mlcli.version import __version__

Receive = Callable[[], Awaitable[dict[str, Any]]]
Send = Callable[[dict[str, Any]], Awaitable[None]]
QUERY_OPTIONS = ("reasons", "adverse", "interval", "threshold")
_POSTED = ("/predict", "/invocations")


class App:
    def __init__(self, path: Path, access: Access) -> None:
        self.access, self.metrics = access, Metrics()
        self.file = ModelFile(path, self.metrics.count_batch)
        self.pages: dict[str, Callable[[], Reply]] = {
            "/": _page,
            "/ping": lambda: Reply(b"\n"),
            "/health": self._health,
            "/openapi.json": self._openapi,
            "/metrics": self.metrics.reply,
        }

    async def __call__(self, scope: dict[str, Any], receive: Receive, send: Send) -> None:
        began, path = time.perf_counter(), scope["path"]
        try:
            reply = await self._answer(scope, receive)
        except Refusal as refusal:
            reply = _error(refusal.status, str(refusal), *refusal.headers)
        except MlcliError as error:
            reply = _error(400, str(error))
        except Exception as error:
            log.error("A request failed with %s.", type(error).__name__)  # the message might hold a cell
            reply = _error(500, "The server failed on this request.")
        headers = [(b"content-type", reply.content_type), (b"content-length", b"%d" % len(reply.body)), *reply.headers]
        await send({"type": "http.response.start", "status": reply.status, "headers": headers})
        await send({"type": "http.response.body", "body": reply.body})
        route = path if path in _POSTED or path in self.pages else "other"
        self.metrics.count_request(route, reply.status, time.perf_counter() - began)

    async def _answer(self, scope: dict[str, Any], receive: Receive) -> Reply:
        path, headers = scope["path"], dict(scope["headers"])
        self.access.check(path, headers)
        if path not in _POSTED:
            if path not in self.pages:
                raise Refusal(404, "There is no such route. Send records to POST /predict.")
            if scope["method"] not in ("GET", "HEAD"):
                raise Refusal(405, "This route takes GET.", (b"allow", b"GET, HEAD"))
            return self.pages[path]()
        if scope["method"] != "POST":
            raise Refusal(405, "This route takes POST.", (b"allow", b"POST"))
        body, served = await _body(headers, receive), self.file.current
        options = _options(scope["query_string"]) if scope["query_string"] else ()
        question = _question(path, body, headers, served)
        most = limits.RECORDS_WITH_REASONS if options and "reasons" in dict(options) else limits.RECORDS
        if len(question.records) > most:
            raise messages.too_many(len(question.records), most)
        batcher = await served.batcher(options) if options else served.plain
        return question.reply(await batcher.predict(question.records))

    def _health(self) -> Reply:
        served = self.file.current
        about = {"model": served.model.name, "targets": targets_of(served.model)}
        return Reply(encode({"status": "ok", "checksum": served.checksum, **about, "version": __version__}))

    def _openapi(self) -> Reply:
        served = self.file.current
        kinds = {str: "string", bool: "boolean", int: "integer", float: "number"}
        outputs = {name: kinds[type(value)] for name, value in served.example.items()}
        return Reply(encode(openapi(served.model, outputs, bool(self.access.token))))


def _question(path: str, body: bytes, headers: dict[bytes, bytes], served: Served) -> Question:
    content_type = _media_type(headers.get(b"content-type", JSON))
    if path == "/predict":
        return messages.for_predict(body, content_type)
    return messages.for_invocations(body, content_type, _media_type(headers.get(b"accept", b"")), served.features)


def _media_type(header: bytes) -> bytes:
    return header.partition(b";")[0].strip().lower()


async def _body(headers: dict[bytes, bytes], receive: Receive) -> bytes:
    parts, size = [], 0
    declared = int(headers.get(b"content-length", 0))  # the HTTP parser has checked that it is a number
    while max(size, declared) <= limits.BODY_BYTES:
        if (message := await receive())["type"] != "http.request":
            raise Refusal(400, "The connection closed before the body was complete.")
        parts.append(message.get("body", b""))
        size += len(parts[-1])
        if not message.get("more_body") and size <= limits.BODY_BYTES:
            return b"".join(parts)
    raise Refusal(413, f"The body is over the limit of {limits.BODY_BYTES:,} bytes. Send the records in parts.")


@lru_cache(64)
def _options(query: bytes) -> Options:
    options = {}
    for name, text in parse_qsl(query.decode("latin-1"), keep_blank_values=True):
        if name not in QUERY_OPTIONS or name in options:
            raise MlcliError(f"The query takes {', '.join(QUERY_OPTIONS)}, each at most once.")
        field = fields_of(PredictSettings)[name]
        try:
            options[name] = read(text, field.type, field.metadata)
        except ValueError:
            raise MlcliError(f"{name} takes {in_words(field.type, field.metadata)[0]}.") from None
    return tuple(sorted(options.items()))


def _error(status: int, message: str, *headers: tuple[bytes, bytes]) -> Reply:
    return Reply(encode({"error": message}), JSON, status, headers)


@cache
def _page() -> Reply:
    """It holds nothing of the model, so it needs no token. Its policy lets only its own script run."""
    from base64 import b64encode
    from hashlib import sha256

    html, script, style = (
        (files("mlcli.server") / "page" / name).read_bytes() for name in ("index.html", "form.js", "style.css")
    )
    policy = b"default-src 'none'; connect-src 'self'; img-src data:; frame-ancestors 'none'; form-action 'none'"
    for kind, text in ((b"script", script), (b"style", style)):
        html = html.replace(b"<%s></" % kind, b"<%s>%s</" % (kind, text))
        policy += b"; %s-src 'sha256-%s'" % (kind, b64encode(sha256(text).digest()))
    return Reply(html, b"text/html; charset=utf-8", headers=[(b"content-security-policy", policy)])
