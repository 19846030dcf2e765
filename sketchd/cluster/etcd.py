"""A client of etcd's JSON gateway, for reads, compare-and-swap and watching.

Values are compared, and never revisions, which start again in an etcd that has been restored.
"""

import asyncio
import json
import re
import ssl
from base64 import b64decode, b64encode
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import httpx

from sketchd.cluster.environment import Unreachable

_URL = re.compile(r"https?://[\w.:\[\]-]+/?")
_BAD_TOKEN = 400, 401  # the first is for a JWT from before a change of users
_REWATCH_SECONDS = 0.5
_QUIET_SECONDS = 60  # after which a watch is made afresh, as its member may be cut off
# Without it, a member that has no quorum stalls a call for seconds.
_HEADERS = {"Grpc-Metadata-hasleader": "true"}


class _Declined(ValueError):
    """The request has not been carried out."""


def is_url(text: str) -> bool:
    with suppress(httpx.InvalidURL):
        url = httpx.URL(text)
        return bool(_URL.fullmatch(text) and url.host) and 0 < (url.port or 1) < 65536
    return False


class Etcd:
    """Keys are given without the prefix."""

    def __init__(
        self,
        urls: Sequence[str],
        prefix: str,
        login: tuple[str, str],
        tls: ssl.SSLContext | None,
        seconds: float,
    ) -> None:
        self._urls = [url.rstrip("/") for url in urls]
        self._prefix = prefix
        self._login = login
        self._token = ""
        self._seconds = seconds
        self._watching: asyncio.Timeout | None = None
        self._http = httpx.AsyncClient(
            headers=_HEADERS, verify=tls or False, timeout=None, trust_env=False
        )

    async def read(self, *prefixes: str) -> dict[str, bytes]:
        """All that lies under them, at one moment."""
        ranges = [{"request_range": self._range(prefix)} for prefix in prefixes]
        reply = await self._call("kv/txn", {"success": ranges})
        return {
            b64decode(pair["key"]).decode().removeprefix(self._prefix): b64decode(pair["value"])
            for response in reply["responses"]
            for pair in response["response_range"].get("kvs", ())
            if "value" in pair
        }

    async def swap(self, expected: Mapping[str, bytes | None], new: Mapping[str, bytes]) -> bool:
        """Store the new values if the expected ones are there. None stands for no key."""
        comparisons = [
            {"key": self._key(key), "result": "EQUAL"}
            | ({"target": "VALUE", "value": _text(value)} if value else {"target": "VERSION"})
            | ({} if value else {"version": 0})
            for key, value in expected.items()
        ]
        puts = [{"request_put": {"key": self._key(it), "value": _text(new[it])}} for it in new]
        reply = await self._call("kv/txn", {"compare": comparisons, "success": puts})
        return bool(reply.get("succeeded"))

    async def watch(self, prefix: str, changed: Callable[[], None]) -> None:
        """Without end. It also tells of each new watch, since changes may have been missed."""
        body = {"create_request": self._range(prefix)}
        while True:
            url, timeout = f"{self._urls[0]}/v3/watch", httpx.Timeout(_QUIET_SECONDS, connect=1)
            try:
                async with (
                    asyncio.timeout(None) as self._watching,
                    self._http.stream(
                        "POST", url, json=body, headers=self._credentials(), timeout=timeout
                    ) as response,
                ):
                    async for _ in response.aiter_raw():
                        if response.is_success:
                            changed()
            except (httpx.HTTPError, OSError):
                pass
            finally:
                self._watching = None
            await asyncio.sleep(_REWATCH_SECONDS)

    async def close(self) -> None:
        await self._http.aclose()

    def _key(self, key: str) -> str:
        return _text((self._prefix + key).encode())

    def _range(self, prefix: str) -> dict[str, str]:
        """For a prefix that ends in a slash, which a zero follows."""
        return {"key": self._key(prefix), "range_end": self._key(prefix[:-1] + "0")}

    def _credentials(self) -> dict[str, str]:
        return {"Authorization": self._token} if self._token else {}

    async def _call(self, path: str, body: object) -> Any:
        """It runs at most once, and the next call goes to another member if it fails."""
        url = self._urls[0]
        try:
            async with asyncio.timeout(self._seconds):
                if self._token:
                    with suppress(_Declined):  # a token expires, and on each member by itself
                        return await self._post(url, path, body)
                    self._token = ""
                if self._login[0]:
                    login = dict(zip(("name", "password"), self._login, strict=True))
                    self._token = (await self._post(url, "auth/authenticate", login))["token"]
                return await self._post(url, path, body)
        except (httpx.HTTPError, OSError, ValueError, KeyError) as error:
            if self._urls[0] == url:
                self._urls.append(self._urls.pop(0))
                if self._watching is not None and not self._watching.expired():
                    self._watching.reschedule(0)  # a member that hangs leaves a watch open
            reason = "it timed out" if isinstance(error, TimeoutError) else str(error)
            raise Unreachable(f"etcd cannot be used: {reason or type(error).__name__}") from None

    async def _post(self, url: str, path: str, body: object) -> Any:
        response = await self._http.post(f"{url}/v3/{path}", json=body, headers=self._credentials())
        if not response.is_success:
            kind = _Declined if response.status_code in _BAD_TOKEN else ValueError
            raise kind(f"status {response.status_code}, {response.text[:200]!a}")
        return json.loads(response.content)


def _text(data: bytes) -> str:
    return b64encode(data).decode()
