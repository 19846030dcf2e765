"""Reads settings from a conf file, the environment and flags, in Redis's syntax."""

import codecs
import difflib
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from sketchd.protocol.inline import UnbalancedQuotes, split_words
from sketchd.protocol.text import printable
from sketchd.server.config import redis_settings
from sketchd.server.config.kinds import OutputLimits, Repeated
from sketchd.server.config.settings import TABLE, Setting, Settings, StartError, find_setting

MAX_CONF_BYTES = 16 << 20
MAX_PROBLEMS = 100  # that are reported of one source

_PREFIX = "SKETCHD_"


class Directive(NamedTuple):
    place: str
    name: str
    words: list[str] | None  # None if its quotes are unbalanced


def read_settings(
    arguments: list[str], environment: Mapping[str, str] = os.environ
) -> tuple[Settings, Path | None]:
    """From `[conf-file] [--setting value …]`.

    Flags beat the environment, which beats the file.
    """
    settings = Settings()
    path, problems = None, []
    if arguments and not arguments[0].startswith("-"):
        path, arguments = Path(arguments[0]), arguments[1:]
        problems += apply(settings, line_directives(path, read_lines(path)).values())
        path = path.resolve()
    problems += apply(settings, _environment_directives(environment))
    refuse_if_any(problems + apply(settings, _flag_directives(arguments)))
    return settings, path


def words_of(setting: Setting, words: list[str]) -> list[str]:
    """Raises ValueError. Several words may come as one."""
    if setting.kind.several_words and len(words) == 1:
        return setting.kind.split(words[0]) or words
    return words


def apply(settings: Settings, directives: Iterable[Directive]) -> list[str]:
    """Gives what is wrong with any of them."""
    problems = []
    seen: set[str] = set()
    for place, name, words in directives:
        try:
            _apply_one(settings, name, words, seen)
        except ValueError as error:
            problems.append(f"{place}{error}")
        if len(problems) == MAX_PROBLEMS:
            return [*problems, "and perhaps more"]
    return problems


def _apply_one(settings: Settings, name: str, words: list[str] | None, seen: set[str]) -> None:
    if words is None:
        raise ValueError("unbalanced quotes")
    setting = find_setting(name)
    try:
        if setting is not None:
            value = setting.kind.read(words_of(setting, words))
            if setting.name in seen or isinstance(setting.kind, OutputLimits):
                value = setting.kind.combine(getattr(settings, setting.attribute), value)
            seen.add(setting.name)
            setattr(settings, setting.attribute, value)
            return
        if redis_settings.can_be_ignored(name, words):
            settings.ignored = tuple(dict.fromkeys([*settings.ignored, name.lower()]))
            return
    except ValueError as error:
        raise ValueError(f"{setting.name if setting else name.lower()} {error}") from None
    close = difflib.get_close_matches(name[:64].lower(), [*TABLE, *redis_settings.NAMES], 1, 0.8)
    hint = f"; did you mean '{close[0]}'?" if close else ""
    raise ValueError(f"unknown setting '{printable(os.fsencode(name))}'{hint}")


def refuse_if_any(problems: list[str]) -> None:
    if problems:
        raise StartError("\n".join(problems))


def read_lines(path: Path) -> list[bytes]:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_CONF_BYTES + 1)
    except OSError as error:
        raise StartError(f"cannot read the conf file {_shown(path)}: {error.strerror}") from None
    if len(content) > MAX_CONF_BYTES:
        limit = MAX_CONF_BYTES >> 20
        raise StartError(f"{_shown(path)} is over {limit} MB, too large for a conf file")
    if b"\0" in content:
        raise StartError(f"{_shown(path)} is not UTF-8 text")
    return content.removeprefix(codecs.BOM_UTF8).splitlines()


def line_directives(path: Path, lines: list[bytes]) -> dict[int, Directive]:
    """By the index of the line that gives each."""
    shown = _shown(path)
    directives = {}
    for index, line in enumerate(lines):
        if line.strip() and not line.lstrip().startswith(b"#"):
            place = f"{shown}, line {index + 1}: "
            try:
                name, *words = map(os.fsdecode, split_words(line))
                directives[index] = Directive(place, name, words)
            except UnbalancedQuotes:
                directives[index] = Directive(place, "", None)
    return directives


def _shown(path: Path) -> str:
    return printable(os.fsencode(path), 4096)


def _environment_directives(environment: Mapping[str, str]) -> Iterator[Directive]:
    for variable, value in environment.items():
        if not variable.startswith(_PREFIX):
            continue
        name = variable.removeprefix(_PREFIX).lower().replace("_", "-")
        # Other programs' variables share the prefix, but a misspelt setting must not be ignored.
        setting = find_setting(name)
        if not (setting or difflib.get_close_matches(name[:64], TABLE, 1, 0.9)):
            continue
        if name.endswith("port") and value.startswith("tcp://"):
            continue  # Kubernetes sets SKETCHD_PORT so, for a service named sketchd
        is_repeated = setting is not None and isinstance(setting.kind, Repeated)
        for line in value.strip().splitlines() if is_repeated else [value]:
            yield Directive(f"{printable(os.fsencode(variable))}: ", name, [line])


def _flag_directives(arguments: list[str]) -> list[Directive]:
    directives: list[Directive] = []
    for argument in arguments:
        if argument.startswith("--"):
            name, equals, value = argument[2:].partition("=")
            words = [value] if equals else []
            directives.append(Directive("", name, words))
        elif directives:
            words.append(argument)
        elif argument.startswith("-"):
            raise StartError("a setting is given by its whole name, as in --port 6380; see --help")
        else:
            raise StartError("only one conf file can be given; settings start with --")
    return directives
