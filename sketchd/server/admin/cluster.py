"""CLUSTER: what clients ask of the slots, and what `sketchd cluster` and other servers ask for."""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable, Iterable
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

from sketchd.cluster import report
from sketchd.cluster.layout import ClusterError, encode
from sketchd.cluster.slots import SLOTS, key_slot, slots_in
from sketchd.cluster.view import View
from sketchd.commands.framework import parse
from sketchd.commands.framework.arguments import Arg, Block, Flag, OneOf
from sketchd.commands.framework.call import Call
from sketchd.commands.framework.declare import Family
from sketchd.commands.framework.errors import SYNTAX, CommandError, wrong_arity
from sketchd.engine.transactions import session_of
from sketchd.protocol.reply import Reply
from sketchd.protocol.text import printable
from sketchd.server.admin.context import client_of, parts_of

if TYPE_CHECKING:
    from sketchd.cluster.cluster import Cluster
    from sketchd.server.clustering import Clustering

log = logging.getLogger(__name__)

command = Family("cluster")
connection_command = Family("connection")
changing_command = partial(command, admin=True, no_multi=True)

_RANGES = Block("range", Arg("start-slot", "integer"), Arg("end-slot", "integer"), many=True)
_SLOT = Arg("slot", "integer")

_running: set[asyncio.Task[None]] = set()


def _clustering(call: Call) -> "Clustering":
    clustering = parts_of(call).clustering
    if clustering is None:
        raise CommandError("ERR This instance has cluster support disabled")
    return clustering


def _view(call: Call) -> View:
    return _clustering(call).view


def _cluster(call: Call) -> "Cluster":
    cluster = _clustering(call).cluster
    if cluster is None:
        raise CommandError("ERR The slots of a local cluster are fixed")
    return cluster


@connection_command("READONLY", "In a cluster, read from this replica.", while_loading=True)
def readonly(call: Call) -> None:
    """Outside a cluster it does nothing, and nor does `READWRITE`."""
    session_of(call).reads_replicas = True
    call.reply.ok()


@connection_command("READWRITE", "Undo READONLY.", while_loading=True)
def readwrite(call: Call) -> None:
    session_of(call).reads_replicas = False
    call.reply.ok()


@connection_command("ASKING", "Do nothing, as no slot is ever half moved.")
def asking(call: Call) -> None:
    _clustering(call)
    call.reply.ok()


@command("CLUSTER SLOTS", "Give each range of slots, with its primary and replicas.")
def cluster_slots(call: Call) -> None:
    view, resp3 = _view(call), call.reply.resp3
    if resp3 not in view.replies:  # some clients ask at every redirection
        reply = Reply()
        reply.resp3 = resp3
        reply.value(report.slots(view))
        view.replies[resp3] = reply.take()
    call.reply.put(view.replies[resp3])


@command("CLUSTER SHARDS", "Give each shard's slots and servers.")
def cluster_shards(call: Call) -> None:
    """Only this server's own `replication-offset` is known."""
    call.reply.value(report.shards(_view(call), parts_of(call).replication.feed.offset))


@command("CLUSTER NODES", "Give a line for each server.")
def cluster_nodes(call: Call) -> None:
    """A replica that is not in step is left out, and so is a drained shard."""
    call.reply.verbatim("".join(f"{line}\n" for line in report.nodes(_view(call)).values()))


@command("CLUSTER SLAVES", "The older name of CLUSTER REPLICAS.", Arg("node-id"), admin=True)
@command("CLUSTER REPLICAS", "Give the lines of a primary's replicas.", Arg("node-id"), admin=True)
def cluster_replicas(call: Call) -> None:
    lines, node = report.nodes(_view(call)), printable(call.args[2])
    if node not in lines:
        raise CommandError(f"ERR Unknown node {node}")
    if "master - " not in lines[node]:
        raise CommandError("ERR The specified node is not a master")
    call.reply.value([line for line in lines.values() if f"slave {node} " in line])


@command("CLUSTER INFO", "Say whether every slot has an owner.")
def cluster_info(call: Call) -> None:
    fields = report.info(_view(call))
    call.reply.verbatim("".join(f"{name}:{value}\r\n" for name, value in fields.items()))


@command("CLUSTER MYID", "Give this server's id.")
def cluster_myid(call: Call) -> None:
    call.reply.value(_view(call).known.node)


@command("CLUSTER MYSHARDID", "Give its shard's id.")
def cluster_myshardid(call: Call) -> None:
    shard = _view(call).known.shard
    call.reply.value(shard and shard.id)


@command("CLUSTER KEYSLOT", "Give a key's slot.", Arg("key-name"))
def cluster_keyslot(call: Call) -> None:
    _clustering(call)
    call.reply.integer(key_slot(call.word(2)))


def _with_keys(call: Call, slot: int, use: Callable[[Iterable[bytes]], object]) -> None:
    """There is no index by slot, which would cost memory for every key."""
    _, first, others = call.scan(0, call.key_count())
    keys = (key for batch in chain([first], others) for key in batch if key_slot(key) == slot)
    call.reply.value(call.aside(call.key_count() >> 2, partial(use, keys), holding=False))


