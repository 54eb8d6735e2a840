"""BIRD and Spider as they are downloaded, or a list of questions about a user's own database."""

import os
import tempfile
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from pathlib import Path
from typing import Protocol

from pydantic import AliasChoices, Field

from jumar.errors import UsageError, require_extra
from jumar.evolve.domains.base import Fields, FileDomain, Text, Timeout, beside, parse_options, rationed
from jumar.evolve.domains.protocol import Grade, Observation, Proxy, ProxyStatus, Source, Task
from jumar.evolve.domains.sql.rows import QueryFailed, Rows
from jumar.evolve.domains.sql.sqlite import Sqlite
from jumar.guest import Function, Guest, Limits, ToolError, Tools
from jumar.guest.protocol import require_text
from jumar.records.reader import Record
from jumar.text import clip, count

ROWS_FOR_A_JUDGE = 5
LONGEST_ERROR = 500


class SqlOptions(Fields):
    database: str = ""
    mask: str = ""
    rows: int = Field(100, ge=0, le=100_000)
    timeout: Timeout = 30  # BIRD's own


class Question(Fields):
    id: str | None = Field(None, validation_alias=AliasChoices("question_id", "id"))
    question: Text
    hint: str | None = Field(None, validation_alias=AliasChoices("evidence", "hint"))
    db_id: str | None = None


class Database(Protocol):
    dialect: str
    schema: str

    def query(self, query: str, show: int, *, whole: bool, masked: bool = True) -> Rows: ...


