"""A patch as a person reviews it: its files, one file's lines, and several attempts side by side."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from jumar.console.diffs.drawing import FILES_PER_PAGE, FIRST_ROWS, Comparison, DrawnFile
from jumar.console.diffs.files import File
from jumar.console.request import PageRequest, View
from jumar.errors import UsageError
from jumar.runs.blocks import Page, Paging
from jumar.runs.report import Report
from jumar.runs.review import Attempt, Review

_TREE = re.compile(r"[0-9a-f]{40}([0-9a-f]{24})?")
_LINES = re.compile(r"([0-9]{1,9})-([0-9]{1,9})")


@dataclass(frozen=True)
class DrawnChange:
    comparison: Comparison
    page: Page[DrawnFile]


@dataclass(frozen=True)
class Versions:
    """One file, as each attempt has changed it."""

    file: File
    drawn: Sequence[DrawnFile | None]  # None where an attempt leaves it alone

    @property
    def are_alike(self) -> bool:
        return all(each and each.file.content == self.file.content for each in self.drawn)


@dataclass(frozen=True)
class SideBySide:
    attempts: Sequence[Attempt]
    comparisons: Sequence[Comparison]
    page: Page[Versions]


def change(request: PageRequest, run: str, before: str, after: str) -> View:
    report = request.project.report(run)
    return View("change.html", {"run": report.run, "change": draw(request, report, before, after)})


def file(request: PageRequest, run: str, before: str, after: str, key: str) -> View:
    report, lines = request.project.report(run), _LINES.fullmatch(request.query.get("lines", ""))
    comparison = _compare(request, report, before, after)
    drawn = comparison.draw_file(key, range(int(lines[1]), int(lines[2])) if lines else None)
    return View("file.html", {"run": report.run, "comparison": comparison, "drawn": drawn})


def draw(request: PageRequest, report: Report[Any], before: str, after: str) -> DrawnChange:
    """Return the change from one of the run's trees to another, with its findings, for `diff.change`."""
    comparison = _compare(request, report, before, after)
    page = _paging(request).of(comparison.files, FILES_PER_PAGE)
    return DrawnChange(
        comparison, Page(comparison.draw(page.items, whole=request.whole), page.number, page.more)
    )


def of_review(request: PageRequest, report: Report[Any], review: Review) -> dict[str, Any]:
    """Return the values of review.html."""
    since = review.revised if "since" in request.query else None
    return {
        "since": since,
        "change": draw(request, report, since or review.start, review.tree) if review.tree else None,
        "side_by_side": _side_by_side(request, review) if review.attempts else None,
    }


def _side_by_side(request: PageRequest, review: Review) -> SideBySide:
    trees = request.project.trees
    comparisons = [
        Comparison(trees, each.run, review.start, each.tree, each.marks) for each in review.attempts
    ]
    files = {file.path: file for each in comparisons for file in each.files}
    page = _paging(request).of(sorted(files.values(), key=lambda file: file.order), FILES_PER_PAGE)
    paths, rows = {file.path for file in page.items}, FIRST_ROWS // len(comparisons)
    columns = []
    for each in comparisons:
        own = each.draw([file for file in each.files if file.path in paths], whole=request.whole, rows=rows)
        columns.append({drawn.file.path: drawn for drawn in own})
    versions = [Versions(file, [column.get(file.path) for column in columns]) for file in page.items]
    return SideBySide(review.attempts, comparisons, Page(versions, page.number, page.more))


def _compare(request: PageRequest, report: Report[Any], before: str, after: str) -> Comparison:
    if not (_TREE.fullmatch(before) and _TREE.fullmatch(after)):
        raise UsageError("bad-usage", "The address names no two trees.")
    return Comparison(request.project.trees, report.run.id, before, after, report.marks(after))


def _paging(request: PageRequest) -> Paging:
    """Files are paged apart from the revisions, which share their page."""
    return PageRequest(request.project, {"page": request.query.get("files", "")}, whole=request.whole).paging
