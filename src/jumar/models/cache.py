"""Cache replies on disk, so that no query is paid for twice. Threads and processes may share the file."""

import hashlib
import json
import sqlite3
import threading
import weakref
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from jumar.errors import Abstention
from jumar.models.protocol import Completion, Model, Query, Wrapper
from jumar.usage import Usage

# The format's version is in the table's name, so two versions of Jumar can share one file.
_CREATE = """CREATE TABLE IF NOT EXISTS replies_v1 (
    key BLOB PRIMARY KEY, text TEXT NOT NULL, input_tokens INTEGER, output_tokens INTEGER, truncated INTEGER
)"""
_SELECT = "SELECT text, input_tokens, output_tokens, truncated FROM replies_v1 WHERE key = ?"
_INSERT = "INSERT OR IGNORE INTO replies_v1 VALUES (?, ?, ?, ?, ?)"
_KEYED_IF_SET = ("earlier", "stop", "cut_at")  # so that the replies that a release cached are still found
BUSY_SECONDS = 60


class CachedModel(Wrapper):
    def __init__(self, model: Model, file: Path, identity: Sequence[object]) -> None:
        """`identity` lists all that affects a reply, other than the model's name and the query."""
        self.model = model
        self._file = file
        self._identity = [model.name, *identity]
        self._lock = threading.Lock()
        self._query_locks: weakref.WeakValueDictionary[bytes, threading.Lock] = weakref.WeakValueDictionary()

    def complete(self, query: Query) -> Completion:
        fields = {name: value for name, value in vars(query).items() if value or name not in _KEYED_IF_SET}
        fields["temperature"] = float(query.temperature)
        key = hashlib.sha256(json.dumps([self._identity, fields], sort_keys=True).encode()).digest()
        with self._lock:
            query_lock = self._query_locks.setdefault(key, threading.Lock())
        with query_lock:  # threads with the same query wait for one reply
            if row := self._execute(_SELECT, key):
                return Completion(row[0], Usage(1, row[1], row[2]), cached=True, truncated=bool(row[3]))
            reply = self.model.complete(query)
            if reply.has_answer and not reply.refusal:
                tokens = reply.usage.input_tokens, reply.usage.output_tokens
                self._execute(_INSERT, key, reply.text, *tokens, reply.truncated)
            return reply

    def _execute(self, statement: str, *values: object) -> Any:
        try:
            with self._lock:
                return self._database.execute(statement, values).fetchone()
        except (sqlite3.Error, OSError) as error:
            problem = f"The reply cache {self._file} cannot be used ({error})."
            raise Abstention("cache-unusable", f"{problem} Delete it, or set `cache = false`.") from None

    @cached_property
    def _database(self) -> sqlite3.Connection:
        self._file.parent.mkdir(parents=True, exist_ok=True)
        database = sqlite3.connect(
            self._file, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
        )
        weakref.finalize(self, database.close)
        with suppress(sqlite3.OperationalError):  # another process is setting it right now
            database.execute("PRAGMA journal_mode = WAL")
        database.execute("PRAGMA synchronous = NORMAL")
        database.execute(_CREATE)
        return database
