"""`sketchd [conf-file] [--setting value …]`: runs the server."""

import logging
import logging.handlers
import signal
import sys
import textwrap
from pathlib import Path

import uvloop

import sketchd
from sketchd.cli import usage
from sketchd.server.config import title
from sketchd.server.config.read import read_settings
from sketchd.server.config.settings import TABLE, Settings, StartError
from sketchd.server.observe.info import BUILD
from sketchd.server.server import Server

_LEVELS = {
    "debug": logging.DEBUG,
    "verbose": logging.DEBUG,
    "notice": logging.INFO,
    "warning": logging.WARNING,
    "nothing": logging.CRITICAL + 1,
}


class _LogFile(logging.handlers.WatchedFileHandler):
    def emit(self, record: logging.LogRecord) -> None:
        """A rotated file that cannot be reopened must not raise in the code that logs."""
        try:
            super().emit(record)
        except OSError:
            self.handleError(record)


def main(arguments: list[str], subcommands: dict[str, tuple[str, str]]) -> None:
    if "--help" in arguments or arguments == ["-h"]:
        print(_help(subcommands))
    elif arguments in (["--version"], ["-v"]):
        print(f"sketchd {sketchd.__version__} ({BUILD})")
    else:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # as in Redis, which log rotation expects
        try:
            clean = uvloop.run(_serve(*read_settings(arguments)))
        except StartError as error:
            sys.exit(f"sketchd: {error}")
        sys.exit(0 if clean else 1)


async def _serve(settings: Settings, conf_path: Path | None) -> bool:
    try:
        handler = (
            _LogFile(settings.logfile, errors="backslashreplace")
            if settings.logfile
            else logging.StreamHandler(sys.stdout)
        )
    except OSError as error:
        raise StartError(f"cannot open the logfile: {error}") from None
    logging.basicConfig(handlers=[handler], format="%(asctime)s %(levelname)s %(message)s")
    title.hide_secrets()
    server = Server(settings, conf_path)
    server.parts.follow_settings(
        lambda: logging.getLogger("sketchd").setLevel(_LEVELS[settings.loglevel])
    )
    return await server.run()


def _help(subcommands: dict[str, tuple[str, str]]) -> str:
    lines = usage.lines(subcommands)
    lines += [
        "",
        "Settings, with their defaults. SKETCHD_METRICS_PORT=9121 and the like also work.",
    ]
    for setting in TABLE.values():
        default = setting.default or '""'
        lines.append(f"  --{setting.name} {default}")
        lines += textwrap.wrap(setting.about, 96, initial_indent=" " * 6, subsequent_indent=" " * 6)
    return "\n".join(lines)
