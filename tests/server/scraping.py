"""A server with metrics, and the means to scrape it."""

import http.client

from prometheus_client.parser import text_string_to_metric_families

from tests.support import ServerProcess, free_port


def watched_server(tmp_path_factory):
    port = free_port()
    server = ServerProcess(tmp_path_factory.mktemp("watched"), "--metrics-port", port).start()
    server.metrics_port = port
    yield server
    server.dispose()


def fetch(port, path="/metrics", method="GET"):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        connection.request(method, path)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


def scrape(port):
    """By name, followed by the labels' values in the order of their names."""
    return {
        (sample.name, *[sample.labels[name] for name in sorted(sample.labels)]): sample.value
        for family in text_string_to_metric_families(fetch(port)[1])
        for sample in family.samples
    }
