"""What a view is given, and what it gives back."""

import json
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict, TypeVar

from jumar.errors import JumarError, UsageError
from jumar.project import Project
from jumar.runs.blocks import PAGE_SIZE, Page, Paging

T = TypeVar("T")


class Window(TypedDict):
    limit: int
    offset: int


@dataclass(frozen=True)
class View:
    template: str
    values: dict[str, Any]


@dataclass(frozen=True)
class Redirect:
    path: str
    notice: str


class Resumer:
    """Goes on with runs in the background. If the console ends first, they are interrupted and resumable."""

    def __init__(self) -> None:
        self.problems: dict[str, str] = {}  # by run: why it could not be resumed
        self.endings = 0

    def resume(self, project: Project, run: str) -> None:
        self.problems.pop(run, None)
        threading.Thread(target=self._resume, args=(project, run), daemon=True).start()

    def _resume(self, project: Project, run: str) -> None:
        try:
            with Project.open(project.root) as own:
                own.resume(run)
        except (JumarError, OSError) as error:
            self.problems[run] = str(error)
        finally:
            self.endings += 1


@dataclass(frozen=True)
class PageRequest:
    project: Project
    query: Mapping[str, str] = field(default_factory=dict)
    form: Mapping[str, str] = field(default_factory=dict)
    resumer: Resumer = field(default_factory=Resumer)
    whole: bool = False  # a report has no pages

    @property
    def page_number(self) -> int:
        given = self.query.get("page", "")
        return max(int(given), 1) if given.isascii() and given.isdigit() and len(given) < 10 else 1

    @property
    def window(self) -> Window:
        """The `limit` and `offset` of a query, with one more row to tell whether a next page exists."""
        return {"limit": -1 if self.whole else PAGE_SIZE + 1, "offset": (self.page_number - 1) * PAGE_SIZE}

    def fetched(self, rows: Sequence[T]) -> Page[T]:
        """The page of rows that were read with `window`."""
        return (
            Page(rows, 1, False)
            if self.whole
            else Page(rows[:PAGE_SIZE], self.page_number, len(rows) > PAGE_SIZE)
        )

    @property
    def paging(self) -> Paging:
        return Paging(self.page_number, self.whole)

    def json_field(self, name: str) -> Any:
        """None where it was left empty."""
        try:
            return json.loads(self.form[name]) if self.form.get(name, "").strip() else None
        except (ValueError, RecursionError) as error:
            raise UsageError("bad-usage", f"The {name} is not JSON: {error}") from error