@command("CLUSTER COUNTKEYSINSLOT", "Count this server's keys in a slot.", _SLOT)
def cluster_countkeysinslot(call: Call) -> None:
    """It reads all the keys, as `KEYS` does, and so does `CLUSTER GETKEYSINSLOT`."""
    _clustering(call)
    if not 0 <= (slot := parse.integer(call.word(2))) < SLOTS:
        raise CommandError("ERR Invalid slot")
    _with_keys(call, slot, lambda keys: sum(1 for _ in keys))


@command("CLUSTER GETKEYSINSLOT", "Give some of them.", _SLOT, Arg("count", "integer"))
def cluster_getkeysinslot(call: Call) -> None:
    _clustering(call)
    slot, count = map(parse.integer, call.args[2:])
    if not 0 <= slot < SLOTS or count < 0:
        raise CommandError("ERR Invalid slot or number of keys")
    _with_keys(call, slot, lambda keys: list(islice(keys, count)))


@command("CLUSTER STATUS", "Give all that this server knows of its cluster, as JSON.", admin=True)
def cluster_status(call: Call) -> None:
    """It is for `sketchd cluster`, and its fields may change."""
    call.reply.bulk(encode(_clustering(call).status()))


def _reply_later(call: Call, work: Awaitable[Any]) -> None:
    """The work goes on if the client leaves."""
    client = client_of(call)

    async def run() -> None:
        try:
            result = await work
            reply = call.reply.ok if result is None else partial(call.reply.bulk, encode(result))
        except ClusterError as error:
            reply = partial(call.reply.error, f"ERR {error}")
        except Exception:
            log.exception("Fault in a CLUSTER command")
            reply = partial(call.reply.error, "ERR internal error; see the server's log")
        client.unblock(reply)

    client.block()
    task = asyncio.create_task(run())
    _running.add(task)
    task.add_done_callback(_running.discard)


def _slots(words: list[bytes]) -> frozenset[int]:
    if len(words) % 2 or len(words) > 2 * SLOTS:
        raise CommandError(SYNTAX)
    ends = [parse.integer_in(it, 0, SLOTS - 1, "ERR Invalid or out of range slot") for it in words]
    ranges = list(zip(ends[::2], ends[1::2], strict=True))
    if any(first > last for first, last in ranges) or sum(ends[1::2]) - sum(ends[::2]) >= SLOTS:
        raise CommandError("ERR A range of slots ends before it starts, or overlaps another")
    return slots_in(ranges)


@changing_command("CLUSTER ADDSLOTSRANGE", "Give this shard slots that have no owner.", _RANGES)
def cluster_addslotsrange(call: Call) -> None:
    _reply_later(call, _cluster(call).claim(_slots(call.args[2:])))


@changing_command("CLUSTER MOVE", "Move slots from this shard to another.", Arg("shard"), _RANGES)
def cluster_move(call: Call) -> None:
    """It replies when they have moved, or the move has failed. `sketchd cluster rebalance` and
    `drain` send it to a primary."""
    _reply_later(call, _cluster(call).move(printable(call.args[2]), _slots(call.args[3:])))


@changing_command(
    "CLUSTER DRAINED",
    "Say whether this shard is to have no slots.",
    OneOf("drained", Flag("YES"), Flag("NO"), optional=False),
)
def cluster_drained(call: Call) -> None:
    if (word := call.word(2)[:4].upper()) not in (b"YES", b"NO"):
        raise CommandError(SYNTAX)
    _reply_later(call, _cluster(call).set_drained(word == b"YES"))


@changing_command("CLUSTER RETIRE", "Mark a shard that has no slots as drained.", Arg("shard"))
def cluster_retire(call: Call) -> None:
    """Any server takes it, so `sketchd cluster drain` works though that shard is down."""
    _reply_later(call, _cluster(call).retire(printable(call.args[2])))


@changing_command("CLUSTER FORGET", "Take a lost replica out of this shard.", Arg("node-id"))
def cluster_forget(call: Call) -> None:
    """Only its primary takes it. A server that is still running joins again."""
    _reply_later(call, _cluster(call).forget(printable(call.args[2])))


@changing_command(
    "CLUSTER HANDOVER", "Have a replica take this primary's place.", Arg("node-id", optional=True)
)
def cluster_handover(call: Call) -> None:
    """No write is lost, and guards keep their trust."""
    if call.word_count() > 3:
        raise wrong_arity("cluster|handover")
    _reply_later(call, _cluster(call).source.hand_over(printable(b"".join(call.args[2:]))))


@changing_command("CLUSTER TAKEOVER", "Succeed a silent primary, whatever this server lacks.")
def cluster_takeover(call: Call) -> None:
    """It is for a shard that no server is fit to take by itself. The others then copy this one."""
    _reply_later(call, _cluster(call).take_over())


@changing_command(
    "CLUSTER PEER", "Ask another server's part in a move or an election.", Arg("json"), Arg("data")
)
def cluster_peer(call: Call) -> None:
    """It is for servers to send, and `masteruser` needs it. It can write to any key."""
    cluster, client = _cluster(call), client_of(call)
    try:
        request = dict(json.loads(call.word(2)))
    except (ValueError, TypeError, RecursionError):
        raise CommandError(SYNTAX) from None
    if request.get("do") == "begin":
        client.on_close.append(partial(cluster.target.forget, client))
    data = call.word(3)

    async def serve() -> object:
        try:
            return await cluster.serve(client, request, data)
        except (KeyError, TypeError, ValueError) as error:
            raise ClusterError(f"the request is malformed: {error!a:.200}") from None

    _reply_later(call, serve())
