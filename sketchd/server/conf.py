"""Reads settings from a conf file and from flags, in Redis's syntax."""

import codecs
import difflib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from sketchd.protocol.inline import UnbalancedQuotes, split_words
from sketchd.protocol.text import printable
from sketchd.server.errors import StartError
from sketchd.server.setting_kinds import OutputLimits
from sketchd.server.settings import TABLE, Settings, find_setting

MAX_CONF_BYTES = 16 << 20


class Directive(NamedTuple):
    place: str
    name: str
    words: list[str]


def read_settings(arguments: list[str]) -> tuple[Settings, Path | None]:
    """From `[conf-file] [--setting value …]`. A flag replaces the file's value."""
    settings = Settings()
    path = None
    if arguments and not arguments[0].startswith("--"):
        path, arguments = Path(arguments[0]), arguments[1:]
        _apply(settings, _file_directives(path))
    _apply(settings, _flag_directives(arguments))
    return settings, path


def _apply(settings: Settings, directives: Iterable[Directive]) -> None:
    seen = set()
    for place, name, words in directives:
        setting = find_setting(name)
        if setting is None:
            close = difflib.get_close_matches(name[:64].lower(), TABLE, 1, 0.8)
            hint = f"; did you mean '{close[0]}'?" if close else ""
            raise StartError(f"{place}unknown setting '{printable(os.fsencode(name))}'{hint}")
        if setting.kind.several_words and len(words) == 1:
            words = words[0].split() or words
        try:
            value = setting.kind.read(words)
        except ValueError as error:
            raise StartError(f"{place}{setting.name} {error}") from None
        if setting.name in seen or isinstance(setting.kind, OutputLimits):
            value = setting.kind.combine(getattr(settings, setting.attribute), value)
        seen.add(setting.name)
        setattr(settings, setting.attribute, value)


def _file_directives(path: Path) -> Iterator[Directive]:
    shown = printable(os.fsencode(path), 4096)
    try:
        with path.open("rb") as file:
            content = file.read(MAX_CONF_BYTES + 1)
    except OSError as error:
        raise StartError(f"cannot read the conf file {shown}: {error.strerror}") from None
    if len(content) > MAX_CONF_BYTES:
        raise StartError(f"{shown} is over {MAX_CONF_BYTES >> 20} MB, too large for a conf file")
    if b"\0" in content:
        raise StartError(f"{shown} is not UTF-8 text")
    for number, line in enumerate(content.removeprefix(codecs.BOM_UTF8).splitlines(), 1):
        if line.strip() and not line.lstrip().startswith(b"#"):
            place = f"{shown}, line {number}: "
            try:
                name, *words = map(os.fsdecode, split_words(line))
            except UnbalancedQuotes:
                raise StartError(f"{place}unbalanced quotes") from None
            yield Directive(place, name, words)


def _flag_directives(arguments: list[str]) -> list[Directive]:
    directives: list[Directive] = []
    for argument in arguments:
        if argument.startswith("--"):
            name, equals, value = argument[2:].partition("=")
            directives.append(Directive("", name, [value] if equals else []))
        elif directives:
            directives[-1].words.append(argument)
        else:
            raise StartError("only one conf file can be given; settings start with --")
    return directives
