"""The ACL categories, and the commands in each."""

import re
from functools import cache

from sketchd.commands.framework import declare
from sketchd.commands.framework.declare import Command

# Rules written for Redis may name these, though most hold no command here.
_REDIS_CATEGORIES = (
    "keyspace read write set sortedset list hash string array bitmap hyperloglog geo stream "
    "pubsub admin fast slow blocking dangerous connection transaction scripting "
    "bloom cuckoo cms topk tdigest json search timeseries"
)
# Redis's commands are @fast or @slow as they are there, so that a rule grants no more here. Of the
# sketches' commands, those whose cost grows with the sketch are @slow.
_SLOW = re.compile(
    r"(acl|client|command|config|latency|memory|module|script|slowlog)(\|.*)?"
    r"|copy|del|dump|eval.*|exec|randomkey|rename|scan|p?setex|m?set|(un)?subscribe"
    r"|pfcount|pfbounds|guard\.fetch|.*(merge|scandump|loadchunk|\.list)"
)
_FAST_THOUGH_DANGEROUS = ("lastsave", "role")
_BLOCKING = ("wait",)


def categories() -> list[str]:
    ours = [category for command in declare.ALL for category in command.categories()]
    return list(dict.fromkeys(_REDIS_CATEGORIES.split() + ours))


def commands_in(category: str) -> list[Command]:
    return [command for command in declare.ALL if category in _categories_of(command)]


@cache
def _categories_of(command: Command) -> list[str]:
    blocking = ["blocking"] if command.name in _BLOCKING else []
    is_slow = command.dangerous and command.name not in _FAST_THOUGH_DANGEROUS
    is_slow |= bool(blocking or _SLOW.fullmatch(command.name))
    return ["all", "slow" if is_slow else "fast", *blocking, *command.categories()]
