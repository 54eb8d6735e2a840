"""A new method needs a plan, a loop and a line in the registry. docs/architecture.md shows this one."""

import sys
from contextlib import contextmanager
from types import SimpleNamespace

from jumar import Project, Verdict, verify_receipt
from jumar.console.report import report
from jumar.errors import Abstention
from jumar.integrations.summary import summary_of
from jumar.runs import lifecycle, registry
from jumar.runs.blocks import Facts
from jumar.runs.lifecycle import Ending, Loop, Plan
from jumar.runs.method import Method
from jumar.runs.report import Details, Report
from jumar.verdict import Reason


class CountPlan(Plan):
    file: str


class CountDetails(Details):
    lines: int = 0


class CountReport(Report):
    details_type = CountDetails

    def summary(self):
        yield Facts([("Lines", f"{self.details.lines} <lines>")])


class Count(Method):
    name, plan_type, report = "count", CountPlan, CountReport

    @contextmanager
    def prepare(self, run):
        def count():
            tree = run.context.repository.snapshot()
            if (content := run.context.trees.read(tree, run.plan.file)) is None:
                raise Abstention("no-file", f"There is no {run.plan.file}.")
            details = CountDetails(lines=len(content.splitlines()))
            return Ending(
                Verdict.ADMITTED, Reason("counted", "Counted."), details, tree, {"file": run.plan.file}
            )

        yield Loop(
            f"Count {run.plan.file}", count, lambda halt: Ending(halt.verdict, halt.reason, CountDetails())
        )


def test_a_new_method_resumes_is_signed_and_is_drawn_by_every_front_end(repo, monkeypatch):
    monkeypatch.setitem(sys.modules, "counting", SimpleNamespace(METHODS=[Count()]))
    monkeypatch.setitem(registry.FAMILIES, "count", registry.Family("counting", "Counts"))
    with Project.open(repo.root) as project:
        assert lifecycle.start(project, Count(), CountPlan(file="notes")).verdict is Verdict.ABSTAINED
        repo.write({"notes": "a\nb\n"})
        result = project.resume()
        assert (result.verdict, result.as_json()["lines"]) == (Verdict.ADMITTED, 2)
        assert verify_receipt(result.receipt).predicate["file"] == "notes"
        assert "2 &lt;lines&gt;" in report(project)
        assert "- ` 2 <lines> `" in summary_of(project.report(), "enforce")
