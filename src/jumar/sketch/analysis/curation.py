"""`curate` and `audit`: measure the regression set against mutants, which are wrong projections.

A mutant is earlier code that is on record, or the working code with one small mutation.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace

from jumar.errors import Abstention, Rejection
from jumar.findings.mutation import is_code, mutations, numbers_in
from jumar.runs.lifecycle import Ending
from jumar.sketch import Sketch, SketchContext, links
from jumar.sketch.events import Attempt, Generation, Roles
from jumar.sketch.gate.runner import CaseOutcome, failed_ids
from jumar.sketch.method import SketchCommand, SketchRun
from jumar.sketch.report import AuditDetails, CuratedCase, CurateDetails
from jumar.sketch.spec.lineage import Lineage
from jumar.store import Result, Watcher, unwatched
from jumar.text import count, some
from jumar.workspace.merge import Conflict, merge

MAX_MUTATIONS = 60
MUTANT_TIMEOUT = 2.0  # seconds; a mutation may have made a loop endless

_NO_RULES = re.compile(r"interface|open|hole|guardrail", re.IGNORECASE)


@dataclass(frozen=True)
class _Mutant:
    description: str
    sketch: Sketch
    on_record: bool  # it was once written, and is not a mutation
    failures: dict[str, CaseOutcome] = field(default_factory=dict)  # by the counterexample's key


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
    workshop: SketchContext,
    name: str,
    roles: Roles | None = None,
    *,
    apply: bool = False,
    watch: Watcher = unwatched,
) -> Result:
    """Find a small regression set that rejects every known wrong projection, and with `apply` adopt it."""
    sketch = _green(workshop, name, roles)

    def work(run: SketchRun) -> Ending:
        run.journal.note("Trying wrong projections")
        tried, active = list(_run_mutants(run, sketch)), sketch.archive.active
        pinned = _pinned(sketch, tried)
        keys = small_cover(list(active), [mutant.failures for mutant in tried], pinned)
        spare = [key for key in active if key not in keys]
        curated = sketch.amended(keys, regression=True).amended(spare, regression=False)
        changes = sorted(change.path for change in sketch.trees.changes(sketch.tree, curated.tree))
        if apply and changes:
            run.history.write(run.journal, sketch, curated, "curated")
        needs = {key: pinned.get(key) or _why_needed(key, keys, tried) for key in keys}
        redundant = "the others reject all that it rejects"
        run.details = CurateDetails(
            kept=[CuratedCase(id=active[key].id, key=key, why=why) for key, why in needs.items()],
            dropped=[CuratedCase(id=active[key].id, key=key, why=redundant) for key in spare],
            changes=changes,
            applied=apply,
        )
        wrong = count(sum(bool(mutant.failures) for mutant in tried), "wrong projection")
        needed = f"{len(keys)} of {count(len(active), 'counterexample')}"
        return run.admit("curated", f"It takes {needed} to reject {wrong}.")

    return SketchCommand("curate", workshop, work).start(name, roles, watch=watch)


def audit(
    workshop: SketchContext, name: str, roles: Roles | None = None, *, watch: Watcher = unwatched
) -> Result:
    """Find what no case guards and, with a reviewer, faults of style. It is admitted whatever it finds."""
    sketch = _green(workshop, name, roles)

    def work(run: SketchRun) -> Ending:
        guards = sketch.archive.regression.keys()
        opinion = run.reviewer.audit(sketch) if run.reviewer else None
        run.journal.note("Trying tempting patches")
        patches = [mutant for mutant in _run_mutants(run, sketch) if not mutant.on_record]
        run.details = found = AuditDetails(
            style=opinion["style"] if opinion else [],
            unstated=_unstated_numbers(sketch) + (opinion["unstated"] if opinion else []),
            unguarded=[
                f"{sketch.text_path}:{link.clause.line}: {link.clause.text}"
                for link in links(sketch)
                if guards.isdisjoint(link.counterexamples) and not _NO_RULES.search(link.clause.section)
            ],
            surviving_patches=[each.description for each in patches if guards.isdisjoint(each.failures)],
            patches=len(patches),
            reviewed=opinion is not None,
        )
        findings = len(found.style + found.unstated + found.unguarded + found.surviving_patches)
        return run.admit("audited", f"The audit of {name} has {count(findings, 'finding')}.")

    return SketchCommand("audit", workshop, work, ["reviewer"]).start(name, roles, watch=watch)


def _green(context: SketchContext, name: str, roles: Roles | None) -> Sketch:
    """Return the sketch. Raise `Rejection` unless its projection passes every active counterexample."""
    sketch = context.read(name)
    Lineage(sketch).require_whole()
    broken, outcomes = context.runner(roles).on_archive(sketch)
    if broken or (failed := failed_ids(outcomes)):
        problem = broken or f"It fails {some(failed)}."
        raise Rejection("gate-failed", f"Run `jumar sketch advance {name}` first. {problem}")
    return sketch


def _pinned(sketch: Sketch, tried: Sequence[_Mutant]) -> dict[str, str]:
    """Return the counterexamples that must stay since what they guard against could not be tried, and why."""
    pinned = {}
    for key, case in sketch.archive.active.items():
        rejected = [mutant for mutant in tried if key in mutant.failures]
        outputs = [mutant.failures[key].output or {} for mutant in rejected]
        if case.tempting and all(sketch.comparison.differences(case.tempting, output) for output in outputs):
            pinned[key] = "it alone is known to reject its tempting output"
        elif key in sketch.archive.regression and not any(mutant.on_record for mutant in rejected):
            pinned[key] = "the code that it exposed is not on record in this clone"
    return pinned


def _why_needed(key: str, kept: Sequence[str], tried: Sequence[_Mutant]) -> str:
    alone = (mutant for mutant in tried if mutant.failures.keys() & set(kept) == {key})
    return f"it alone rejects {next(alone).description}"


def _unstated_numbers(sketch: Sketch) -> list[str]:
    """Return the code's constants that neither the sketch nor an anchor has, even as a percentage."""
    text = " ".join([sketch.text, *sketch.texts(sketch.anchors).values()])
    stated = map(float, re.findall(r"\d+(?:\.\d+)?", re.sub(r"(?<=\d)[,_](?=\d{3})", "", text)))
    forms = {round(form, 9) for n in stated for form in (n, n / 100, n * 100, 1 + n / 100, 1 - n / 100)}
    forms |= {0, 1, 2, 100}
    return [
        f"{path}:{line}: the number {number} is in neither the sketch nor an anchor"
        for path, code in _code_of(sketch).items()
        for line, number in numbers_in(path, code)
        if round(float(number), 9) not in forms
    ]


