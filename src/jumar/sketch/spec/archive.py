"""The archive of approved counterexamples, one file to each, and the regression set within it."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from jumar.errors import UsageError, explain
from jumar.sketch.cases.case import Case, FieldComparison, Output, digest
from jumar.sketch.spec.clauses import conflicts

M = TypeVar("M", bound=BaseModel)


class Approval(BaseModel):
    """Who approved something, when, and why."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    by: str
    at: str = ""
    why: str = ""


class Revision(BaseModel):
    """What became of the sketch's other clauses when a counterexample was added; `lineage` reads it."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    found: list[str] = []  # the clauses of which there was no record: the first sketch, and hand edits
    reworded: dict[str, list[str]] = {}  # the new wordings of each changed clause; none if it was removed
    open: list[str] = []  # those of its own clauses that are open questions, which anyone may remove
    relinked: list[Approval] = []  # who has since said that a clause was rewritten or removed on purpose


class Counterexample(Case):
    """An approved case that added a rule to the sketch, as its file in `archive/` holds it."""

    version: Literal[1] = 1
    expected: Output
    observed: Any = None  # what the projection gave instead
    proposed: str | None = None  # the claim of the case as it came, where a person corrected it
    approved: Approval
    sketch_approved: Approval | None = None
    clauses: list[str] = []  # what it added to the sketch
    revision: Revision | None = None  # None if the first release wrote the file
    handled_by: dict[str, list[str]] = {}  # the first lines that were written for it, by file
    generation: int | None = None
    regression: bool = True
    supersedes: list[str] = []  # keys
    retired: Approval | None = None

    @property
    def case(self) -> Case:
        return Case(**{name: getattr(self, name) for name in Case.model_fields})

    def new_key(self) -> str:
        """Return a name for its file that no counterexample on another git branch will have."""
        return f"{file_name(self.id)}-{digest(self.claim, self.rule, self.approved.model_dump())[:8]}"

    def serialised(self) -> bytes:
        always = {"version": self.version, "id": self.id, "rule": self.rule}
        fields = always | self.model_dump(exclude_defaults=True) | {"regression": self.regression}
        return f"{json.dumps(fields, indent=2, ensure_ascii=False)}\n".encode(errors="backslashreplace")


def file_name(case: str) -> str:
    """Return a case's id as a part of a file's name, which is safe on any file system."""
    return re.sub(r"[^a-z0-9]+", "-", case.lower())[:60].strip("-") or "case"


def parse_record(kind: type[M], content: bytes, path: str) -> M:
    """Return the content of one of a sketch's JSON files. Raise `UsageError` if it is damaged or too new."""
    try:
        fields = json.loads(content)
        if isinstance(fields, dict) and fields.get("version", 1) != 1:
            raise UsageError("newer-format", f"{path} has a format that needs a newer Jumar.")
        return kind.model_validate(fields)
    except ValidationError as error:
        problem = f" {explain(error)}"
    except json.JSONDecodeError as error:
        if merges := conflicts(error.doc):
            raise UsageError(
                "bad-archive", f"{path}:{merges[0].start}: resolve the merge conflict."
            ) from None
        problem = f"{error.lineno}: not JSON: {error.msg}"
    except (ValueError, RecursionError):
        problem = " not JSON in UTF-8"
    raise UsageError("bad-archive", f"{path}:{problem}. Restore the file from git.")


@dataclass(frozen=True)
class Archive:
    """A sketch's counterexamples by key, which is the name of each one's file."""

    entries: dict[str, Counterexample]
    comparison: FieldComparison

    @cached_property
    def superseded(self) -> dict[str, str]:
        """The key of each superseded counterexample, mapped to that of its successor."""
        return {old: key for key, entry in self.entries.items() for old in entry.supersedes}

    @cached_property
    def active(self) -> dict[str, Case]:
        """The enforced counterexamples, oldest first. Where two share an id, each has its key as id."""
        kept = [(key, e) for key, e in self.entries.items() if key not in self.superseded and not e.retired]
        uses = Counter(entry.id for _, entry in kept)
        return {
            key: entry.case.model_copy(update={"id": key}) if uses[entry.id] > 1 else entry.case
            for key, entry in sorted(kept, key=lambda pair: (pair[1].approved.at, pair[0]))
        }

    @property
    def regression(self) -> dict[str, Case]:
        """The active counterexamples that are in the regression set."""
        return {key: case for key, case in self.active.items() if self.entries[key].regression}

    def holds(self, case: Case) -> bool:
        """Say whether an active counterexample has the case's input and checked fields."""
        return case.claim in self.claims

    def has_replaced(self, case: Case) -> bool:
        """Say whether this case, under this id, was corrected, superseded or retired."""
        return (case.id, case.claim) in self.replaced

    def status(self, key: str) -> str:
        if key not in self.active:
            return "superseded" if key in self.superseded else "retired"
        return "regression" if self.entries[key].regression else "archived"

    def find(self, name: str) -> list[str]:
        """Return the keys of the counterexamples that have `name` as their key or id."""
        return [key for key, entry in self.entries.items() if name in (key, entry.id)]

    @cached_property
    def claims(self) -> set[str]:
        """The claims of the active counterexamples."""
        return {case.claim for case in self.active.values()}

    @cached_property
    def replaced(self) -> set[tuple[str, str | None]]:
        """The id and claim of each counterexample, active or not, also as it was before a correction."""
        return {(each.id, claim) for each in self.entries.values() for claim in (each.claim, each.proposed)}
