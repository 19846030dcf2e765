"""One of the two servers, and the care that nobody else's keys on it are deleted."""

import re
from contextlib import closing

from tests.comparison.link import Link


class Occupied(Exception):
    """The server holds keys that the comparison did not make, or will not say."""


class Side:
    def __init__(self, address):
        self.address = address
        self._words = set()  # all that were sent, as a spoilt request can make any of them a key
        self._keeper = Link(address)
        self._link = Link(address)

    def __call__(self, *words):
        if words[0].upper().startswith("FLUSH"):
            self.own_keys()
        self._words.update(words[1:])
        return self._link(*words)

    def converse(self, protocol, requests):
        with closing(Link(self.address)) as link:
            link("HELLO", str(protocol))
            return link.converse(requests)

    def start_over(self, protocol):
        self._link("RESET")
        self._link("HELLO", str(protocol))

    def _ask(self, *words):
        reply = self._keeper(*words)
        if reply.is_error:
            raise Occupied(f"{self.address} answers {words[0]} with {reply}")
        return reply.value

    def commands(self):
        """The flags of each command and subcommand, by a name such as `CLIENT ID`."""
        entries = [entry.value for entry in self._ask("COMMAND")]
        entries += [sub.value for entry in entries for sub in entry[9].value]
        return {
            entry[0].value.upper().replace("|", " "): {flag.value for flag in entry[2].value}
            for entry in entries
            if not entry[9].value
        }

    def own_keys(self):
        """Every key, by database; or Occupied."""
        self._ask("DBSIZE")  # refused by a server that is loading, whose INFO shows no keys yet
        found = {}
        for db, count in re.findall(r"db(\d+):keys=(\d+)", self._ask("INFO", "keyspace")):
            if int(count) <= len(self._words):
                self._ask("SELECT", db)
                found[db] = {key.value for key in self._ask("KEYS", "*")}
            if db not in found or found[db] - self._words:
                raise Occupied(f"{self.address} holds data in database {db}; give an empty peer")
        return found

    def delete(self, among=None):
        for db, keys in self.own_keys().items():
            if doomed := keys if among is None else keys & among:
                self._ask("SELECT", db)
                self._ask("DEL", *doomed)

    def close(self):
        self._keeper.close()
        self._link.close()
