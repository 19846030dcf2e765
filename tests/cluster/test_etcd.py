"""The client of etcd's gateway, against a real etcd."""

import asyncio
import contextlib

import pytest

from sketchd.cluster.environment import Unreachable
from sketchd.cluster.etcd import Etcd as Client
from tests.cluster.rig import Etcd
from tests.replication.cluster import Proxy


def client_of(urls, prefix, login=("", "")):
    return Client(urls, prefix, login, None, 2)


async def test_a_swap_needs_the_expected_values_and_a_read_keeps_to_its_prefixes(etcd):
    client = client_of(etcd.urls, "/swaps/")
    assert await client.swap({"a/1": None}, {"a/1": b"x", "a0": b"y", "b/1": b"z", "a/2": b""})
    assert not await client.swap({"a/1": None}, {"a/1": b"lost"})
    assert not await client.swap({"a/1": b"x", "b/1": b"other"}, {"a/1": b"lost"})
    assert not await client.swap({"a/3": b"x"}, {"a/1": b"lost"})
    assert await client.swap({"a/1": b"x"}, {"b/1": b"new"})
    assert await client.read("a/", "b/") == {"a/1": b"x", "b/1": b"new"}
    await client.close()


async def test_calls_and_the_watch_leave_a_member_that_hangs(etcd):
    with contextlib.closing(Proxy(etcd.members[0])) as proxy:
        client = client_of([f"http://127.0.0.1:{proxy.port}", *etcd.urls], "/hanging/")
        changed = asyncio.Event()
        watch = asyncio.create_task(client.watch("a/", changed.set))
        await changed.wait()
        proxy.allow(0)
        with pytest.raises(Unreachable, match="timed out"):
            await client.read("a/")
        changed.clear()
        assert await client.swap({}, {"a/1": b"x"})
        await asyncio.wait_for(changed.wait(), 30)
        watch.cancel()
        await asyncio.gather(watch, return_exceptions=True)
        await client.close()


async def test_it_logs_in_again_when_its_token_is_void(tmp_path):
    etcd = Etcd(tmp_path)
    member = etcd.members[0]
    member.arguments.append("--bcrypt-cost=4")
    try:
        etcd.start()
        for path, body in {
            "user/add": {"name": "root", "password": "secret"},
            "role/add": {"name": "root"},
            "user/grant": {"user": "root", "role": "root"},
            "enable": {},
        }.items():
            assert member.ask(f"auth/{path}", body)
        for login in (("", ""), ("root", "wrong")):
            stranger = client_of(etcd.urls, "/p/", login)
            with pytest.raises(Unreachable, match="status 4"):
                await stranger.read("a/")
            await stranger.close()

        client = client_of(etcd.urls, "/p/", ("root", "secret"))
        assert await client.swap({"a/1": None}, {"a/1": b"x"})
        client._token = "expired.1"
        assert await client.swap({"a/1": b"x"}, {"a/1": b"y"})
        assert await client.read("a/") == {"a/1": b"y"}
        await client.close()
    finally:
        etcd.kill()
