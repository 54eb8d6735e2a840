"""The gate's results as JSON and JUnit XML, spooled to disk so that memory does not grow with the cases."""

import json
import re
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO, Any
from xml.sax.saxutils import escape, quoteattr

from jumar.sketch import Case, Sketch
from jumar.sketch.gate.runner import CaseOutcome, ProjectionRunner
from jumar.sketch.spec.lineage import Lineage
from jumar.text import printable

MAX_FAILURES_KEPT = 20


@dataclass
class GateReport:
    """The counts and first failures of one run of the gate. Every case's result is kept on disk."""

    name: str
    contradictions: list[tuple[str, str]]
    load_error: str
    _spool: IO[str]  # a line to each case: its seconds, then its JSON
    total: int = 0
    passed: int = 0
    compared: int = 0
    replayed: int | None = None  # None where the sketch has no predicate
    failures: list[CaseOutcome] = field(default_factory=list)  # the first few
    faults: list[str] = field(default_factory=list)  # of the sketch's text: conflicts and lost clauses
    notes: list[str] = field(default_factory=list)

    @property
    def green(self) -> bool:
        return self.passed == self.total and not (self.contradictions or self.load_error or self.faults)

    def add(self, outcome: CaseOutcome) -> None:
        self._spool.write(f"{outcome.seconds:.4f} {json.dumps(outcome.as_json())}\n")
        self.total += 1
        self.passed += outcome.passed
        self.compared += outcome.compare
        if self.replayed is not None:
            self.replayed += bool(outcome.replay)
        if not outcome.passed and len(self.failures) < MAX_FAILURES_KEPT:
            self.failures.append(outcome)

    def summary(self) -> dict[str, Any]:
        return {
            "sketch": self.name,
            "verdict": "admitted" if self.green else "rejected",
            "passed": self.passed,
            "total": self.total,
            "replay": self.replayed,
            "compare": self.compared,
            "contradictions": self.contradictions,
            "faults": self.faults,
            "notes": self.notes,
            "error": self.load_error or None,
        }

    def cases(self) -> Iterator[dict[str, Any]]:
        return (json.loads(case) for _, case in self._spooled())

    def write_json(self, out: IO[str]) -> None:
        out.write(json.dumps(self.summary(), indent=2).removesuffix("\n}") + ',\n  "cases": [')
        out.writelines(f"{',' if n else ''}\n    {case}" for n, (_, case) in enumerate(self._spooled()))
        out.write("\n  ]\n}\n")

    def write_junit(self, out: IO[str]) -> None:
        extra = {f"{one} and {other}": "They contradict each other." for one, other in self.contradictions}
        extra |= {"loads": self.load_error} if self.load_error and not self.total else {}
        extra |= {"SKETCH.md": "\n".join(self.faults)} if self.faults else {}
        tally = f'tests="{self.total + len(extra)}" failures="{self.total - self.passed + len(extra)}"'
        out.write('<?xml version="1.0" encoding="utf-8"?>\n<testsuites>\n')
        out.write(f"<testsuite name={quoteattr(_xml_safe(f'sketch {self.name}'))} {tally}>\n")
        for seconds, text in self._spooled():
            case = json.loads(text)
            out.write(self._test_case(case["id"], case["problems"], seconds))
        out.writelines(self._test_case(name, [problem], "0.0000") for name, problem in extra.items())
        out.write("</testsuite>\n</testsuites>\n")

    def _spooled(self) -> Iterator[list[str]]:
        self._spool.seek(0)
        return (line.rstrip().split(" ", 1) for line in self._spool)

    def _test_case(self, name: str, problems: list[str], seconds: str) -> str:
        text = _xml_safe("\n".join(problems))
        failure = f"<failure message={quoteattr(text[:200])}>{escape(text)}</failure>" if problems else ""
        names = f"classname={quoteattr(_xml_safe(f'sketches.{self.name}'))} name={quoteattr(_xml_safe(name))}"
        return f'<testcase {names} time="{seconds}">{failure}</testcase>\n'


@contextmanager
def run_gate(
    runner: ProjectionRunner, sketch: Sketch, cases: Iterable[Case] | None = None
) -> Iterator[GateReport]:
    """Run the cases, by default every enforced one. The report can be read until the context ends."""
    with tempfile.TemporaryFile("w+", encoding="utf-8") as spool:
        with runner.gate(sketch) as gate:
            report = GateReport(sketch.name, sketch.enforced.contradictions(), gate.load_error(), spool)
            lineage = Lineage(sketch)
            report.faults, report.notes = list(lineage.faults()), lineage.notes()
            report.replayed = 0 if gate.predicate else None
            for outcome in gate.run_all(sketch.enforced.values() if cases is None else cases):
                report.add(outcome)
        yield report


def _xml_safe(text: str) -> str:
    """Return the text without characters that XML forbids."""
    return re.sub("[\ufffe\uffff]", "\ufffd", printable(text))
