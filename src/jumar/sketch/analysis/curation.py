"""`curate` and `audit`: measure a sketch's cases against mutants, which are wrong projections.

A mutant is earlier code that is on record, or the working code with one small mutation. Mutations are few and
run on every case. Recorded mutants are as many as the cases, so each runs only on the cases near its own.
"""

import heapq
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain
from typing import Any

from jumar.errors import Abstention, Rejection
from jumar.findings.mutation import Mutation, is_code, mutations, numbers_in
from jumar.runs.lifecycle import Ending
from jumar.sketch import Case, Sketch, SketchContext, links
from jumar.sketch.events import Attempt, Generation, Roles
from jumar.sketch.gate.runner import failed_ids
from jumar.sketch.method import SketchCommand, SketchRun
from jumar.sketch.report import AuditDetails, CuratedCase, CurateDetails
from jumar.sketch.spec.lineage import Lineage
from jumar.store import Result, Watcher, unwatched
from jumar.text import count, some
from jumar.workspace.merge import Conflict, merge

MAX_MUTATIONS = 60
NEARBY_CASES = 50  # that a recorded mutant is run on
MUTANT_TIMEOUT = 2.0  # seconds; a mutation may have made a loop endless

_NO_RULES = re.compile(r"interface|open|hole|guardrail", re.IGNORECASE)


@dataclass(frozen=True)
class _Mutant:
    description: str
    sketch: Sketch
    cases: Mapping[str, Case]  # to run it on, by key
    on_record: bool = False  # it was once written, and is not a mutation


@dataclass(frozen=True)
class _Trial:
    description: str
    on_record: bool
    failures: dict[str, dict[str, Any]]  # the mutant's wrong outputs, by the case's key


def small_cover(
    keys: Sequence[str], rejections: Sequence[Collection[str]], pinned: Collection[str]
) -> list[str]:
    """Return keys that meet every non-empty set of `rejections`, with none to spare. Ties go in order."""
    meets: dict[str, set[int]] = {key: set() for key in keys}
    for number, rejection in enumerate(rejections):
        for key in rejection:
            meets[key].add(number)
    chosen = [key for key in keys if key in pinned]
    unmet = set[int]().union(*meets.values()).difference(*(meets[key] for key in chosen))
    queue = sorted((-len(meets[key]), position, key) for position, key in enumerate(keys))
    while unmet:  # a key's gain only falls, so the first in the queue is the best if its gain is current
        gain, position, key = heapq.heappop(queue)
        if (current := -len(meets[key] & unmet)) == gain:
            chosen.append(key)
            unmet -= meets[key]
        else:
            heapq.heappush(queue, (current, position, key))
    kept, uses = set(chosen), Counter(number for key in chosen for number in meets[key])
    for key in reversed(chosen):
        if key not in pinned and all(uses[number] > 1 for number in meets[key]):
            kept.remove(key)
            uses.subtract(meets[key])
    return [key for key in keys if key in kept]


def curate(
    workshop: SketchContext,
    name: str,
    roles: Roles | None = None,
    *,
    apply: bool = False,
    watch: Watcher = unwatched,
) -> Result:
    """Find a few counterexamples that reject every known wrong projection.

    With `apply` they become the regression set, which is what a review reads. The gate runs every case still.
    """
    sketch = _green(workshop, name, roles)

    def work(run: SketchRun) -> Ending:
        run.journal.note("Trying wrong projections")
        active, base = sketch.archive.active, _without_cases(sketch)
        mutants = chain(_on_record(run, base, active), _mutated(base, active))
        tried = list(_try(run, base, mutants))
        pinned = _pinned(sketch, tried)
        keys = small_cover(list(active), [trial.failures for trial in tried], pinned)
        needs = _why_needed(keys, tried) | pinned
        spare = [key for key in active if key not in needs]
        curated = sketch.amended(keys, regression=True).amended(spare, regression=False)
        changes = sorted(change.path for change in sketch.trees.changes(sketch.tree, curated.tree))
        if apply and changes:
            run.history.write(run.journal, sketch, curated, "curated")
        redundant = "the others reject all that it rejects"
        run.details = CurateDetails(
            kept=[CuratedCase(id=active[key].id, key=key, why=needs[key]) for key in keys],
            dropped=[CuratedCase(id=active[key].id, key=key, why=redundant) for key in spare],
            changes=changes,
            applied=apply,
        )
        wrong = count(sum(bool(trial.failures) for trial in tried), "wrong projection")
        needed = f"{len(keys)} of {count(len(active), 'counterexample')}"
        effect = "A review reads" if apply else "With --apply a review reads"
        remark = f" {effect} only those, and the gate still runs every case." if spare else ""
        return run.admit("curated", f"It takes {needed} to reject {wrong}.{remark}")

    return SketchCommand("curate", workshop, work).start(name, roles, watch=watch)


