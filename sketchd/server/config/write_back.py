"""Writes the running settings back to the conf file."""

import os
import tempfile
from pathlib import Path

from sketchd.server.config.kinds import as_line
from sketchd.server.config.read import apply, line_directives, read_lines, refuse_if_any
from sketchd.server.config.settings import TABLE, Setting, Settings, find_setting

_HEADING = b"# Added by CONFIG REWRITE"


def rewrite_conf(path: Path, settings: Settings) -> None:
    """A changed setting takes the place of its first line. Every other line stays as it is."""
    lines = read_lines(path)
    directives = line_directives(path, lines)
    written = Settings()
    refuse_if_any(apply(written, directives.values()))
    changed = {
        setting.name: _lines(setting, settings)
        for setting in TABLE.values()
        if getattr(settings, setting.attribute) != getattr(written, setting.attribute)
    }
    unplaced = dict(changed)
    kept = []
    for index, line in enumerate(lines):
        setting = find_setting(directives[index].name) if index in directives else None
        if setting is None or setting.name not in changed:
            kept.append(line)
        else:
            kept += unplaced.pop(setting.name, [])
    added = [line for each in unplaced.values() for line in each]
    if added and _HEADING not in kept:
        kept += [b"", _HEADING]
    _replace(path, b"".join(line + b"\n" for line in kept + added))


def _lines(setting: Setting, settings: Settings) -> list[bytes]:
    return [
        as_line([setting.name, *words]).encode()
        for words in setting.kind.lines(getattr(settings, setting.attribute))
    ]


def _replace(path: Path, content: bytes) -> None:
    descriptor, temporary = tempfile.mkstemp(prefix=f".{path.name}.", dir=path.parent)  # mode 600
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        os.replace(temporary, path)
    except OSError:
        os.unlink(temporary)
        raise
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)
