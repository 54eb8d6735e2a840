"""The known cases beside the archive: those that pass, repaired defects, and those that were set aside.

No file in `known/` is ever edited, and each is named by its content, so two branches merge with no conflict.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import combinations
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

from jumar.sketch.cases.case import Case, digest
from jumar.sketch.spec.archive import Approval, Archive, file_name, parse_record

CASES_PER_FILE = 1000

Status = Literal["passing", "defect", "dismissed", "superseded"]


class KnownFile(BaseModel):
    """One file in `known/`: some cases that passed, or a person's ruling on one case."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    version: Literal[1] = 1
    status: Status
    approved: Approval | None = None
    overrules: list[str] = []  # the keys of earlier rulings on the case
    cases: list[Case]

    @model_validator(mode="after")
    def _require_expected(self) -> Self:
        if self.status in ("passing", "defect") and any(case.expected is None for case in self.cases):
            raise ValueError('a case has no "expected"')
        return self

    @cached_property
    def claims(self) -> list[str]:
        return [case.claim for case in self.cases]

    def new_key(self) -> str:
        name = self.status if self.status == "passing" else f"{self.status}-{file_name(self.cases[0].id)}"
        return f"{name}-{digest(self.model_dump())[:12]}"

    def serialised(self) -> bytes:
        """Return the file, with one case to a line."""
        head = {"version": self.version} | self.model_dump(exclude_defaults=True, exclude={"cases"})
        cases = (json.dumps(c.model_dump(exclude_defaults=True), ensure_ascii=False) for c in self.cases)
        lines = ",\n".join(f"    {case}" for case in cases)
        opening = json.dumps(head, indent=2, ensure_ascii=False).removesuffix("\n}")
        return f'{opening},\n  "cases": [\n{lines}\n  ]\n}}\n'.encode(errors="backslashreplace")


@lru_cache(maxsize=4096)  # each of a cycle's candidates has the same files
def parse_known(content: bytes, path: str) -> KnownFile:
    return parse_record(KnownFile, content, path)


def passing_files(cases: Sequence[Case]) -> list[KnownFile]:
    starts = range(0, len(cases), CASES_PER_FILE)
    return [KnownFile(status="passing", cases=list(cases[n : n + CASES_PER_FILE])) for n in starts]


@dataclass(frozen=True, slots=True)
class KnownCase:
    case: Case
    claim: str
    key: str  # of its file
    file: KnownFile


@dataclass(frozen=True)
class Known:
    """A sketch's files in `known/`, by key, which is the name of each."""

    files: Mapping[str, KnownFile]
    archive: Archive

    @cached_property
    def guarded(self) -> dict[str, KnownCase]:
        """The repaired defects and passing cases that still hold and are not archived, by claim.

        Where one branch repaired a case and another dismissed it, it holds.
        """
        passing = (each for each in self.having("passing") if not self.sets_aside(each.case.id, each.claim))
        archive, guarded = self.archive, dict[str, KnownCase]()
        for each in (*self.having("defect"), *passing):
            if each.claim not in archive.claims and (each.case.id, each.claim) not in archive.replaced:
                guarded.setdefault(each.claim, each)
        return guarded

    def having(self, *statuses: Status) -> Iterator[KnownCase]:
        """Yield the cases of the files with one of these statuses, unless a later ruling overrules them."""
        for key, file in self.files.items():
            if file.status in statuses and key not in self._overruled:
                yield from (KnownCase(*pair, key, file) for pair in zip(file.cases, file.claims, strict=True))

    def sets_aside(self, name: str, claim: str) -> bool:
        """Say whether the case was dismissed, or under this id was corrected, superseded or retired."""
        return claim in self._dismissed or (name, claim) in self._superseded

    def ruling(self, status: Status, case: Case, approved: Approval | None) -> KnownFile:
        """Return the file for a person's ruling on a case, which overrules every earlier one on it."""
        claim = case.claim
        files = {key: file for key, file in self.files.items() if claim in file.claims}
        earlier = [key for key, file in files.items() if file.status != "passing"]
        stored = {one.id: one for file in files.values() for one in file.cases if one.claim == claim}
        cases = list(stored.values()) if stored and status == "superseded" else [case]
        return KnownFile(status=status, approved=approved, overrules=earlier, cases=cases)

    @cached_property
    def _overruled(self) -> set[str]:
        return {key for file in self.files.values() for key in file.overrules}

    @cached_property
    def _dismissed(self) -> set[str]:
        return {each.claim for each in self.having("dismissed")}

    @cached_property
    def _superseded(self) -> set[tuple[str, str | None]]:
        return {(each.case.id, each.claim) for each in self.having("superseded")} | self.archive.replaced


class EnforcedCases(dict[str, Case]):
    """Every case that a projection must pass, each with an id of its own.

    The active counterexamples come first, by their keys in the archive, and then the known cases, by claim.
    """

    def __init__(self, known: Known) -> None:
        super().__init__(known.archive.active)
        self._known, self._comparison = known, known.archive.comparison
        uses = Counter(case.id for case in (*self.values(), *(each.case for each in known.guarded.values())))
        for claim, each in known.guarded.items():
            case = each.case
            self[claim] = (
                case.model_copy(update={"id": f"{case.id[:190]}-{claim[:8]}"}) if uses[case.id] > 1 else case
            )

    def holds(self, case: Case) -> bool:
        """Say whether one of them has the case's input and checked fields."""
        return (claim := case.claim) in self._known.guarded or claim in self._known.archive.claims

    def contradicted_by(self, case: Case) -> list[str]:
        """Return the keys of those that expect another output for the case's input."""
        same_input = self._by_input.get(digest(case.input), [])
        return [key for key in same_input if self._comparison.disputed(case.checked, self[key].checked)]

    def contradictions(self) -> list[tuple[str, str]]:
        """Return the pairs of ids that no projection could both pass, as a merge may produce."""
        pairs = (pair for keys in self._by_input.values() for pair in combinations(keys, 2))
        cases = ((self[one], self[other]) for one, other in pairs)
        return [(a.id, b.id) for a, b in cases if self._comparison.disputed(a.checked, b.checked)]

    @cached_property
    def _by_input(self) -> Mapping[str, list[str]]:
        keys = defaultdict(list)
        for key, case in self.items():
            keys[digest(case.input)].append(key)
        return keys