def _run_mutants(run: SketchRun, sketch: Sketch) -> Iterator[_Mutant]:
    """Yield each mutant with its failures. Skip one that does not load, or lacks a model's reply."""
    active, seen = sketch.archive.active, {sketch.tree}
    for mutant in [*_on_record(run, sketch), *_mutated(sketch)]:
        if mutant.sketch.tree in seen:
            continue
        seen.add(mutant.sketch.tree)
        try:
            broken, outcomes = run.runner.on_archive(mutant.sketch)
        except Abstention as fault:
            if fault.reason.code != "no-recorded-reply":
                raise
            continue
        if not broken:
            pairs = zip(active, outcomes, strict=True)
            yield replace(mutant, failures={key: outcome for key, outcome in pairs if not outcome.passed})


def _code_of(sketch: Sketch) -> dict[str, str]:
    """Return the projection's source files. A byte that is not UTF-8 survives `surrogateescape`."""
    files = sketch.contents(list(filter(is_code, sketch.projection)))
    return {path: content.decode(errors="surrogateescape") for path, content in files.items()}


def _on_record(run: SketchRun, sketch: Sketch) -> Iterator[_Mutant]:
    """Yield the code before each change, today's code without that change, and each failed attempt."""
    trees = sketch.trees

    def mutant(description: str, tree: str) -> _Mutant:
        return _Mutant(description, sketch.with_projection(sketch.found_in(tree)), on_record=True)

    for generation in run.history.events(Generation):
        if generation.case and generation.before and trees.has(generation.before):
            yield mutant(f"the code before {generation.case}", generation.before)
            after, before = (mutant("", tree).sketch.tree for tree in (generation.tree, generation.before))
            try:
                undone = merge(trees, after, sketch.tree, before)
            except Conflict:
                continue
            yield mutant(f"today's code without the change for {generation.case}", undone)
    for entry in run.context.store.ledger.entries(Attempt, subject=sketch.name):
        if (tree := entry.event.tree) and entry.event.failed and trees.has(tree):
            yield mutant(f"call {entry.event.revision} of run {entry.run}", tree)


def _mutated(sketch: Sketch) -> Iterator[_Mutant]:
    """Yield the working code with one mutation each, chosen evenly where there are too many to try."""
    found = [(path, code, each) for path, code in _code_of(sketch).items() for each in mutations(path, code)]
    settings = sketch.settings.model_copy(update={"timeout": min(sketch.settings.timeout, MUTANT_TIMEOUT)})
    chosen = min(len(found), MAX_MUTATIONS)
    for path, code, mutation in (found[n * len(found) // chosen] for n in range(chosen)):
        edited = sketch.edited({path: mutation.apply(code).encode(errors="surrogateescape")})
        description = mutation.describe(path, code).encode(errors="replace").decode()
        yield _Mutant(description, replace(edited, settings=settings), on_record=False)