class SqlDomain(FileDomain[str]):
    name = "sql"
    gold_fields = ("SQL", "query", "sql")
    answer_kind = "SQL query"

    def __init__(self, source: Source) -> None:
        self.options = parse_options(SqlOptions, source)
        if self.options.mask and not self.options.database:
            raise UsageError("bad-option", "The option mask needs the option database.")
        self._databases: dict[str, Database] = {}
        self._whole = lru_cache(maxsize=4096)(self._run_whole)
        super().__init__(source)

    def _task(self, record: Record) -> Task:
        asked = record.parse(Question)
        name = "" if self.options.database else asked.db_id or ""
        if name not in self._databases:
            own = self.options.database
            self._databases[name] = self._own(own) if own else Sqlite(_find(record, name), self._reader)
        database, hint = self._databases[name], asked.hint or ""
        fields = {"question": asked.question, "hint": hint, "schema": database.schema}
        return Task(asked.id or "", asked.question, fields | {"dialect": database.dialect, "database": name})

    def _own(self, place: str) -> Database:
        if place.startswith("env:") and not (place := os.environ.get(place[4:], "")):
            raise UsageError("bad-option", f"The variable that {self.options.database} names is not set.")
        if place.startswith(("postgres://", "postgresql://")):
            require_extra("postgres", "psycopg", "PostgreSQL")
            from jumar.evolve.domains.sql.postgres import Postgres

            return Postgres(place, self.options.mask, self.options.timeout)
        if "://" in place:
            raise UsageError("bad-database", "The database should be a SQLite file or a postgresql:// URL.")
        database = Sqlite(Path(place).expanduser(), self._reader)
        if self.options.mask:
            folder = self._resources.enter_context(tempfile.TemporaryDirectory(prefix="jumar-masked-"))
            database.mask(self.options.mask, Path(folder).resolve() / "masked.sqlite")
        return database

    def _files(self) -> list[Path]:
        files = (one for one in self._databases.values() if isinstance(one, Sqlite))
        return [path for file in files for path in (file.path, file.shown_path)]

    def _private(self) -> Sequence[Path]:
        """A user's own database reaches a model only through the row limit and the masks."""
        files = self._files() if self.options.database else []
        return [Path(f"{file}{suffix}") for file in files for suffix in ("", "-wal", "-journal")]

    def _reader(self) -> Guest:
        def code() -> Function:
            files = {f"sql/{name}": text for name, text in beside(__file__, "reader.py", "rows.py").items()}
            folders = {file.parent for file in self._files()}  # a WAL file may appear beside a database
            return Function(
                files, "sql.reader:run", readable=[*(folders if len(folders) < 3 else _above(folders))]
            )

        # Only Jumar's own code runs here, and SQL can open no other file.
        return self._guest("reader", code, Limits(seconds=self.options.timeout), hide=False)

    def tools(self, task: Task) -> AbstractContextManager[Tools]:
        def sql(query: str) -> list[list[object]]:
            require_text(query=query)
            try:
                return self._databases[task.fields["database"]].query(query, self.options.rows, whole=False)[
                    "shown"
                ]
            except QueryFailed as error:
                raise ToolError(clip(str(error), LONGEST_ERROR)) from None

        return nullcontext(rationed({"sql": sql}, self.options.timeout))

    def _run_whole(self, database: str, query: str, masked: bool) -> Rows:
        show = min(self.options.rows, ROWS_FOR_A_JUDGE)
        return self._databases[database].query(query, show, whole=True, masked=masked)

    def _context(self, task: Task) -> str:
        return str(task.fields["schema"])

    def _observe(self, task: Task, answer: str) -> Observation:
        try:
            rows = self._whole(task.fields["database"], answer, True)
        except QueryFailed as error:
            return Observation([Proxy("runs", ProxyStatus.FAILED, clip(str(error), LONGEST_ERROR))])
        found = Proxy("finds-rows", ProxyStatus.PASSED)
        if all(cell is None for row in rows["shown"] for cell in row) and rows["count"] <= len(rows["shown"]):
            found = Proxy(
                "finds-rows", ProxyStatus.UNCHECKED, "It finds nothing, as a right answer also may."
            )
        head = f"{count(rows['count'], 'row')} of {', '.join(rows['columns'])}"
        effect = "\n".join([clip(head, 300), *(clip(repr(row), 300) for row in rows["shown"])])
        return Observation([Proxy("runs", ProxyStatus.PASSED), found], effect, rows["digest"][:16])

    def _key(self, record: Record) -> str | None:
        queries = (record.values.get(field) for field in self.gold_fields)
        return next((query for query in queries if isinstance(query, str) and query.strip()), None)

    def _reference(self, key: str) -> str:
        return key

    def _grade(self, task: Task, answer: str, key: str) -> Grade:
        try:
            wanted = self._run_whole(task.fields["database"], key, False)
        except QueryFailed as error:
            return Grade(None, f"The gold query fails: {error}")
        try:
            got = self._run_whole(task.fields["database"], answer, False)
        except QueryFailed as error:
            return Grade(False, clip(str(error), LONGEST_ERROR))
        if got["digest"] != wanted["digest"]:
            return Grade(False, f"Its {count(got['count'], 'row')} are not the gold's {wanted['count']:,}.")
        return Grade(
            True, "" if wanted["count"] else "The gold result is empty, so any empty result matches."
        )


def _above(folders: set[Path]) -> list[Path]:
    return list({folder.parent for folder in folders})


def _find(record: Record, name: str) -> Path:
    """Where BIRD and Spider keep a database: `dev_databases/NAME/NAME.sqlite`, `database/...` and so on."""
    if not name:
        raise record.error(
            "the task names no db_id; for your own database give --option database=FILE_OR_URL"
        )
    split = record.path.name.partition(".")[0]
    folders = sorted(record.path.parent.glob("*database*"), key=lambda f: (not f.name.startswith(split), f))
    for folder in folders:
        for file in (folder / name / f"{name}.sqlite", folder / folder.name / name / f"{name}.sqlite"):
            if name == Path(name).name and os.path.isfile(file):  # noqa: PTH113 (it never raises)
                return file
    raise record.error(
        f"there is no dev_databases/{name}/{name}.sqlite or database/{name}/{name}.sqlite beside it"
    )
