"""The only record of a run: typed events in SQLite, hash-chained, under a signed head."""

import json
import shutil
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from jumar.errors import Abstention, Rejection, UsageError, disk_full
from jumar.folders import overwrite
from jumar.store.chain import BREAK, Link, Row, first_fault
from jumar.store.locks import locked
from jumar.store.signing import PublicKey, SigningKey

FORMAT = 1
_SCHEMA = (
    """CREATE TABLE events (seq INTEGER PRIMARY KEY, run TEXT NOT NULL, type TEXT NOT NULL,
       subject TEXT NOT NULL, at TEXT NOT NULL, body TEXT NOT NULL, hash TEXT NOT NULL)""",
    "CREATE INDEX by_run ON events (run, type, seq)",
    "CREATE INDEX by_type ON events (type, seq)",
    "CREATE INDEX by_subject ON events (subject, type, seq) WHERE subject != ''",
    "CREATE TABLE head (signature TEXT NOT NULL)",
    "INSERT INTO head VALUES ('')",
    f"PRAGMA user_version = {FORMAT}",
)


class Event(BaseModel):
    """Something that happened. A released event gains only fields that have defaults."""

    model_config = ConfigDict(frozen=True, defer_build=True, validate_by_name=True, serialize_by_alias=True)

    type: ClassVar[str]

    @property
    def subject(self) -> str:
        """The key by which the event can be looked up, if it has one."""
        return ""


def stored_as(name: str, default: Any = ...) -> Any:
    """Declare a field of an event that a release stored under another name."""
    return Field(default, alias=name)


E = TypeVar("E", bound=Event)
E_co = TypeVar("E_co", bound=Event, covariant=True)


@dataclass(frozen=True)
class Entry(Generic[E_co]):
    seq: int
    run: str
    at: datetime
    event: E_co


