"""How the program is called, for its help and for a mistyped subcommand."""

import difflib
import sys
from typing import NoReturn

from sketchd.tools.wording import shown, without_password


def lines(subcommands: dict[str, tuple[str, str]]) -> list[str]:
    forms = ["Usage: sketchd [conf-file] [--setting value ...]", "       sketchd COMMAND --help"]
    commands = [f"  {name:8}{about}" for name, (_, about) in subcommands.items()]
    return [*forms, "", "Commands:", *commands]


def refuse(word: str, subcommands: dict[str, tuple[str, str]]) -> NoReturn:
    close = difflib.get_close_matches(word[:64].lower(), [*subcommands, "--help", "--version"], 1)
    hint = f" Did you mean '{close[0]}'?" if close else ""
    error = f"Error: No such command or conf file '{shown(without_password(word))}'.{hint}"
    print(*lines(subcommands), "", error, sep="\n", file=sys.stderr)
    sys.exit(2)
