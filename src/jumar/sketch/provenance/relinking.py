"""`relink`: records that a person rewrote or removed a counterexample's clause on purpose."""

from collections.abc import Sequence
from datetime import UTC, datetime

from jumar.errors import UsageError
from jumar.runs.lifecycle import Ending
from jumar.sketch import SketchContext
from jumar.sketch.method import SketchCommand, SketchRun
from jumar.sketch.report import SketchDetails
from jumar.sketch.spec.archive import Approval, Revision
from jumar.sketch.spec.lineage import Lineage
from jumar.store import Result
from jumar.text import clip, some


def relink(
    workshop: SketchContext, name: str, counterexample: str, lines: Sequence[int], *, by: str, why: str = ""
) -> Result:
    """Link a counterexample's missing clauses to those on `lines`, or to none. Its case stays enforced."""
    sketch = workshop.read(name)
    lineage, archive = Lineage(sketch), sketch.archive
    keys = [key for key in archive.find(counterexample) if key in archive.active]
    if len(keys) != 1:
        known = some([archive.active[key].id for key in keys or archive.active], 10) or "none"
        raise UsageError(
            "no-counterexample", f"{counterexample!r} must name one active counterexample: {known}."
        )
    if not (missing := lineage.traces[keys[0]].lost or lineage.unexplained(keys[0])):
        raise UsageError(
            "no-clause", f"No clause of {counterexample} is missing. Edit {sketch.text_path} first."
        )
    if not lines and not why.strip():
        raise UsageError("bad-usage", "Say why with --text.")
    wordings = [_clause_at(lineage, line) for line in lines]
    approval = Approval(by=by, at=datetime.now(UTC).isoformat(timespec="milliseconds"), why=why)
    revision = archive.entries[keys[0]].revision or Revision(found=lineage.unrecorded)
    changes = {
        "reworded": revision.reworded | dict.fromkeys(missing, wordings),
        "relinked": [*revision.relinked, approval],
    }

    def work(run: SketchRun) -> Ending:
        relinked = sketch.amended(keys, revision=revision.model_copy(update=changes))
        run.history.write(run.journal, sketch, relinked, "relinked", case=counterexample, by=by)
        run.details = SketchDetails(files=[sketch.archive_path(keys[0])])
        now = (
            f'now reads "{clip(" ".join(wordings), 300)}"'
            if lines
            else "is removed. The case stays enforced."
        )
        return run.admit("relinked", f"The clause of {counterexample} {now}")

    return SketchCommand("relink", workshop, work).start(name)


def _clause_at(lineage: Lineage, line: int) -> str:
    for clause in lineage.clauses:
        if clause.line <= line <= clause.last_line:
            return clause.text
    raise UsageError("no-clause", f"{lineage.sketch.text_path}:{line} is in no clause.")
