"""Owns the `sketchd` program's options, progress and messages. The work is in `tools`."""

import importlib
import sys

# Each is the module of that name here, with a click command `main`. Only the one that runs is
# imported, so that the server loads no more than serving needs.
SUBCOMMANDS = {
    "check": ("check", "Verify a data folder, or repair it."),
    "guard": ("guard", "Follow a table with a guard, or rebuild or verify one."),
    "import": ("import_", "Copy the sketches of a running Redis or sketchd."),
    "info": ("info", "List the sketches of a running server."),
    "load": ("load", "Feed a sketch from files or standard input."),
    "show": ("show", "Draw a sketch's answer, with its bounds."),
}


def main() -> None:
    name, *arguments = sys.argv[1:] or [""]
    if name in SUBCOMMANDS:
        module = importlib.import_module(f"sketchd.cli.{SUBCOMMANDS[name][0]}")
        module.main(arguments, prog_name=f"sketchd {name}")
    else:
        importlib.import_module("sketchd.cli.serve").main(sys.argv[1:], SUBCOMMANDS)
