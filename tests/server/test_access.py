import hashlib
import socket
import ssl
import stat
import subprocess
import sys
from pathlib import Path

import pytest
import redis
from hypothesis import given
from hypothesis import strategies as st

from sketchd.commands.framework.declare import ALL, load_package
from sketchd.commands.framework.glob import compile_glob
from sketchd.protocol.request import Request
from sketchd.server.access.permissions import Patterns
from sketchd.server.access.user import User
from sketchd.server.access.users import Users
from sketchd.server.config.read import read_settings
from sketchd.server.config.settings import Settings, StartError
from tests.support import ROOT, ServerProcess, free_port, pack, run_sketchd

load_package("sketchd.server.admin")

NO_KEY = "NOPERM No permissions to access a key"
WRONG = "WRONGPASS invalid username-password pair or user is disabled."
USERS = [
    "reader on >read-secret ~app:* +@read +ping",
    f"writer on #{hashlib.sha256(b'write-secret').hexdigest()} ~app:* %R~shared:* &app.*"
    " +@all -@dangerous -bf.reserve +config|get",
    "retired off >old-secret allkeys allcommands",
]


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    users = [word for user in USERS for word in ("--user", *user.split())]
    folder = tmp_path_factory.mktemp("locked")
    server = ServerProcess(folder, "--requirepass=main-secret", *users, "--loglevel", "debug")
    yield server.start()
    server.dispose()


def logged_in(server, *credentials):
    wire = server.wire()
    assert wire("AUTH", *credentials) == b"OK"
    return wire


def test_nothing_runs_before_auth(locked):
    wire = locked.wire()
    for line in ("PING", "INFO", "MULTI", "BF.ADD app:b x", "SUBSCRIBE c", "ACL WHOAMI"):
        assert wire(line) == "NOAUTH Authentication required."
    assert wire("HELLO 3").startswith("NOAUTH")
    for line in ("AUTH no", "AUTH nobody x", "AUTH retired old-secret", "HELLO 3 AUTH reader x"):
        assert wire(line) == WRONG
    assert wire("AUTH", "nobody", "") == WRONG
    assert wire("AUTH main-secret") == b"OK"
    assert wire("AUTH reader wrong") == WRONG
    assert wire("ACL WHOAMI") == b"default"
    wire("RESET")
    assert wire("PING").startswith("NOAUTH")


@pytest.mark.parametrize("protocol", [2, 3])
def test_redis_py_logs_in(locked, protocol):
    client = locked.client(username="writer", password="write-secret", protocol=protocol)
    assert client.acl_whoami() in ("writer", b"writer")


def test_requests_are_small_until_auth_and_no_longer(locked):
    for request, problem in [(b"*11\r\n", b"multibulk"), (b"*1\r\n$16385\r\n", b"bulk")]:
        wire = locked.wire()
        wire.socket.sendall(request)
        assert wire.read_to_end() == b"-ERR Protocol error: unauthenticated %b length\r\n" % problem
    wire = locked.wire()
    wire.socket.sendall(pack("AUTH", "main-secret") + pack("ECHO", "x" * 20000))
    assert (wire.read(), len(wire.read())) == (b"OK", 20000)


def test_a_read_only_user_reads_its_own_keys(locked):
    logged_in(locked, "main-secret")("BF.ADD app:seen x")
    reader = logged_in(locked, "reader", "read-secret")
    assert reader("BF.EXISTS app:seen x") == 1
    assert reader("BF.EXISTS other x") == NO_KEY
    refusal = "NOPERM User reader has no permissions to run the 'bf.add' command"
    assert reader("BF.ADD app:seen y") == refusal


@pytest.mark.parametrize(
    "line",
    [
        "DEL app:a other",
        "EXISTS app:a other",
        "RENAME app:a other",
        "COPY other app:a",
        "PFCOUNT app:a other",
        "PFMERGE app:a app:b other",
        "CMS.MERGE app:a 2 app:b other WEIGHTS 1 1",
        "BF.ADD shared:a x",
    ],
)
def test_every_key_is_checked_inside_multi_too(locked, line):
    writer = logged_in(locked, "writer", "write-secret")
    assert writer(line) == NO_KEY
    writer("MULTI")
    assert writer(line) == NO_KEY
    assert writer("EXEC").startswith("EXECABORT")


def test_queued_commands_answer_to_the_user_at_the_time_that_they_run(locked):
    wire = logged_in(locked, "main-secret")
    for line in ("MULTI", "AUTH reader read-secret", "BF.ADD app:a x"):
        wire(line)
    done, refused = wire("EXEC")
    assert (done, refused[:6]) == (b"OK", "NOPERM")


