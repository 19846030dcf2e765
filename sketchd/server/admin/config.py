"""CONFIG: reading, changing and saving settings."""

import logging
import os
from functools import partial
from typing import Any

from sketchd.commands.framework.arguments import Arg, Block
from sketchd.commands.framework.call import Call
from sketchd.commands.framework.declare import Family
from sketchd.commands.framework.errors import SYNTAX, CommandError
from sketchd.commands.framework.glob import compile_glob
from sketchd.protocol.text import printable
from sketchd.server.admin.context import parts_of
from sketchd.server.config import resources
from sketchd.server.config.read import words_of
from sketchd.server.config.settings import (
    ALIASES,
    TABLE,
    Setting,
    Settings,
    StartError,
    find_setting,
)
from sketchd.server.config.write_back import rewrite_conf

log = logging.getLogger(__name__)

command = partial(Family("server"), admin=True, while_loading=True)

MAX_PATTERNS = 256
MAX_VALUE_BYTES = 16 * 1024  # a longer password could not be sent before AUTH


@command("CONFIG GET", "Give the settings whose names match.", Arg("pattern", "pattern", many=True))
def config_get(call: Call) -> None:
    """Users are not among them: see ACL LIST."""
    if len(call.args) - 2 > MAX_PATTERNS:
        raise CommandError(f"ERR CONFIG GET takes at most {MAX_PATTERNS} patterns")
    patterns = [compile_glob(pattern, ignore_case=True) for pattern in call.args[2:]]
    settings = parts_of(call).settings
    call.reply.value(
        {
            name: _shown(TABLE[ALIASES.get(name, name)], settings)
            for name in [*TABLE, *ALIASES]
            if name != "user" and any(matches(name.encode()) for matches in patterns)
        }
    )


@command(
    "CONFIG SET",
    "Change settings: all of those given, or none.",
    Block("data", Arg("setting"), Arg("value"), many=True),
)
def config_set(call: Call) -> None:
    """Paths and ports are fixed at the start. `template` takes one line, which replaces any
    with the same glob; a glob alone removes them."""
    if len(call.args) % 2:
        raise CommandError(SYNTAX)
    parts = parts_of(call)
    changes: dict[str, Any] = {}
    for name, raw in zip(call.args[2::2], call.args[3::2], strict=True):
        setting = find_setting(name[:64].decode("latin-1"))
        if setting is None:
            raise CommandError(
                f"ERR Unknown option or number of arguments for CONFIG SET - '{printable(name)}'"
            )
        try:
            if setting.attribute in changes:
                raise ValueError("duplicate parameter")
            changes[setting.attribute] = _new_value(setting, raw, parts.settings)
        except ValueError as error:
            raise CommandError(
                f"ERR CONFIG SET failed (possibly related to argument '{setting.name}') - {error}"
            ) from None
    for attribute, value in changes.items():
        setattr(parts.settings, attribute, value)
    parts.settings_changed()
    call.reply.ok()


@command("CONFIG REWRITE", "Save the settings to the conf file.")
def config_rewrite(call: Call) -> None:
    """Only the lines of settings that differ are touched. The file is replaced in one step, and is
    then readable by its owner alone."""
    parts = parts_of(call)
    if parts.conf_path is None:
        raise CommandError("ERR The server is running without a config file")
    if parts.settings.cluster_fixed:
        raise CommandError("ERR The servers of a local cluster share their config file; edit it")
    try:
        rewrite_conf(parts.conf_path, parts.settings)
    except (OSError, StartError) as error:
        reason = error.strerror if isinstance(error, OSError) else error
        log.warning("CONFIG REWRITE failed: %s", reason)
        raise CommandError(f"ERR Rewriting config file: {reason}") from None
    call.reply.ok()


@command("CONFIG RESETSTAT", "Zero the counters of INFO.")
def config_resetstat(call: Call) -> None:
    parts_of(call).info.reset_counters()
    call.reply.ok()


def _shown(setting: Setting, settings: Settings) -> str:
    if setting.name == "dir":
        return os.path.abspath(settings.dir)
    return setting.kind.shown(getattr(settings, setting.attribute))


def _new_value(setting: Setting, raw: bytes, settings: Settings) -> Any:
    if not setting.live:
        raise ValueError("can't set immutable config")
    if len(raw) > MAX_VALUE_BYTES:
        raise ValueError(f"is longer than {MAX_VALUE_BYTES} bytes")
    words = words_of(setting, [os.fsdecode(raw)])
    value = setting.kind.change(getattr(settings, setting.attribute), words)
    if setting.name == "maxclients" and (room := resources.make_room_for_clients(value)) < value:
        raise ValueError(f"the limit on open files leaves room for {room} clients")
    return value
