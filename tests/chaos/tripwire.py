"""Runs a server that stops itself as a move reaches a step, since some last only a millisecond."""

import contextlib
import logging
import os
import runpy
import signal
import sys
from pathlib import Path

STEPS = ("marking", "copying", "catching up", "pausing", "swapping", "done")


class Tripwire:
    """The servers share its folder."""

    def __init__(self, folder):
        self.command = [sys.executable, "-m", "tests.chaos.tripwire", str(folder)]
        self._folder = folder
        self._report = folder / "tripped"

    def arm(self, step):
        self._report.unlink(missing_ok=True)
        (self._folder / step).touch()

    def tripped(self):
        """The source's process id and the target's name, once the source has stopped."""
        words = self._report.read_text().split() if self._report.exists() else []
        if len(words) != 2:
            return None
        state = Path(f"/proc/{words[0]}/stat").read_text().rpartition(")")[2].split()[0]
        return (int(words[0]), words[1]) if state == "T" else None

    def filter(self, record):
        if record.msg.startswith("Moving"):
            _, target, step = record.args
            with contextlib.suppress(FileNotFoundError):
                (self._folder / step.partition(",")[0]).unlink()
                self._report.write_text(f"{os.getpid()} {target}")
                os.kill(os.getpid(), signal.SIGSTOP)
        return True


if __name__ == "__main__":
    logging.getLogger("sketchd.cluster.source").addFilter(Tripwire(Path(sys.argv.pop(1))))
    runpy.run_module("sketchd", run_name="__main__")
