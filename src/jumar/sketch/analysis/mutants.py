"""Wrong projections, which measure a regression set: earlier code on record, and small mutations."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from jumar.errors import Abstention
from jumar.sketch.analysis.mutations import is_code, mutations
from jumar.sketch.events import Attempt, Generation
from jumar.sketch.gate.runner import CaseOutcome
from jumar.sketch.method import SketchRun
from jumar.sketch.spec.definition import Sketch
from jumar.workspace.merge import Conflict, merge

MAX_MUTATIONS = 60
MUTANT_TIMEOUT = 2.0  # seconds; a mutation may have made a loop endless


@dataclass(frozen=True)
class ProjectionMutant:
    description: str
    sketch: Sketch
    on_record: bool  # it was once written, and is not a mutation
    failures: dict[str, CaseOutcome] = field(default_factory=dict)  # by the counterexample's key


def run_mutants(run: SketchRun, sketch: Sketch) -> Iterator[ProjectionMutant]:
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


def code_of(sketch: Sketch) -> dict[str, str]:
    """Return the projection's source files. A byte that is not UTF-8 survives `surrogateescape`."""
    files = sketch.contents(list(filter(is_code, sketch.projection)))
    return {path: content.decode(errors="surrogateescape") for path, content in files.items()}


def _on_record(run: SketchRun, sketch: Sketch) -> Iterator[ProjectionMutant]:
    """Yield the code before each change, today's code without that change, and each failed attempt."""
    trees = sketch.trees

    def mutant(description: str, tree: str) -> ProjectionMutant:
        code = sketch.found_in(tree).projection_files
        return ProjectionMutant(description, sketch.with_projection(code), on_record=True)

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


def _mutated(sketch: Sketch) -> Iterator[ProjectionMutant]:
    """Yield the working code with one mutation each, chosen evenly where there are too many to try."""
    found = [(path, code, each) for path, code in code_of(sketch).items() for each in mutations(path, code)]
    settings = sketch.settings.model_copy(update={"timeout": min(sketch.settings.timeout, MUTANT_TIMEOUT)})
    chosen = min(len(found), MAX_MUTATIONS)
    for path, code, mutation in (found[n * len(found) // chosen] for n in range(chosen)):
        edited = sketch.edited({path: mutation.apply(code).encode(errors="surrogateescape")})
        description = mutation.describe(path, code).encode(errors="replace").decode()
        yield ProjectionMutant(description, replace(edited, settings=settings), on_record=False)
