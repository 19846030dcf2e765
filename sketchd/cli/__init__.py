"""Owns the `sketchd` program's options, progress and messages. The work is in `tools`."""

import importlib
import os
import sys

# Each is the module of that name here, with a click command `main`. Only the one that runs is
# imported, so that the server loads no more than serving needs.
SUBCOMMANDS = {
    "check": ("check", "Verify a data folder, or repair it."),
    "cluster": ("cluster", "Show a cluster, move its slots, or run one on this machine."),
    "export": ("export", "Write the keys of a running server to a file."),
    "guard": ("guard", "Follow a table with a guard, or rebuild or verify one."),
    "import": ("import_", "Copy the sketches of a running Redis or sketchd, or of a file."),
    "info": ("info", "List the sketches of a running server."),
    "load": ("load", "Feed a sketch from files or standard input."),
    "show": ("show", "Draw a sketch's answer, with its bounds."),
}


def main() -> None:
    name, *arguments = sys.argv[1:] or [""]
    if name in SUBCOMMANDS:
        module = importlib.import_module(f"sketchd.cli.{SUBCOMMANDS[name][0]}")
        module.main(arguments, prog_name=f"sketchd {name}")
    elif _is_meant_as_command(name):
        importlib.import_module("sketchd.cli.usage").refuse(name, SUBCOMMANDS)
    else:
        importlib.import_module("sketchd.cli.serve").main(sys.argv[1:], SUBCOMMANDS)


def _is_meant_as_command(word: str) -> bool:
    """A bare word that names no file. With a dot or a slash it is taken for a conf file's path."""
    is_bare = word[:1] not in ("", "-") and not {".", os.sep} & set(word)
    return is_bare and (os.path.isdir(word) or not os.path.lexists(word))
