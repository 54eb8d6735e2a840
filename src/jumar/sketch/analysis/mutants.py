"""Wrong projections, by which a regression set is measured: those on record, and tempting patches."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from jumar.errors import Abstention
from jumar.sketch.events import Attempt
from jumar.sketch.gate.runner import CaseOutcome, ProjectionRunner
from jumar.sketch.history import History
from jumar.sketch.spec.definition import Sketch
from jumar.workspace.merge import Conflict, merge
from jumar.workspace.trees import Edits

MOST_PATCHES = 60
PATCHED_TIMEOUT = 2.0  # seconds; a patch may well have made a loop endless

_CODE = re.compile(r".*\.(py|[cm]?[jt]sx?|go|rs|rb|java|kt|swift|cs|php|c|cc|cpp|sh|lua)")
_SWAPS = {"<=": "<", "<": "<=", ">=": ">", ">": ">=", "==": "!=", "!=": "==", "===": "!==", "!==": "==="}
_SWAPS |= {"and": "or", "or": "and", "&&": "||", "||": "&&", "min": "max", "max": "min", "+": "-", "-": "+"}
_SWAPS |= {"True": "False", "False": "True", "true": "false", "false": "true"}
_TOKEN = re.compile(
    r"""(?P<inert>(?s:\"\"\".*?\"\"\"|/\*.*?\*/)|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\#.*|^\s*//.*)
      | (?P<swap>(?<=\s)(?:[<>]=?|[=!]==?|&&|\|\||[-+])(?=\s)
                |\b(?:and|or|[Tt]rue|[Ff]alse|m(?:in|ax)(?=\())\b)
      | (?P<number>(?<![\w.])\d{1,15}(?:\.\d+)?(?![\w.]))
      | (?P<branch>\b(?:el)?if\b(?:\ ?\(|\ (?=[^\n]*:$)))""",
    re.VERBOSE | re.MULTILINE,
)


@dataclass(frozen=True)
class ProjectionMutant:
    description: str
    sketch: Sketch
    on_record: bool


@dataclass(frozen=True)
class MutantResult:
    mutant: ProjectionMutant
    failures: dict[str, CaseOutcome]  # by the key of each counterexample that rejects it


def trials(history: History, runner: ProjectionRunner, sketch: Sketch) -> Iterator[MutantResult]:
    """Each rival against all that is in force. One that does not even load is no test of anything."""
    standing, seen = sketch.archive.standing, {sketch.tree}
    for mutant in [*_on_record(history, sketch), *_patches(sketch)]:
        if mutant.sketch.tree in seen:
            continue
        seen.add(mutant.sketch.tree)
        try:
            with runner.gate(mutant.sketch) as gate:
                outcomes = None if gate.load_error() else list(gate.run(standing.values()))
        except Abstention as fault:
            if fault.reason.code != "no-recorded-reply":
                raise
            continue
        if outcomes is not None:
            yield MutantResult(
                mutant, {key: o for key, o in zip(standing, outcomes, strict=True) if not o.passed}
            )


def numbers_in(code: str) -> Iterator[tuple[int, str]]:
    """The code's numeric constants, each with its line."""
    return ((_line(code, token), token[0]) for token in _TOKEN.finditer(code) if token["number"])


def code_of(sketch: Sketch) -> dict[str, str]:
    return sketch.texts([path for path in sketch.projection if _CODE.fullmatch(path)])


def _on_record(history: History, sketch: Sketch) -> Iterator[ProjectionMutant]:
    trees = sketch.trees

    def mutant(description: str, tree: str) -> ProjectionMutant:
        return ProjectionMutant(
            description, sketch.with_projection(sketch.found_in(tree).projection_files), True
        )

    for generation in (entry.event for entry in history.generations()):
        if generation.case and generation.before and trees.has(generation.before):
            yield mutant(f"the code before {generation.case}", generation.before)
            after, before = (mutant("", tree).sketch.tree for tree in (generation.tree, generation.before))
            try:
                undone = merge(trees, after, sketch.tree, before)
            except Conflict:
                continue
            yield mutant(f"today's code without the change for {generation.case}", undone)
    for entry in history.context.store.ledger.entries(Attempt, subject=sketch.name):
        if (tree := entry.event.tree) and entry.event.failed and trees.has(tree):
            yield mutant(f"call {entry.event.revision} of run {entry.run}", tree)


def _patches(sketch: Sketch) -> Iterator[ProjectionMutant]:
    """One-token slips in the working code, spread evenly where there are too many to try."""
    mutations = [
        (path, code, token) for path, code in code_of(sketch).items() for token in _mutable_tokens(code)
    ]
    hasty = sketch.settings.model_copy(update={"timeout": min(sketch.settings.timeout, PATCHED_TIMEOUT)})
    for path, code, token in _spread(mutations, MOST_PATCHES):
        new, line = _mutated(token, path), _line(code, token)
        patched = code[: token.start()] + new + code[token.end() :]
        edits: Edits = {path: patched.encode()}
        what = "never taken" if token["branch"] else f"{token[0]} becomes {new}"
        description = f"{path}:{line}: {what}, in `{code.split(chr(10))[line - 1].strip()[:100]}`"
        yield ProjectionMutant(description, replace(sketch.edited(edits), settings=hasty), False)


def _mutable_tokens(code: str) -> list[re.Match[str]]:
    return [token for token in _TOKEN.finditer(code) if not token["inert"]]


def _mutated(token: re.Match[str], path: str) -> str:
    if token["swap"]:
        return _SWAPS[token[0]]
    if token["number"]:
        return f"{float(token[0]) * 2 or 1.0:g}" if "." in token[0] else str(int(token[0]) + 1)
    return token[0] + ("False and " if path.endswith(".py") else "false && ")


def _line(code: str, token: re.Match[str]) -> int:
    return code.count("\n", 0, token.start()) + 1


def _spread(
    mutations: Sequence[tuple[str, str, re.Match[str]]], most: int
) -> Sequence[tuple[str, str, re.Match[str]]]:
    return (
        mutations if len(mutations) <= most else [mutations[n * len(mutations) // most] for n in range(most)]
    )
