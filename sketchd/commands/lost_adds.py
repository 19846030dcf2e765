"""A guard that has missed an add is no longer complete, whichever command the add came by."""

from sketchd.commands.call import Call
from sketchd.sketches.guard import Guard

_CAUSES = {
    "OOM": "the server was out of memory",
    "MISCONF": "the server could not write to disk",
    "NOREPLICAS": "too few replicas were connected",
}


def add_refused(call: Call, error: str) -> None:
    """The `refused=` hook of every command that can add to a guard."""
    guard = call.lookup(call.args[1])
    if isinstance(guard, Guard):
        cause = next(_CAUSES[code] for code in _CAUSES if error.startswith(code))
        guard.distrust(f"an add was refused: {cause}")
        if guard.changed:
            call.log_as(b"GUARD.DISTRUST", call.args[1], guard.reason.encode())
