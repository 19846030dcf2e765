"""A shard's folder that has served without its cluster, and may have writes that no shard has."""

import logging
from contextlib import suppress

from sketchd.cluster.layout import ClusterError
from sketchd.cluster.view import NOTE
from sketchd.storage.errors import reason_of
from sketchd.storage.storage import Storage

log = logging.getLogger(__name__)

_ABSENT = "cluster-absent"


async def begin(storage: Storage) -> None:
    """For a server with no etcd."""
    if storage.read_note(NOTE):
        log.warning("The data folder is a shard's, but cluster-etcd is not set, so it serves alone")
        with suppress(OSError):  # a full disk does not stop a start
            await storage.write_note(_ABSENT, b"1\n")


async def end(storage: Storage) -> None:
    """Before a sweep or a sync can delete those writes."""
    if storage.read_note(_ABSENT):
        try:
            name = await storage.set_aside()
            await storage.write_note(_ABSENT, b"")
        except OSError as error:
            raise ClusterError(f"cannot set this server's data aside: {reason_of(error)}") from None
        log.warning("This server has run outside its cluster, so its data is kept in %s", name)
