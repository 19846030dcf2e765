"""Connects to a server, and asks it what several tools need to know."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.exceptions import NoPermissionError
from redis.retry import Retry

from sketchd.guard.redirects import says_cluster
from sketchd.tools.errors import ToolError
from sketchd.tools.routing import ClusterClient, pipelined
from sketchd.tools.wording import without_password

_CONNECT_SECONDS = 10
_REPLY_SECONDS = 300
_SENTINEL_SECONDS = 2
_SENTINEL_PORT = 26379
_SENTINEL_SCHEMES = ("redis+sentinel://", "rediss+sentinel://")


def connect(url: str, timeout: float = _REPLY_SECONDS) -> redis.Redis:
    """A RESP2 client that has reached its server. It never retries: a resent add counts twice.

    Given a cluster's node, it sends each request to its key's primary.
    """
    client, is_in_cluster = _connect(url, timeout)
    if not is_in_cluster:
        return client
    client.auto_close_connection_pool = False
    return ClusterClient(client.connection_pool)


def connect_to_one(url: str, timeout: float = _REPLY_SECONDS) -> redis.Redis:
    """Likewise, but of that server alone."""
    return _connect(url, timeout)[0]


def _connect(url: str, timeout: float) -> tuple[redis.Redis, bool]:
    url = locate(url)
    try:
        parts = urlsplit(url)
        if parts.scheme != "unix":
            int(parts.path.strip("/") or 0)  # redis-py takes "/db2" for database 0
        client = redis.Redis.from_url(
            url,
            protocol=2,
            retry=Retry(NoBackoff(), 0),
            socket_connect_timeout=min(_CONNECT_SECONDS, timeout),
            socket_timeout=timeout,
        )
        # An application's URL may ask for text, and its options override those above.
        client.get_connection_kwargs()["decode_responses"] = False
        pong, hello = ask(client, [("PING",), ("HELLO",)])
        # A server that cannot write to its disk still serves reads, and `+@read` lacks PING.
        is_usable = has_code(pong, "MISCONF") or isinstance(pong, NoPermissionError)
        if isinstance(pong, Exception) and not is_usable:
            raise pong
    except (ValueError, TypeError):
        # The parser's own message may quote a piece of the password.
        raise ToolError(
            "a server's URL is redis://[user:password@]host:port[/db], rediss://... or "
            "unix://path, with a number for db and special characters percent-encoded"
        ) from None
    except redis.RedisError as error:
        raise ToolError(f"cannot use {without_password(url)}: {error}") from None
    return client, says_cluster(hello)


def locate(url: str) -> str:
    """The URL of the primary that a Sentinel URL names at present. Any other is left as it is."""
    if not url.startswith(_SENTINEL_SCHEMES):
        return url
    scheme, _, rest = url.partition("+sentinel://")
    rest, _, query = rest.partition("?")
    authority, _, path = rest.partition("/")
    user, at, hosts = authority.rpartition("@")
    service, _, db = path.partition("/")
    options = dict(parse_qsl(query))
    login = {it: options.pop(f"sentinel_{it}", None) for it in ("username", "password")}
    tls = {name: value for name, value in options.items() if name.startswith("ssl_")}
    try:
        addresses = [urlsplit(f"//{host}") for host in hosts.split(",")]
        sentinels = [(it.hostname, it.port or _SENTINEL_PORT) for it in addresses]
        if not service or not all(host for host, _ in sentinels):
            raise ValueError
        settings = {"socket_timeout": _SENTINEL_SECONDS, "retry": Retry(NoBackoff(), 0), **login}
        settings |= {"socket_connect_timeout": _SENTINEL_SECONDS, "ssl": scheme == "rediss", **tls}
        finder: Any = redis.Sentinel
        host, port = finder(sentinels, sentinel_kwargs=settings).discover_master(unquote(service))
    except (ValueError, TypeError):
        raise ToolError(
            "a Sentinel URL is redis+sentinel://[user:password@]host:port[,host:port...]/service"
            "[/db], with special characters percent-encoded"
        ) from None
    except redis.RedisError:  # whose text lists each client's settings
        raise ToolError(
            f"no Sentinel of {hosts} answers with a working primary for {service}"
        ) from None
    return with_address(f"{scheme}://{user}{at}primary/{db}?{urlencode(options)}", host, port)


def with_address(url: str, host: str, port: int) -> str:
    """The URL of another server, with this one's user, database and options."""
    parts = urlsplit(url)
    if parts.scheme == "unix":
        parts = parts._replace(scheme="redis", path="")
    user, at, _ = parts.netloc.rpartition("@")
    host = f"[{host}]" if ":" in host else host
    return parts._replace(netloc=f"{user}{at}{host}:{port}").geturl()


def database(client: Any) -> int:
    return int(client.get_connection_kwargs().get("db", 0))


def in_database(client: Any, db: int) -> redis.Redis:
    """A client of the same server. Raises ResponseError if that has no such database."""
    pool = client.connection_pool
    other = redis.Redis.from_pool(
        redis.ConnectionPool(pool.connection_class, **{**pool.connection_kwargs, "db": db})
    )
    ask(other, [("PING",)])
    return other


def info(client: Any, section: str) -> dict[str, Any]:
    """Empty where the user may not ask."""
    with contextlib.suppress(redis.ResponseError):
        return dict(client.info(section))
    return {}


def ask(client: Any, requests: Sequence[tuple[object, ...]], atomic: bool = False) -> list[Any]:
    """The replies, with errors as values."""
    if isinstance(client, ClusterClient):
        return client.transact(requests) if atomic else client.ask(requests)
    return pipelined(client, requests, atomic)


def scan_pages(client: Any, pattern: bytes, count: int) -> Iterator[list[bytes]]:
    """A key may come twice."""
    if isinstance(client, ClusterClient):
        yield from client.scan_pages(pattern, count)
        return
    cursor = 0
    while True:
        cursor, keys = client.scan(cursor, pattern, count)
        yield keys
        if not cursor:
            return


def info_of_each(client: Any, section: str) -> list[dict[str, Any]]:
    """The `info` of its server, or of each primary that answers."""
    if not isinstance(client, ClusterClient):
        return [info(client, section)]
    found = []
    with contextlib.suppress(ToolError):
        for address in client.primaries():
            with contextlib.suppress(redis.ConnectionError, redis.TimeoutError):
                found.append(info(client.node(address), section))
    return found


def server_of(client: Any, key: bytes) -> Any:
    """A client of the one server that has the key now."""
    if not isinstance(client, ClusterClient):
        return client
    client.ask([("EXISTS", key)])
    return client.node(client.owner(key))


def fields(reply: Any) -> dict[str, Any]:
    """A RESP2 or RESP3 map, with its names as text."""
    pairs = reply.items() if isinstance(reply, dict) else zip(reply[::2], reply[1::2], strict=True)
    return {name.decode(): value for name, value in pairs}


def sketch_type(client: Any, key: bytes) -> str:
    return str(fields(client.execute_command("SKETCH.INFO", key))["type"].decode())


def has_code(reply: object, code: str) -> bool:
    """For the codes that redis-py has no class for, and so leaves as an error's first word."""
    return isinstance(reply, redis.ResponseError) and str(reply).partition(" ")[0] == code
