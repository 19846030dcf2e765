"""A cluster whose servers use TLS with etcd, and TLS and a user of few rights with each other."""

from tests.cluster.rig import Cluster, Etcd, ask, key_in
from tests.server.test_access import tls_flags
from tests.support import free_port, wait_until


def test_slots_move_over_tls(tmp_path, new_server, certificates):
    etcd, url = Etcd(tmp_path / "etcd"), f"https://127.0.0.1:{free_port()}"
    files = {"cert": "server.pem", "key": "server.key", "trusted-ca": "ca.pem"}
    member = etcd.members[0]
    member.arguments += [f"--{kind}-file={certificates / name}" for kind, name in files.items()]
    member.arguments += ["--client-cert-auth", f"--listen-client-urls={member.url},{url}"]
    cluster = Cluster(etcd.start(), new_server)
    files = {"cert": "client.pem", "key": "client.key", "ca-cert": "ca.pem"}
    flags = [f"--cluster-etcd-{kind}-file={certificates / name}" for kind, name in files.items()]
    flags += ["--tls-replication", "yes", "--masteruser", "peer", "--masterauth", "secret"]
    flags += ["--user", "peer on >secret +repl +cluster|peer"]
    try:
        source, target, _ = (
            cluster.add(shard, *tls_flags(certificates, free_port()), *flags, urls=[url])
            for shard in "abb"
        )
        key = key_in(0, 99)
        assert ask(source, "CLUSTER ADDSLOTSRANGE 0 16383") == b"OK"
        assert ask(source, "BF.ADD", key, "x") == 1
        assert ask(source, "CLUSTER MOVE b 0 99") == b"OK"
        wait_until(lambda: ask(target, "BF.EXISTS", key, "x") == 1)
        assert ask(source, "DBSIZE") == 0
        cluster.dispose()
    finally:
        etcd.kill()