def test_rules_apply_in_order(locked):
    writer = logged_in(locked, "writer", "write-secret")
    assert writer("BF.EXISTS shared:a x") == 0
    assert writer("CONFIG GET databases") == [b"databases", b"16"]
    for line in ("FLUSHALL", "CONFIG SET timeout 1", "BF.RESERVE app:r 0.1 10", "MONITOR"):
        assert writer(line).startswith("NOPERM User writer")
    assert writer("PUBLISH app.news x") == 0
    for line in ("PUBLISH news x", "SUBSCRIBE app.news news"):
        assert writer(line) == "NOPERM No permissions to access a channel"


def test_acl_list_shows_hashes_and_reads_back(locked):
    lines = [line.decode() for line in logged_in(locked, "main-secret")("ACL LIST")]
    assert len(lines) == 4
    assert not any("secret" in line for line in lines)
    for line in lines:
        _, name, *rules = line.split()
        assert User(name, rules).describe() == line


def test_passwords_are_shown_nowhere(locked):
    admin, monitor = logged_in(locked, "main-secret"), logged_in(locked, "main-secret")
    admin("CONFIG SET slowlog-log-slower-than 0")
    monitor("MONITOR")
    for line in (
        "AUTH main-secret",
        "AUTH main-secret swapped",
        "HELLO 2 AUTH default main-secret",
        "HELLO AUTH default main-secret",
        "CONFIG SET timeout 0 masterauth link-secret",
        "CONFIG SET masterauth two-secret words-secret x-secret",
        "CONFIG SET requirepas typo-secret",
        "MULTI",
        "AUTH main-secret",
        "EXEC",
        "ECHO end",
    ):
        admin(line)
    seen = list(iter(lambda: monitor.read().partition(b"] ")[2], b'"ECHO" "end"'))
    assert b'"AUTH" "(redacted)"' in seen
    slowlog = [entry[3] for entry in admin("SLOWLOG GET -1")]
    assert [b"CONFIG", b"SET", b"timeout", b"0", b"masterauth", b"(redacted)"] in slowlog
    assert "secret" not in f"{seen} {slowlog} {locked.log()} {admin('INFO everything')}"


@pytest.mark.skipif(sys.platform != "linux", reason="the title is rewritten on Linux")
def test_the_process_title_loses_its_passwords(locked):
    title = Path(f"/proc/{locked.process.pid}/cmdline").read_bytes()
    assert b"secret" not in title
    assert b"--port\0%d" % locked.port in title


def test_a_password_can_be_set_and_lifted_while_running(new_server):
    server = new_server()
    admin = server.wire()
    assert admin("CONFIG", "SET", "requirepass", "two words") == b"OK"
    assert admin("PING") == b"PONG"
    late = server.wire()
    assert late("PING").startswith("NOAUTH")
    logged_in(server, "default", "two words")
    admin("CONFIG", "SET", "requirepass", "")
    assert late("PING") == b"PONG"


@pytest.mark.parametrize(
    "rule",
    ["secret", "#secret", "<secret", "%W~secret", "(~secret", "+@nosuch", "-flushal", "+select|1"],
)
def test_an_unsupported_rule_is_refused_without_showing_a_password(rule):
    with pytest.raises(StartError, match="user app: rule 2 ") as refusal:
        Users(Settings(user=(("app", "on", rule),)))
    assert "secret" not in str(refusal.value)


def test_an_unsupported_rule_stops_the_start(tmp_path):
    result = run_sketchd("--dir", tmp_path, "--port", free_port(), "--user", "app on +@nosuch")
    assert result.returncode == 1
    assert result.stderr.count("\n") == 1
    assert "unknown command or category: +@nosuch" in result.stderr


_GLOB_TEXT = st.lists(st.sampled_from([b"a", b"b", b"*", b"?", b"[", b"]", b"\\"]), max_size=3)


@given(stems=st.lists(_GLOB_TEXT.map(b"".join), max_size=2), key=_GLOB_TEXT.map(b"".join))
def test_the_shortcut_for_prefixes_allows_only_what_the_globs_do(stems, key):
    globs = [stem + b"*" for stem in stems]
    matched = Patterns(globs).match(Request.of([key]), 0)
    assert matched == any(compile_glob(glob)(key) for glob in globs)


def test_a_category_grants_what_it_does_in_redis(wire, real_redis):
    redis = real_redis.wire()
    shared = set(wire("COMMAND LIST")) & set(redis("COMMAND LIST"))
    shared -= {name.partition(b"|")[0] for name in shared if b"|" in name}
    for category in set(redis("ACL CAT")) & set(wire("ACL CAT")):
        ours, theirs = (set(each("ACL", "CAT", category)) & shared for each in (wire, redis))
        assert ours == theirs, category


