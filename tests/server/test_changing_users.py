import hashlib

import pytest

from tests.support import as_dict


@pytest.fixture
def own(new_server, tmp_path):
    conf = tmp_path / "sketchd.conf"
    conf.write_text("# ours\nuser old on >first ~* +@all\nslowlog-log-slower-than 0\n")
    return new_server(conf)


def test_changes_reach_open_connections(own):
    admin, user, listener = own.wire(), own.wire(), own.wire()
    assert admin("ACL SETUSER app on >secret ~* &* +@all") == b"OK"
    user("AUTH app secret"), listener("AUTH app secret"), listener("SUBSCRIBE news")
    user("MULTI"), user("BF.ADD k a")
    admin("ACL SETUSER app -bf.add resetchannels")
    assert user("EXEC")[0].startswith("NOPERM")
    assert listener.read_to_end() == b""
    admin("ACL SETUSER app off resetkeys ~a*")
    assert (user("PFADD a x"), user("PFADD b x")[:6]) == (1, "NOPERM")
    assert own.wire()("AUTH app secret").startswith("WRONGPASS")
    assert "secret" not in repr(admin("SLOWLOG GET 99"))
    assert admin("ACL DELUSER app app missing") == 1
    assert user.read_to_end() == b""
    assert admin("ACL DELUSER old default") == "ERR The 'default' user cannot be removed"
    assert admin("ACL USERS") == [b"default", b"old"]


def test_a_bad_rule_changes_nothing_and_shows_no_password(own):
    wire = own.wire()
    users = wire("ACL LIST")
    for name, rule in ("old", "hunter2"), ("new", "+hset"), ("a b", "on"), ("old", "~a\0"):
        error = wire("ACL", "SETUSER", name, "off", rule)
        assert error.startswith("ERR Error in ACL SETUSER") and "hunter2" not in error
    assert "at most 4096 rules" in wire("ACL", "SETUSER", "old", *["on"] * 4097)
    assert wire("ACL LIST") == users


def test_a_rewrite_keeps_them(own):
    wire = own.wire()
    wire("CONFIG SET requirepass required")
    wire("ACL", "SETUSER", "app", "on", ">secret", '~a "b"*', "%R~r", "+@read", "-get", "+get")
    wire("ACL SETUSER default -flushall")
    assert wire("CONFIG GET requirepass")[1] == b"required"
    wire("ACL SETUSER default >second")
    wire("ACL DELUSER old")
    users = wire("ACL LIST")
    assert wire("CONFIG REWRITE") == b"OK"
    wire = own.restart().wire()
    assert wire("PING").startswith("NOAUTH")
    assert wire("AUTH required") == wire("AUTH second") == b"OK"
    assert wire("ACL LIST") == users
    assert as_dict(wire("ACL GETUSER app"))["commands"] == b"-@all +@read +get"


@pytest.mark.parametrize("protocol", [2, 3])
def test_redis_py_reads_a_user_as_from_redis(own, real_redis, protocol):
    found = []
    for client in (own.client(protocol=protocol), real_redis.client(protocol=protocol)):
        client.acl_setuser(
            "app", True, passwords=["+pw"], categories=["+@read"], commands=["+set"], keys=["a*"]
        )
        found.append(client.acl_getuser("app"))
        assert client.acl_getuser("missing") is None
    assert found[0] == found[1]
    assert hashlib.sha256(b"pw").hexdigest() in repr(found[0])
