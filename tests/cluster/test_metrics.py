"""The metrics of cluster mode. tests/server/alert_cases.yml has the alerts' cases."""

import re

from tests.server.scraping import scrape
from tests.support import ROOT, free_port


def test_the_metrics_are_those_of_the_page_and_the_alerts(cluster):
    port = free_port()
    server = cluster.add("a", "--metrics-port", port)
    assert server.wire()("CLUSTER ADDSLOTSRANGE 0 99") == b"OK"
    found = {
        " ".join(labels).removeprefix("sketchd_cluster_"): value
        for labels, value in scrape(port).items()
        if labels[0].startswith("sketchd_cluster_")
    }
    assert found == {
        "info a": 1,
        "slots_assigned": 100,
        "shard_slots": 100,
        "slots_moving": 0,
        "is_primary": 1,
        "holds_term": 1,
        "term": 1,
        "heirs": 0,
        "etcd_ok": 1,
    }
    names = {name.split()[0] for name in found}
    page, alerts = ((ROOT / it).read_text() for it in ("docs/cluster.md", "conf/alerts.yml"))
    assert [name for name in names if f"`{name}`" not in page] == []
    assert set(re.findall(r"sketchd_cluster_(\w+)", alerts)) <= names