def test_redis_categories_are_known(real_redis):
    rules = [f"-@{category.decode()}" for category in real_redis.wire()("ACL CAT")]
    assert User("app", rules).describe().endswith(rules[-1])


def test_no_command_that_writes_or_administers_is_in_read():
    reading = [command for command in ALL if "read" in command.categories()]
    assert reading
    assert not [command.name for command in reading if command.write or command.admin]


@pytest.mark.parametrize(
    ("flags", "host", "is_shut_out"),
    [
        ("", "192.0.2.1", True),
        ("", "2001:db8::1", True),
        ("", "fe80::1%eth0", True),
        ("", "::ffff:192.0.2.1", True),
        ("--user app on >x", "192.0.2.1", True),
        ("", "127.0.0.1", False),
        ("", "::1", False),
        ("", "::ffff:127.0.0.1", False),
        ("", "", False),
        ("--requirepass x", "192.0.2.1", False),
        ("--user default off", "192.0.2.1", False),
        ("--protected-mode no", "192.0.2.1", False),
    ],
)
def test_protected_mode(flags, host, is_shut_out):
    settings = read_settings(flags.split(), {})[0]
    users = Users(settings)
    users.require_password(settings.requirepass)
    assert users.protects_from(host) is is_shut_out


def test_lifting_requirepass_restores_the_default_users_own_password():
    users = Users(read_settings(["--user", "default on >own ~* +@all"], {})[0])
    users.require_password("other")
    assert users.authenticate(b"default", b"own") is None
    users.require_password("")
    assert not users.is_open()
    assert users.authenticate(b"default", b"own") is users.default


def tls_flags(folder, port, key="server.key"):
    files = {"cert": "server.pem", "key": key, "ca-cert": "ca.pem"}
    return [f"--tls-port={port}", *[f"--tls-{it}-file={folder / files[it]}" for it in files]]


@pytest.mark.parametrize(
    ("policy", "admitted"),
    [("yes", ["client"]), ("optional", ["client", None]), ("no", ["client", "stranger", None])],
)
def test_tls_client_certificates(new_server, certificates, policy, admitted):
    port = free_port()
    server = new_server(*tls_flags(certificates, port), "--tls-auth-clients", policy)
    with socket.create_connection(("127.0.0.1", port)) as plain:
        plain.sendall(pack("PING"))
    for name in ("client", "stranger", None):
        own = {"ssl_certfile": f"{name}.pem", "ssl_keyfile": f"{name}.key"} if name else {}
        files = {option: certificates / file for option, file in own.items()}
        options = {"ssl": True, "ssl_ca_certs": certificates / "ca.pem", "retry": None}
        with redis.Redis("127.0.0.1", port, **options, **files) as client:
            if name in admitted:
                assert client.echo(b"x" * 1_000_000) == b"x" * 1_000_000
                assert client.client_info()["laddr"] == f"127.0.0.1:{port}"
            else:
                with pytest.raises((redis.ConnectionError, ssl.SSLError)):
                    client.ping()
    assert server.stop() == 0
    assert "Traceback" not in server.log()


@pytest.mark.parametrize(
    ("key", "reason"),
    [("client.key", "key values mismatch"), ("none", "No such file or directory")],
)
def test_a_bad_key_gets_one_line(tmp_path, certificates, key, reason):
    flags = tls_flags(certificates, free_port(), key)
    result = run_sketchd("--dir", tmp_path, "--port", 0, *flags)
    assert result.stderr == f"sketchd: cannot load tls-cert-file and tls-key-file: {reason}\n"


def test_a_unix_socket(new_server, tmp_path_factory):
    path = tmp_path_factory.mktemp("s") / "s"
    server = new_server("--unixsocket", path, "--unixsocketperm", "660")
    assert stat.S_IMODE(path.stat().st_mode) == 0o660
    rival = run_sketchd("--dir", path.parent / "rival", "--port", 0, "--unixsocket", path)
    assert "Address already in use" in rival.stderr
    server.kill()
    health_check = [sys.executable, ROOT / "conf" / "healthcheck.py"]
    options = {"env": {"SKETCHD_UNIXSOCKET": str(path)}, "capture_output": True}
    assert subprocess.run(health_check, **options).returncode == 1
    server.start()
    assert subprocess.run(health_check, **options).returncode == 0
    with redis.Redis(unix_socket_path=str(path)) as client:
        assert client.client_info()["flags"] == "U"
    assert server.stop() == 0
    assert not path.exists()


def test_a_file_at_the_sockets_path_is_left_alone(tmp_path_factory):
    path = tmp_path_factory.mktemp("s") / "s"
    path.write_text("precious")
    result = run_sketchd("--dir", path.parent / "data", "--port", 0, "--unixsocket", path)
    assert (result.returncode, path.read_text()) == (1, "precious")