def audit(
    workshop: SketchContext, name: str, roles: Roles | None = None, *, watch: Watcher = unwatched
) -> Result:
    """Find what no case guards and, with a reviewer, faults of style. It is admitted whatever it finds."""
    sketch = _green(workshop, name, roles)

    def work(run: SketchRun) -> Ending:
        guards, base = sketch.archive.active.keys(), _without_cases(sketch)
        opinion = run.reviewer.audit(sketch) if run.reviewer else None
        run.journal.note("Trying tempting patches")
        patches = list(_try(run, base, _mutated(base, sketch.enforced), first_failure=True))
        run.details = found = AuditDetails(
            style=opinion["style"] if opinion else [],
            unstated=_unstated_numbers(sketch) + (opinion["unstated"] if opinion else []),
            unguarded=[
                f"{sketch.text_path}:{link.clause.line}: {link.clause.text}"
                for link in links(sketch)
                if guards.isdisjoint(link.counterexamples) and not _NO_RULES.search(link.clause.section)
            ],
            surviving_patches=[each.description for each in patches if not each.failures],
            patches=len(patches),
            reviewed=opinion is not None,
        )
        findings = len(found.style + found.unstated + found.unguarded + found.surviving_patches)
        return run.admit("audited", f"The audit of {name} has {count(findings, 'finding')}.")

    return SketchCommand("audit", workshop, work, ["reviewer"]).start(name, roles, watch=watch)


def _green(context: SketchContext, name: str, roles: Roles | None) -> Sketch:
    """Return the sketch. Raise `Rejection` unless its projection passes every enforced case."""
    sketch = context.read(name)
    Lineage(sketch).require_whole()
    with context.runner(roles).gate(sketch) as gate:
        broken = gate.load_error()
        failed = [] if broken else failed_ids(gate.run(sketch.enforced.values()))
    if broken or failed:
        problem = broken or f"It fails {some(failed)}."
        raise Rejection("gate-failed", f"Run `jumar sketch advance {name}` first. {problem}")
    return sketch


def _pinned(sketch: Sketch, tried: Sequence[_Trial]) -> dict[str, str]:
    """Return the counterexamples that must stay since what they guard against could not be tried, and why."""
    pinned, rejected = {}, defaultdict(list)
    for trial in tried:
        for key in trial.failures:
            rejected[key].append(trial)
    for key, case in sketch.archive.active.items():
        outputs = (trial.failures[key] for trial in rejected[key])
        if case.tempting and all(sketch.comparison.differences(case.tempting, output) for output in outputs):
            pinned[key] = "it alone is known to reject its tempting output"
        elif sketch.archive.entries[key].regression and not any(each.on_record for each in rejected[key]):
            pinned[key] = "the code that it exposed is not on record in this clone"
    return pinned


def _why_needed(kept: Sequence[str], tried: Sequence[_Trial]) -> dict[str, str]:
    keys, needs = set(kept), dict[str, str]()
    for trial in tried:
        if len(rejecting := keys.intersection(trial.failures)) == 1:
            needs.setdefault(rejecting.pop(), f"it alone rejects {trial.description}")
    return needs


def _unstated_numbers(sketch: Sketch) -> list[str]:
    """Return the code's constants that neither the sketch nor an anchor has, even as a percentage."""
    text = " ".join([sketch.text, *sketch.texts(sketch.anchors).values()])
    stated = map(float, re.findall(r"\d+(?:\.\d+)?", re.sub(r"(?<=\d)[,_](?=\d{3})", "", text)))
    forms = {round(form, 9) for n in stated for form in (n, n / 100, n * 100, 1 + n / 100, 1 - n / 100)}
    forms |= {0, 1, 2, 100}
    return [
        f"{path}:{line}: the number {number} is in neither the sketch nor an anchor"
        for path, code in _code_of(sketch).items()
        for is_own in [_own_lines(sketch, path)]
        for line, number in numbers_in(path, code)
        if is_own(line) and round(float(number), 9) not in forms
    ]


