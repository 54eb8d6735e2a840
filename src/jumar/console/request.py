"""What a view is given, and what it gives back."""

import json
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from jumar.errors import JumarError, UsageError
from jumar.project import Project
from jumar.records.outputs import from_typed, stated
from jumar.runs.blocks import Paging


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
    def paging(self) -> Paging:
        given = self.query.get("page", "")
        return Paging(
            max(int(given), 1) if given.isascii() and given.isdigit() and len(given) < 10 else 1, self.whole
        )

    def json_field(self, name: str) -> Any:
        """Return the form's field parsed as JSON, or None if it is empty."""
        try:
            return json.loads(self.form[name]) if self.form.get(name, "").strip() else None
        except (ValueError, RecursionError) as error:
            raise UsageError("bad-usage", f"The {name} is not JSON: {error}") from error

    def output_field(self, name: str) -> Any:
        """Return the form's field as a case states an output, or None if it is empty."""
        return stated(from_typed(self.json_field(name))) if self.form.get(name, "").strip() else None
