"""A connection whose replies keep their RESP types, which client libraries blur."""

import socket
from typing import NamedTuple

from tests.support import pack

PATIENCE = 20  # seconds


class Lost(Exception):
    """A server closed the connection or did not answer."""


class Reply(NamedTuple):
    kind: str  # RESP's type mark; RESP2's nulls are "$-1" and "*-1"
    value: object  # text, or a list of replies

    @property
    def is_error(self):
        return self.kind == "-"

    @property
    def is_nested(self):
        return isinstance(self.value, list)

    def __str__(self):
        if self.is_nested:
            return f"{self.kind}[{', '.join(map(str, self.value))}]"
        return self.kind + self.value.encode("unicode_escape").decode()


class Link:
    """Words are Latin-1 text, so that they can be any bytes."""

    def __init__(self, address):
        self.address = address
        self._socket = socket.create_connection(address, timeout=PATIENCE)
        self._stream = self._socket.makefile("rb")
        self._given = {}  # what only this server can take back, by its placeholder

    def __call__(self, *words):
        try:
            self._send([words])
            reply = self._read()
        except OSError as error:
            raise Lost(f"{self.address} gave no reply to {words}: {error}") from None
        if words[0] == "DUMP" and reply.kind == "$":
            self._given["<payload>"] = reply.value
        elif words[0].endswith("SCANDUMP") and reply.kind == "*" and len(reply.value) == 2:
            self._given["<iterator>"], self._given["<chunk>"] = (it.value for it in reply.value)
        return reply

    def converse(self, requests):
        """Every reply up to the end of the connection, however many each request has."""
        replies = []
        try:
            self._send([*requests, ["RESET"], ["QUIT"]])  # with replies off, Redis does not quit
            while self._stream.peek(1):
                replies.append(self._read())
        except ConnectionResetError:
            pass  # an earlier QUIT left requests unread
        except OSError as error:
            raise Lost(f"{self.address} gave no end to {requests}: {error}") from None
        return Reply("*", replies)

    def _send(self, requests):
        filled = [[self._given.get(word, word) for word in words] for words in requests]
        self._socket.sendall(b"".join(pack(*[w.encode("latin-1") for w in it]) for it in filled))

    def _read(self):
        line = self._stream.readline().decode("latin-1")
        if not line:
            raise ConnectionError("it closed the connection")
        kind, text = line[0], line[1:-2]
        if kind in "$*" and text == "-1":
            return Reply(kind + text, "")
        if kind in "$=":
            return Reply(kind, self._stream.read(int(text) + 2)[:-2].decode("latin-1"))
        if kind in "*~>%":
            return Reply(kind, [self._read() for _ in range(int(text) * (1 + (kind == "%")))])
        return Reply(kind, text)

    def close(self):
        self._stream.close()
        self._socket.close()