def _without_cases(sketch: Sketch) -> Sketch:
    """Return the sketch without the files of its cases, which would add to the cost of every mutant."""
    edited = sketch.edited(dict.fromkeys([*sketch.inside("archive"), *sketch.inside("known")]))
    return sketch.found_in(edited.project_tree)


def _try(
    run: SketchRun, base: Sketch, mutants: Iterable[_Mutant], *, first_failure: bool = False
) -> Iterator[_Trial]:
    """Yield each mutant's failures. Skip one that does not load, or lacks a model's reply."""
    seen = {base.tree}
    for mutant in mutants:
        if mutant.sketch.tree in seen:
            continue
        seen.add(mutant.sketch.tree)
        try:
            if (failures := _failures(run, mutant, first_failure)) is not None:
                yield _Trial(mutant.description, mutant.on_record, failures)
        except Abstention as fault:
            if fault.reason.code != "no-recorded-reply":
                raise


def _failures(run: SketchRun, mutant: _Mutant, first_failure: bool) -> dict[str, dict[str, Any]] | None:
    """Return None if the mutant does not load. Stop once it runs out of time, as it would on every case."""
    failures = {}
    with run.runner.gate(mutant.sketch) as gate:
        if gate.load_error():
            return None
        for key, outcome in zip(mutant.cases, gate.run(mutant.cases.values()), strict=True):
            if not outcome.passed:
                failures[key] = outcome.output or {}
                if first_failure or outcome.seconds >= mutant.sketch.settings.timeout:
                    break
    return failures


def _code_of(sketch: Sketch) -> dict[str, str]:
    """Return the projection's source files. A byte that is not UTF-8 survives `surrogateescape`."""
    files = sketch.contents(list(filter(is_code, sketch.projection)))
    return {path: content.decode(errors="surrogateescape") for path, content in files.items()}


def _own_lines(sketch: Sketch, path: str) -> Callable[[int], bool]:
    """Return a test of whether a line is the projection's, which may be only part of the file."""
    return sketch.part(path).lines.__contains__ if path in sketch.settings.parts else lambda line: True


def _on_record(run: SketchRun, sketch: Sketch, cases: Mapping[str, Case]) -> Iterator[_Mutant]:
    """Yield the code before each change, today's code without that change, and each failed attempt."""
    trees, keys = sketch.trees, list(cases)
    positions = {name: n for n, key in enumerate(keys) for name in (cases[key].id, key)}

    @lru_cache(maxsize=4)
    def code_in(tree: str) -> Sketch:
        return sketch.with_projection(sketch.found_in(tree))

    def mutant(description: str, tree: str, about: Iterable[str | None]) -> _Mutant:
        position = next((positions[name] for name in about if name in positions), len(keys))
        first = max(0, min(position, len(keys) - NEARBY_CASES))
        nearby = {key: cases[key] for key in keys[first : first + NEARBY_CASES]}
        return _Mutant(description, code_in(tree), nearby, on_record=True)

    for generation in run.history.events(Generation):
        if generation.case and generation.before and trees.has(generation.before):
            about = generation.counterexample, generation.case
            yield mutant(f"the code before {generation.case}", generation.before, about)
            try:
                undone = merge(
                    trees, code_in(generation.tree).tree, sketch.tree, code_in(generation.before).tree
                )
            except Conflict:
                continue
            yield mutant(f"today's code without the change for {generation.case}", undone, about)
    for entry in run.context.store.ledger.entries(Attempt, subject=sketch.name):
        if (tree := entry.event.tree) and entry.event.failed and trees.has(tree):
            yield mutant(f"call {entry.event.revision} of run {entry.run}", tree, entry.event.failed)


def _mutated(sketch: Sketch, cases: Mapping[str, Case]) -> Iterator[_Mutant]:
    """Yield the working code with one mutation each, chosen evenly where there are too many to try."""
    found: list[tuple[str, str, Mutation]] = []
    for path, code in _code_of(sketch).items():
        is_own = _own_lines(sketch, path)
        found += [(path, code, each) for each in mutations(path, code) if is_own(each.line(code))]
    settings = sketch.settings.model_copy(update={"timeout": min(sketch.settings.timeout, MUTANT_TIMEOUT)})
    chosen = min(len(found), MAX_MUTATIONS)
    for path, code, mutation in (found[n * len(found) // chosen] for n in range(chosen)):
        edited = sketch.edited({path: mutation.apply(code).encode(errors="surrogateescape")})
        description = mutation.describe(path, code).encode(errors="replace").decode()
        yield _Mutant(description, replace(edited, settings=settings), cases)
