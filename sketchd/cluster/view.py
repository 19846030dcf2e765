"""What this server knows of its cluster, and what follows from that for its gate.

It is stored in the data folder as `cluster`, in JSON, before anything rests on it. So a server
that restarts without etcd still knows its slots, and which of them it may have given away.
"""

import hashlib
import json
import zlib
from dataclasses import dataclass, field
from typing import Any

from sketchd.cluster.gate import ELSEWHERE, FENCED, PAUSED, REPLICATED, SERVED, SlotGate
from sketchd.cluster.layout import Address, ClusterError, Shard, Slot, SlotMap, encode
from sketchd.cluster.slots import SLOTS
from sketchd.engine.state import Engine

NOTE = "cluster"
VERSION = 1


@dataclass(frozen=True)
class Knowledge:
    node: str
    folder: str  # the id of the data folder that the node's data is in
    name: str  # of its shard
    map: SlotMap = field(default_factory=SlotMap)
    shards: dict[str, Shard] = field(default_factory=dict)  # by name
    is_bounded: bool = True  # it may have an heir, and so needs a term to take writes
    has_lost: bool = False  # writes that it once had, or it is new and has had none
    lacks_witness: bool = False  # it has resumed its term with an heir silent, and all others too

    @staticmethod
    def decode(note: bytes) -> "Knowledge":
        try:
            fields = json.loads(note)
            if fields.pop("version") > VERSION:
                raise ClusterError(f"the file {NOTE} in the data folder needs a newer sketchd")
            shards = {name: Shard.of(shard) for name, shard in fields["shards"].items()}
            return Knowledge(**{**fields, "map": SlotMap.of(fields["map"]), "shards": shards})
        except (ValueError, TypeError, KeyError, AttributeError):
            raise ClusterError(f"the file {NOTE} in the data folder is damaged") from None

    def fields(self) -> dict[str, Any]:
        shards = {name: shard.fields() for name, shard in self.shards.items()}
        return {**vars(self), "map": self.map.fields(), "shards": shards}

    def encode(self) -> bytes:
        fields = self.fields()
        if not self.lacks_witness:  # so that an upgrade can be rolled back
            del fields["lacks_witness"]
        return encode({"version": VERSION, **fields}) + b"\n"

    @property
    def shard(self) -> Shard | None:
        return self.shards.get(self.name)

    def is_primary(self) -> bool:
        """One that has lost writes leaves its place to an heir."""
        shard = self.shard
        is_named = shard is not None and shard.primary == self.node
        return is_named and not (self.has_lost and shard is not None and shard.heirs)

    def rulings(self) -> int:
        """A number that changes whenever any shard's fork is ruled on. It is 0 before that."""
        made = sorted(shard.rulings for shard in self.shards.values() if shard.rulings)
        return zlib.crc32(encode(made)) + 1 if made else 0

    def owner_of(self, slot: Slot) -> Shard | None:
        return next((shard for shard in self.shards.values() if shard.id == slot.owner), None)


def fixed(host: str, port: int, index: int, count: int) -> Knowledge:
    """Of `count` servers on consecutive ports, with equal shares of the slots for good."""
    shards, slots = {}, list[Slot]()
    for at in range(count):
        node, shard = (hashlib.sha1(b"%b %d" % (it, at)).hexdigest() for it in (b"node", b"shard"))
        shards[str(at)] = Shard(shard, node, {node: (host, port - index + at)})
        slots += [Slot().given_to(shard)] * (SLOTS * (at + 1) // count - len(slots))
    node = shards[str(index)].primary
    return Knowledge(node, "", str(index), SlotMap("fixed", tuple(slots)), shards, False)


class View:
    def __init__(self, engine: Engine, address: Address) -> None:
        self.address = address
        self.known = Knowledge("", "", "")
        self.runs = self.known.map.runs()
        self.replies: dict[Any, bytes] = {}  # of CLUSTER, for as long as they hold
        self.paused: frozenset[int] = frozenset()
        self.may_have_swapped = True  # the slots that are marked as leaving may have left
        self._engine = engine
        self._gate = engine.gate = SlotGate()

    def learn(self, known: Knowledge) -> None:
        self.known, self.runs, self.replies = known, known.map.runs(), {}
        self.apply()

    def pause(self, slots: frozenset[int]) -> None:
        """Requests for these wait, and those for any that were paused before go on."""
        self.paused = slots
        self.apply()

    def apply(self) -> None:
        known, shard = self.known, self.known.shard
        own, is_primary = shard.id if shard else None, known.is_primary()
        has_data = shard is not None and known.node in shard.heirs and not known.has_lost
        places = {it.id: it.address() for it in known.shards.values()}
        states, addresses = bytearray(), list[str]()
        for first, last, slot in self.runs:
            state = ELSEWHERE
            if slot.owner == own and is_primary:
                state = FENCED if slot.target and self.may_have_swapped else SERVED
            elif slot.owner == own and has_data:
                state = REPLICATED
            place = places.get(slot.owner, self.address)
            states += bytes([state]) * (last + 1 - first)
            addresses += ["" if place == self.address else "{}:{}".format(*place)] * (
                last + 1 - first
            )
        for number in self.paused:
            states[number] = PAUSED
        moving = [slot for _, _, slot in self.runs if slot.target]
        is_taking = any(slot.target == own for slot in moving)
        is_giving = any(slot.owner == own for slot in moving)
        self._gate.route(bytes(states), addresses)
        self._gate.is_primary = is_primary
        self._gate.is_moving = is_taking or is_giving or bool(self.paused)
        self._engine.holds_expiry = is_taking or bool(self.paused) or not is_primary
        self._engine.jobs.wake_all()
