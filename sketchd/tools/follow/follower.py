"""Prepares each session, stands by while another follower has the slot, and never gives up."""

import logging
import time
from typing import NoReturn

import redis

from sketchd.tools.client import has_code
from sketchd.tools.errors import ToolError
from sketchd.tools.follow import requirements
from sketchd.tools.follow.catalog import Table, read_table
from sketchd.tools.follow.database import Database, quoted
from sketchd.tools.follow.errors import DatabaseError, Interrupted, Refused
from sketchd.tools.follow.link import Link
from sketchd.tools.follow.locator import Locator
from sketchd.tools.follow.options import Options
from sketchd.tools.follow.publication import Publication
from sketchd.tools.follow.session import Session, Source
from sketchd.tools.follow.stream import Stream, connect_for_replication, slot_holder, slot_name
from sketchd.tools.follow.warden import Warden
from sketchd.tools.wording import shown

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.1, 3.0
_STANDBY_POLL_SECONDS = 0.2
_OWN_SLOT_SECONDS = 1.0  # in which the last session's slot is sure to go
_REPEAT_SECONDS = 60.0

_log = logging.getLogger(__name__)


class Follower:
    def __init__(self, options: Options) -> None:
        self._options = options
        self._locator = Locator(options.url, options.key, options.patience)
        self._has_connected = False  # from then on, a failed connection is tried again
        self._has_started = False  # and from then on, so is a refusal
        self._pause = _SHORTEST_PAUSE
        self._complaint, self._complained_at = "", 0.0
        self._warden: Warden | None = None

    def run(self) -> NoReturn:
        """Ends only by a failure at the start, or by an exception that a signal raises."""
        try:
            self._keep_trying()
        finally:
            if self._warden:
                self._warden.close()

    def _keep_trying(self) -> NoReturn:
        while True:
            try:
                self._attempt()
            except (ToolError, redis.RedisError, OSError) as error:
                if self._is_fatal(error):
                    raise
                self._has_connected = True
                self._complain(error)
                time.sleep(self._pause)
                self._pause = min(2 * self._pause, _LONGEST_PAUSE)

    def _is_fatal(self, error: Exception) -> bool:
        if self._has_started or isinstance(error, (Interrupted, redis.ReadOnlyError)):
            return False
        # redis-py drops the code of an ERR, and makes no class for it.
        is_mistake = type(error) is redis.ResponseError and not any(
            has_code(error, code) for code in ("MISCONF", "NOREPLICAS", "MASTERDOWN")
        )
        return isinstance(error, Refused) or is_mistake or not self._has_connected

    def _complain(self, error: Exception) -> None:
        text = str(error) if isinstance(error, ToolError) else f"sketchd: {error}"
        if text != self._complaint or time.monotonic() - self._complained_at > _REPEAT_SECONDS:
            self._complaint, self._complained_at = text, time.monotonic()
            key = shown(self._options.key)
            _log.warning("not following %s for now: %s", key, text, exc_info=error)

    def _attempt(self) -> None:
        options = self._options
        with self._connect() as control:
            requirements.check_server(control)
            url = self._locator.find()
            with Link(url, options.key, options.patience) as link:
                self._has_connected = True
                slot = slot_name(options.key, link.db)
                if slot_holder(control, slot):
                    self._stand_by(control, slot)
                    return  # the link may have broken meanwhile
                self._follow(control, slot, url, link)

    def _connect(self) -> Database:
        try:
            return Database(self._options, "follow")
        except DatabaseError as error:
            if "pg_hba.conf" not in str(error):
                raise
            raise Refused(
                f"{error}. Logical replication goes by the database's own line in pg_hba.conf, "
                "as in: host DATABASE ROLE ADDRESS scram-sha-256"
            ) from None

    def _stand_by(self, control: Database, slot: str) -> None:
        since, has_said = time.monotonic(), False
        if not self._has_started:  # so that a mistake shows now, and not when it must take over
            table = read_table(control, self._options.table, self._options.columns)
            requirements.check_table(table)
            requirements.check_access(control, table)
        while holder := slot_holder(control, slot):
            if not has_said and time.monotonic() - since > _OWN_SLOT_SECONDS * self._has_started:
                _log.info("Standing by, while %s streams from the slot %s", holder, slot)
                has_said = self._has_started = True
            time.sleep(_STANDBY_POLL_SECONDS)

    def _follow(self, control: Database, slot: str, url: str, link: Link) -> None:
        options = self._options
        publication = Publication(control, options.publication, default=slot)
        if self._warden is None:
            publication.withdraw_unsafe()  # now, as a refusal may end the process
            self._warden = Warden(options, slot)
        table = read_table(control, options.table, options.columns)
        requirements.check_table(table)
        requirements.check_access(control, table)
        requirements.check_room(control)
        facts = link.describe()
        if facts.get("type", b"guard") not in (b"guard", b"bloom"):
            raise Refused(f"{shown(options.key)} holds a {facts['type'].decode()}, not a guard")
        with connect_for_replication(options, requirements.STREAM, control) as sender:
            try:
                publication.withdraw_strangers(table)
            except Refused as refusal:
                _log.warning("%s", refusal, exc_info=refusal)
            source = Source(control, slot, table, publication, publication.prepare(table))
            if facts.get("trusted") and facts.get("max_lag") != options.max_lag_ms:
                # Until the first commit it would go on denying rows that nobody has added.
                _log.info('The guard was built without this --max-lag, and says "maybe" for now')
                link.reset()
            self._announce(table, slot)
            stream = Stream(sender, slot, publication.name, options.patience)
            session = Session(options, source, stream, url, link, self._locator)
            try:
                session.run(on_confirmed=self._note_start)
            finally:
                if session.has_rebuilt:
                    self._pause, self._complaint = _SHORTEST_PAUSE, ""

    def _note_start(self) -> None:
        self._has_started = True

    def _announce(self, table: Table, slot: str) -> None:
        columns = ", ".join(quoted(column.name) for column in table.columns)
        _log.info("Following %s (%s) through the slot %s", table.root.name, columns, slot)
        for column in table.columns:
            if column.ignores_case and not self._options.fold and not self._has_started:
                _log.warning(
                    "the database finds %s by other spellings too, which the guard will deny; "
                    "use --fold",
                    quoted(column.name),
                )
