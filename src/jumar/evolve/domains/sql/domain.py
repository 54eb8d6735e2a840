"""BIRD and Spider as they are downloaded, or a list of questions about a user's own database."""

import os
import tempfile
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache, partial
from pathlib import Path
from typing import Protocol

from pydantic import AliasChoices, Field

from jumar.errors import UsageError, require_extra
from jumar.evolve.domains import Grade, Observation, Proxy, ProxyStatus, Source, Task
from jumar.evolve.domains.base import Fields, FileDomain, TaskGold, Text, Timeout, guest_files, limited_tools
from jumar.evolve.domains.sql.rows import QueryFailed, Rows, cut
from jumar.evolve.domains.sql.sqlite import Sqlite
from jumar.guest import Function, Guest, Limits, ToolError, Tools
from jumar.records.reader import Record
from jumar.text import count, excerpt, redacted

ROWS_FOR_A_JUDGE = 5
MAX_ERROR = 500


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


class SqlDomain(FileDomain):
    name = "sql"
    gold_fields = ("SQL", "query", "sql")
    effect_decides_grade = True  # so a judge need not compare two queries that give the same rows
    answer_kind = "SQL query"
    context_field = "schema"

    def __init__(self, source: Source) -> None:
        self.options = SqlOptions.from_options(source)
        if self.options.mask and not self.options.database:
            raise UsageError("bad-option", "The option mask needs the option database.")
        self._databases: dict[str, Database] = {}
        self._cached_run = lru_cache(maxsize=4096)(self._run_whole)
        super().__init__(source)

    def _task(self, record: Record) -> Task:
        asked, own = record.parse(Question), self.options.database
        name = "" if own else asked.db_id or ""
        if name not in self._databases:
            self._databases[name] = self._own_database() if own else Sqlite(_find(record, name), self._reader)
        database, hint = self._databases[name], asked.hint or ""
        fields = {"question": asked.question, "hint": hint, "schema": database.schema}
        return Task(asked.id or "", asked.question, fields | {"dialect": database.dialect, "database": name})

    def _own_database(self) -> Database:
        """Open the database that `--option database` names: a file, a URL, or `env:VARIABLE`."""
        place = self.options.database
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

    def _also_hidden(self) -> Sequence[Path]:
        """Return the user's own database, which a model may reach only through the limits and masks."""
        files = self._files() if self.options.database else []
        return [Path(f"{file}{suffix}") for file in files for suffix in ("", "-wal", "-journal")]

    def _reader(self) -> Guest:
        def code() -> Function:
            files = {f"sql/{n}": text for n, text in guest_files(__file__, "reader.py", "rows.py").items()}
            folders = {file.parent for file in self._files()}  # a WAL file may appear beside a database
            readable = folders if len(folders) < 3 else {folder.parent for folder in folders}
            return Function(files, "sql.reader:run", readable=list(readable))

        # Only Jumar's own code runs here, and SQL can open no other file.
        return self._guest("reader", code, Limits(seconds=self.options.timeout), hide=False)

    def tools(self, task: Task) -> AbstractContextManager[Tools]:
        def sql(query: str) -> list[list[object]]:
            database = self._databases[task.fields["database"]]
            try:
                return _shown(database.query(query, self.options.rows, whole=False))
            except QueryFailed as error:
                raise ToolError(excerpt(str(error), MAX_ERROR)) from None

        return nullcontext(limited_tools({"sql": sql}, self.options.timeout))

    def _run_whole(self, database: str, query: str, masked: bool) -> Rows:
        show = min(self.options.rows, ROWS_FOR_A_JUDGE)
        return self._databases[database].query(query, show, whole=True, masked=masked)

    def _observe(self, task: Task, answer: str) -> Observation:
        try:
            rows = self._cached_run(task.fields["database"], answer, True)
        except QueryFailed as error:
            return Observation([Proxy("runs", ProxyStatus.FAILED, excerpt(str(error), MAX_ERROR))])
        found = Proxy("finds-rows", ProxyStatus.PASSED)
        if all(cell is None for row in rows["shown"] for cell in row) and rows["count"] <= len(rows["shown"]):
            found = Proxy("finds-rows", ProxyStatus.UNCHECKED, "It finds nothing, which may be right.")
        head = f"{count(rows['count'], 'row')} of {', '.join(rows['columns'])}"
        effect = "\n".join([excerpt(head, 300), *(excerpt(repr(row), 300) for row in _shown(rows))])
        return Observation([Proxy("runs", ProxyStatus.PASSED), found], effect, rows["digest"][:16])

    def _gold(self, task: Task, record: Record) -> TaskGold | None:
        for query in map(record.values.get, self.gold_fields):
            if isinstance(query, str) and query.strip():
                return TaskGold(partial(self._grade, task, query), query)
        return None

    def _grade(self, task: Task, gold: str, answer: str) -> Grade:
        try:
            wanted = self._run_whole(task.fields["database"], gold, False)
        except QueryFailed as error:
            return Grade(None, f"The gold query fails: {error}")
        try:
            got = self._run_whole(task.fields["database"], answer, False)
        except QueryFailed as error:
            return Grade(False, excerpt(str(error), MAX_ERROR))
        if got["digest"] != wanted["digest"]:
            return Grade(False, f"Its {count(got['count'], 'row')} are not the gold's {wanted['count']:,}.")
        return Grade(True, "" if got["count"] else "The gold result is empty, so any empty result matches.")


def _shown(rows: Rows) -> list[list[object]]:
    return [[cut(cell) for cell in row] for row in redacted(rows["shown"])]


def _find(record: Record, name: str) -> Path:
    """Return a database's file as BIRD and Spider lay them out, such as `database/NAME/NAME.sqlite`."""
    if not name:
        raise record.error("the task has no db_id; for your own database give --option database=FILE_OR_URL")
    split, file = record.path.name.partition(".")[0], f"{name}/{name}.sqlite"
    folders = sorted(record.path.parent.glob("*database*"), key=lambda f: (not f.name.startswith(split), f))
    for folder in folders:
        for path in (folder / file, folder / folder.name / file):
            if name == Path(name).name and os.path.isfile(path):  # noqa: PTH113 (it never raises)
                return path
    raise record.error(f"there is no dev_databases/{file} or database/{file} beside it")
