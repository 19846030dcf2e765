"""One connection's requests, which are written ahead of their replies."""

from collections import deque
from typing import Any, NamedTuple

import redis

from sketchd.protocol.reply import Reply
from sketchd.tools.load.packing import pack
from sketchd.tools.load.targets import Target

_ITEMS_IN_FLIGHT = 16_384  # so that the server works while the next batch is read
_REQUESTS_IN_FLIGHT = 1024


class Request(NamedTuple):
    target: Target
    items: int
    start: list[bytes]
    words: list[bytes]
    is_resent: bool = False


class Lane:
    def __init__(self, client: Any) -> None:
        self._client = client.client()  # holds one connection until it is closed
        self._connection = self._client.connection
        self._items = 0
        self.unsent = Reply()
        self.in_flight: deque[Request] = deque()

    def queue(self, request: Request) -> None:
        pack(self.unsent, request.start, request.words)
        self.in_flight.append(request)
        self._items += request.items

    def write(self) -> int:
        """Gives the number of bytes."""
        if size := self.unsent.size:
            self._connection.send_packed_command([self.unsent.take()], False)
        return size

    def is_crowded(self) -> bool:
        count = len(self.in_flight)
        return count > _REQUESTS_IN_FLIGHT or (count > 2 and self._items > _ITEMS_IN_FLIGHT)

    def receive(self) -> tuple[Request, Any]:
        """The oldest request, and its reply or error."""
        try:
            reply = self._connection.read_response()
        except redis.ResponseError as error:
            reply = error
        request = self.in_flight.popleft()
        self._items -= request.items
        return request, reply

    def close(self) -> None:
        self._client.close()
