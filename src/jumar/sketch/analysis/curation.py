"""`curate` and `audit`: what the regression set needs, and what it misses."""

import re
from collections.abc import Collection, Sequence

from jumar.errors import Rejection
from jumar.runs.lifecycle import Ending
from jumar.sketch.analysis.mutants import MutantResult, code_of, run_mutants
from jumar.sketch.analysis.mutations import numbers_in
from jumar.sketch.context import SketchContext
from jumar.sketch.decisions.ruling import amended
from jumar.sketch.events import Roles
from jumar.sketch.gate.runner import ProjectionRunner
from jumar.sketch.history import History
from jumar.sketch.method import AUDIT, CURATE, SketchRun
from jumar.sketch.provenance.links import links
from jumar.sketch.report import AuditDetails, CuratedCase, CurateDetails
from jumar.sketch.roles.advisers import CodeAudit
from jumar.sketch.spec.definition import Sketch
from jumar.store.runs import Result, Watcher, unwatched
from jumar.text import count, some
from jumar.verdict import Reason, Verdict


def small_cover(
    keys: Sequence[str], rejections: Sequence[Collection[str]], pinned: Collection[str]
) -> list[str]:
    """Return keys that meet every non-empty set of `rejections`, with none to spare. Ties go in order."""
    chosen = [key for key in keys if key in pinned]
    wanted = [set(each) for each in rejections if each]
    while open_ := [each for each in wanted if each.isdisjoint(chosen)]:
        chosen.append(max(keys, key=lambda key: sum(key in each for each in open_)))
    for key in reversed(chosen.copy()):
        if key not in pinned and all(each & (set(chosen) - {key}) for each in wanted):
            chosen.remove(key)
    return [key for key in keys if key in chosen]


def curate(
    context: SketchContext,
    name: str,
    roles: Roles | None = None,
    *,
    apply: bool = False,
    watch: Watcher = unwatched,
) -> Result:
    """Find a small regression set that rejects every known wrong projection, and with `apply` adopt it."""
    sketch, history = context.read(name), History(context, name)
    _require_green(context.runner(roles), sketch)

    def work(run: SketchRun) -> Ending:
        run.journal.note("Trying wrong projections")
        tried, standing = list(run_mutants(history, run.context.runner(), sketch)), sketch.archive.standing
        pinned, now = _pinned(sketch, tried), sketch.archive.regression
        keys = small_cover(list(standing), [trial.failures for trial in tried], pinned)
        spare = [key for key in standing if key not in keys]
        edits = {
            **amended(sketch, [key for key in keys if key not in now], regression=True),
            **amended(sketch, [key for key in spare if key in now], regression=False),
        }
        if apply and edits:
            history.write(run.journal, sketch, sketch.edited(edits), "curated")
        needs = {key: pinned.get(key) or _why_needed(key, keys, tried) for key in keys}
        redundant = "the others reject all that it rejects"
        details = CurateDetails(
            kept=[CuratedCase(id=standing[key].id, key=key, why=why) for key, why in needs.items()],
            dropped=[CuratedCase(id=standing[key].id, key=key, why=redundant) for key in spare],
            changes=sorted(edits),
            applied=apply,
        )
        wrong = count(sum(bool(trial.failures) for trial in tried), "wrong projection")
        message = f"It takes {len(keys)} of {count(len(standing), 'counterexample')} to reject {wrong}."
        return run.end(Verdict.ADMITTED, Reason("curated", message), details)

    return CURATE.start(context, name, work, roles, watch=watch)


def audit(
    context: SketchContext, name: str, roles: Roles | None = None, *, watch: Watcher = unwatched
) -> Result:
    """Find what no case guards and, with a reviewer, faults of style. It is admitted whatever it finds."""
    sketch, history = context.read(name), History(context, name)
    _require_green(context.runner(roles), sketch)

    def work(run: SketchRun) -> Ending:
        reviewer, guards = run.adviser("reviewer"), sketch.archive.regression.keys()
        opinion = reviewer.audit(sketch) if reviewer else None
        run.journal.note("Trying tempting patches")
        patches = [
            each for each in run_mutants(history, run.context.runner(), sketch) if not each.mutant.on_record
        ]
        details = AuditDetails(
            style=(opinion or CodeAudit()).style,
            unstated=[*_unstated_numbers(sketch), *(opinion or CodeAudit()).unstated],
            unguarded=[
                f"{sketch.text_path}:{link.clause.line}: {link.clause.text}"
                for link in links(sketch)
                if guards.isdisjoint(link.counterexamples) and not _NO_RULES.search(link.clause.section)
            ],
            surviving_patches=[
                each.mutant.description for each in patches if guards.isdisjoint(each.failures)
            ],
            patches=len(patches),
            reviewed=opinion is not None,
        )
        found = len(details.style + details.unstated + details.unguarded + details.surviving_patches)
        reason = Reason("audited", f"The audit of {name} has {count(found, 'finding')}.")
        return run.end(Verdict.ADMITTED, reason, details)

    return AUDIT.start(context, name, work, roles, watch=watch)


_NO_RULES = re.compile(r"interface|open|hole|guardrail", re.IGNORECASE)


def _require_green(runner: ProjectionRunner, sketch: Sketch) -> None:
    with runner.gate(sketch) as gate:
        failing = [
            outcome.case.id for outcome in gate.run(sketch.archive.standing.values()) if not outcome.passed
        ]
        if problem := gate.load_error() or (failing and f"It fails {some(failing)}."):
            raise Rejection("gate-failed", f"Run `jumar sketch advance {sketch.name}` first. {problem}")


def _pinned(sketch: Sketch, tried: Sequence[MutantResult]) -> dict[str, str]:
    """Return the counterexamples that must stay since what they guard against could not be tried, and why."""
    pinned = {}
    for key, case in sketch.archive.standing.items():
        failures = [(trial.mutant, trial.failures[key]) for trial in tried if key in trial.failures]
        outputs = [outcome.output or {} for _, outcome in failures]
        if case.tempting and all(sketch.comparison.differences(case.tempting, output) for output in outputs):
            pinned[key] = "it alone is known to reject its tempting output"
        elif key in sketch.archive.regression and not any(mutant.on_record for mutant, _ in failures):
            pinned[key] = "the code that it exposed is not on record in this clone"
    return pinned


def _why_needed(key: str, kept: Sequence[str], tried: Sequence[MutantResult]) -> str:
    alone = (trial.mutant for trial in tried if trial.failures.keys() & set(kept) == {key})
    return f"it alone rejects {next(alone).description}"


def _unstated_numbers(sketch: Sketch) -> list[str]:
    """Return the code's constants that neither the sketch nor an anchor has, even as a percentage."""
    text = " ".join([sketch.text, *sketch.texts(sketch.anchors).values()])
    stated = map(float, re.findall(r"\d+(?:\.\d+)?", re.sub(r"(?<=\d)[,_](?=\d{3})", "", text)))
    forms = {round(form, 9) for n in stated for form in (n, n / 100, n * 100, 1 + n / 100, 1 - n / 100)}
    forms |= {0, 1, 2, 100}
    return [
        f"{path}:{line}: the number {number} is in neither the sketch nor an anchor"
        for path, code in code_of(sketch).items()
        for line, number in numbers_in(path, code)
        if round(float(number), 9) not in forms
    ]
