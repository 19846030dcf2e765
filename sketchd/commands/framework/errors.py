"""Error replies."""

from sketchd.trust.causes import Cause

SYNTAX = "ERR syntax error"
NOT_AN_INTEGER = "ERR value is not an integer or out of range"
WRONG_TYPE = "WRONGTYPE Operation against a key holding the wrong kind of value"
OUT_OF_MEMORY = "OOM command not allowed when used memory > 'maxmemory'."
HALF_DONE = "ERR the command failed midway, and may be partly applied; see the server's log"
DEPOSED = "READONLY A replica has been promoted, so this server confirms no add to a guard."


class CommandError(Exception):
    """Its text, which starts with the error's code, replaces whatever the handler had replied."""


class Refusal(CommandError):
    """The request is in order, and the server cannot take it now. Nothing has changed."""

    def __init__(self, cause: Cause, error: str) -> None:
        super().__init__(error)
        self.cause = cause


class Redirect(CommandError):
    """A cluster's client acts on its code, and may send the request again. It has not run."""


class UnknownCommand(CommandError):
    """In a log, it is the mark of a later version."""


def wrong_arity(name: str) -> CommandError:
    return CommandError(f"ERR wrong number of arguments for '{name}' command")