class Ledger:
    """The ledger's file. Many threads and processes may use it at once."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._head_file = path.with_suffix(".head")  # kept apart, to detect a truncated database
        self._lock = threading.RLock()
        self._newest: Link | None = None
        self._own_head: tuple[Link, str] | None = None  # the last that was signed here, with its signature

    def append(self, run: str, event: Event) -> None:
        # json.dumps escapes the lone surrogates that stand for a file name's undecodable bytes.
        body = json.dumps(event.model_dump(), separators=(",", ":"), default=str)
        with self.transaction():
            if self._newest is None:
                self._mark_doubtful_head()
            self._insert(run, event.type, event.subject, body)

    def entries(
        self,
        *kinds: type[E],
        run: str | None = None,
        subject: str | None = None,
        newest_first: bool = False,
        limit: int = -1,
        offset: int = 0,
    ) -> list[Entry[E]]:
        by_type = {kind.type: kind for kind in kinds}
        index, conditions, values = "by_type", [f"type IN ({','.join('?' * len(kinds))})"], [*by_type]
        if run is not None:
            index, conditions, values = "by_run", [*conditions, "run = ?"], [*values, run]
        if subject is not None:
            index, values = "by_subject", [*values, subject]
            conditions.append("subject != '' AND subject = ?")
        rows = self.query(
            f"SELECT * FROM events INDEXED BY {index} WHERE {' AND '.join(conditions)}"
            f" ORDER BY seq {'DESC' if newest_first else 'ASC'} LIMIT ? OFFSET ?",
            [*values, limit, offset],
        )
        return [self.parse(row, by_type[row.type]) for row in map(Row._make, rows)]

    def rows(self, run: str, limit: int = -1, offset: int = 0) -> list[Row]:
        """Return a run's events as they are stored, whatever their type."""
        order = "SELECT seq FROM events WHERE run = ? ORDER BY seq LIMIT ? OFFSET ?"
        found = self.query(f"SELECT * FROM events WHERE seq IN ({order}) ORDER BY seq", [run, limit, offset])
        return [Row._make(row) for row in found]

    def parse(self, row: Row, kind: type[E]) -> Entry[E]:
        try:
            event = kind.model_validate(json.loads(row.body))
            return Entry(row.seq, row.run, datetime.fromisoformat(row.at), event)
        except (ValueError, TypeError) as error:
            message = f"Event {row.seq} of {self.path} cannot be read; run `jumar ledger verify`."
            raise Abstention("ledger-unreadable", message) from error

    def query(self, sql: str, values: Sequence[object] = ()) -> list[Any]:
        with self._guarded():
            return self._database.execute(sql, values).fetchall()

    def last(self) -> Link:
        rows = self.query("SELECT seq, hash FROM events ORDER BY seq DESC LIMIT 1")
        return Link(*rows[0]) if rows else Link()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Make the reads and appends in the block atomic, with no other writer between them."""
        with self._guarded():
            if self._database.in_transaction:
                yield
                return
            try:
                with self._database:
                    self._database.execute("BEGIN IMMEDIATE")
                    yield
                    if self._newest:
                        self._own_head = self._newest, self._newest.signature(self._key)
                        self.query("UPDATE head SET signature = ?", self._own_head[1:])
                if self._newest:
                    with suppress(OSError):  # an older head is still a valid one
                        overwrite(self._head_file, json.dumps(self._newest).ljust(100))
            finally:
                self._newest = None

    def verify(self, keys: Sequence[PublicKey] = (), *, since_run: str | None = None) -> int:
        """Return the number of events, or raise `Rejection` with the first fault."""
        saved_head = self._saved_head()
        try:
            with self._guarded(), self._database:
                self._database.execute("BEGIN")
                start = self._link_before(since_run) if since_run else Link()
                later = self._database.execute(
                    "SELECT * FROM events WHERE seq > ? ORDER BY seq", [start.seq or -1e18]
                )
                rows = map(Row._make, later)
                fault = first_fault(rows, self._signature(), saved_head, [self._key.public, *keys], start)
                if not (fault or since_run) and self.query("PRAGMA integrity_check") != [("ok",)]:
                    fault = "The ledger's file is damaged."
                events = self.last().seq
        except Abstention as error:
            if error.reason.code != "ledger-unreadable":
                raise
            fault = str(error)
        if fault:
            raise Rejection("ledger-tampered", fault)
        return events

    def close(self) -> None:
        with self._lock:
            if database := self.__dict__.pop("_database", None):
                database.close()

    def _insert(self, run: str, kind: str, subject: str, body: str) -> None:
        fields = (run, kind, subject, datetime.now(UTC).isoformat(), body)
        link = (self._newest or self.last()).extended(*fields)
        self.query("INSERT INTO events VALUES (?, ?, ?, ?, ?, ?, ?)", [link.seq, *fields, link.hash])
        self._newest = link

    def _mark_doubtful_head(self) -> None:
        """Record a break if the old head cannot be trusted, so that signing a new one hides no tampering."""
        saved_head, last, signature = self._saved_head(), self.last(), self._signature()
        found = self.query("SELECT hash FROM events WHERE seq = ?", [saved_head.seq])
        truncated = saved_head.seq > 0 and found != [(saved_head.hash,)]
        needs_no_proof = (last, signature) in ((Link(), ""), self._own_head)
        if truncated or not (needs_no_proof or last.signed(signature, [self._key.public])):
            self._insert("", BREAK, "", json.dumps({"signature": signature, "truncated": truncated}))

    def _link_before(self, run: str) -> Link:
        sql = "SELECT seq, hash FROM events WHERE seq = (SELECT min(seq) - 1 FROM events WHERE run = ?)"
        return next((Link(*row) for row in self.query(sql, [run])), Link())

    def _signature(self) -> str:
        return "".join(str(signature) for (signature,) in self.query("SELECT signature FROM head"))

    def _saved_head(self) -> Link:
        try:
            seq, digest = json.loads(self._head_file.read_bytes())
            return Link(int(seq), digest)
        except (OSError, ValueError, TypeError):
            return Link()

    @cached_property
    def _key(self) -> SigningKey:
        return SigningKey.of_user()

    @cached_property
    def _database(self) -> sqlite3.Connection:
        with locked(self.path.with_suffix(".lock")):  # turning WAL on does not wait for other openers
            database = sqlite3.connect(self.path, timeout=60, isolation_level=None, check_same_thread=False)
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version == 0:
                database.execute("PRAGMA journal_mode = WAL")
                database.executescript(f"BEGIN; {'; '.join(_SCHEMA)}; COMMIT")
        if version > FORMAT:
            raise UsageError("newer-format", f"{self.path} has format {version}, which needs a newer Jumar.")
        return database

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.DatabaseError as error:
            kind = str(getattr(error, "sqlite_errorname", ""))
            if kind == "SQLITE_FULL" or (
                kind == "SQLITE_CANTOPEN" and not shutil.disk_usage(self.path.parent).free
            ):
                raise disk_full(f"cannot write {self.path}") from error
            if kind.startswith("SQLITE_IOERR"):
                raise Abstention(
                    "disk-full", f"Cannot write {self.path}: {error}. Is the disk full?"
                ) from error
            raise Abstention("ledger-unreadable", f"Cannot use the ledger {self.path}: {error}.") from error
