"""Serves `GET /metrics`: one request to a connection, and few connections."""

import asyncio
import base64
import binascii
import hashlib
import hmac
import logging
import os
import re
from collections.abc import Iterable
from http import HTTPStatus
from typing import NamedTuple, cast

from prometheus_client.core import Metric
from prometheus_client.exposition import generate_latest

from sketchd.server.access.users import Users
from sketchd.server.config.settings import Settings
from sketchd.server.observe import metrics
from sketchd.server.observe.info import ServerInfo
from sketchd.server.observe.survey import Survey
from sketchd.server.observe.values import Exported, Values

log = logging.getLogger(__name__)

MAX_CONNECTIONS = 8
MAX_REQUEST_BYTES = 8192
MAX_SECONDS = 10

_CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"
_REQUEST_LINE = re.compile(rb"([A-Z]+) ([^ ?]+)\S* HTTP/1\.[01]\r?\n")
_CREDENTIALS = re.compile(rb"^authorization:[ \t]*basic +(\S+)", re.IGNORECASE | re.MULTILINE)
_CHALLENGE = 'WWW-Authenticate: Basic realm="sketchd"\r\n'


class Endpoint:
    def __init__(self, settings: Settings, users: Users, info: ServerInfo) -> None:
        self.settings = settings
        self.users = users
        self.scrapes: list[Scrape] = []  # oldest first
        self._info = info
        self._survey = Survey(info.engine)
        self._values = Values(info.engine, ())
        self._rendering = asyncio.Lock()

    async def render(self) -> bytes:
        findings, exported = await asyncio.gather(self._survey.findings(), self._exported())
        pieces, last_name = [], ""
        async with self._rendering:
            for family in metrics.collect(self._info, findings, exported):
                text = generate_latest(_OneFamily(family))
                # HELP and TYPE may come only once, before a family's first part.
                pieces.append(text.split(b"\n", 2)[2] if family.name == last_name else text)
                last_name = family.name
                await asyncio.sleep(0)
        return b"".join(pieces)

    async def _exported(self) -> Exported | None:
        if self._values.patterns != self.settings.metrics_values:
            self._values.close()
            self._values = Values(self._info.engine, self.settings.metrics_values)
        return await self._values.exported() if self._values.patterns else None


class _OneFamily(NamedTuple):
    family: Metric

    def collect(self) -> Iterable[Metric]:
        return [self.family]


class Scrape(asyncio.Protocol):
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._request = b""
        self._answering: asyncio.Task[None] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.set_write_buffer_limits(0)
        self._deadline = asyncio.get_running_loop().call_later(MAX_SECONDS, self._transport.abort)
        scrapes = self._endpoint.scrapes
        if len(scrapes) >= MAX_CONNECTIONS:
            # Silent connections go first, so that they cannot keep a scraper out.
            dropped = min(scrapes, key=lambda scrape: scrape._answering is not None)
            scrapes.remove(dropped)
            dropped._transport.abort()
        scrapes.append(self)

    def connection_lost(self, error: Exception | None) -> None:
        self._deadline.cancel()
        if self._answering is not None:
            self._answering.cancel()
        if self in self._endpoint.scrapes:
            self._endpoint.scrapes.remove(self)

    def data_received(self, data: bytes) -> None:
        self._request += data
        if re.search(rb"\n\r?\n", self._request) or len(self._request) > MAX_REQUEST_BYTES:
            self._transport.pause_reading()
            self._answering = self._answering or asyncio.create_task(self._answer())

    def resume_writing(self) -> None:
        # Closed only once all is sent: a closing transport could no longer be aborted.
        self._transport.close()

    async def _answer(self) -> None:
        status = self._judge()
        body = f"{status.phrase}\n".encode()
        if status == HTTPStatus.OK:
            try:
                body = await self._endpoint.render()
            except Exception:
                log.exception("Fault in gathering metrics")
                status, body = HTTPStatus.INTERNAL_SERVER_ERROR, b"See the server's log\n"
        challenge = _CHALLENGE if status == HTTPStatus.UNAUTHORIZED else ""
        head = (
            f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: {_CONTENT_TYPE}\r\n"
            f"Content-Length: {len(body)}\r\n{challenge}"
            "Allow: GET, HEAD\r\nConnection: close\r\n\r\n"
        )
        if not self._transport.is_closing():
            is_head = self._request.startswith(b"HEAD ")
            self._transport.write(head.encode() + (b"" if is_head else body))
            if not self._transport.get_write_buffer_size():
                self._transport.close()

    def _judge(self) -> HTTPStatus:
        password = self._endpoint.settings.metrics_password
        peer = self._transport.get_extra_info("peername")
        if not peer or (not password and self._endpoint.users.protects_from(peer[0])):
            return HTTPStatus.FORBIDDEN
        if len(self._request) > MAX_REQUEST_BYTES:
            return HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE
        line = _REQUEST_LINE.match(self._request)
        if line is None:
            return HTTPStatus.BAD_REQUEST
        if password and not _gives_password(self._request, password):
            return HTTPStatus.UNAUTHORIZED
        if line[1] not in (b"GET", b"HEAD"):
            return HTTPStatus.METHOD_NOT_ALLOWED
        return HTTPStatus.OK if line[2] == b"/metrics" else HTTPStatus.NOT_FOUND


def _gives_password(request: bytes, password: str) -> bool:
    header = _CREDENTIALS.search(request)
    try:
        given = base64.b64decode(header[1]).partition(b":")[2] if header else b""
    except binascii.Error:
        return False
    ours, theirs = (hashlib.sha256(each).digest() for each in (os.fsencode(password), given))
    return hmac.compare_digest(ours, theirs)
