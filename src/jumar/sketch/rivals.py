"""Wrong projections, by which a regression set is measured: those on record, and tempting patches."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from jumar.errors import Abstention
from jumar.sketch.definition import Sketch
from jumar.sketch.events import Attempt
from jumar.sketch.gate import Outcome, Runner
from jumar.sketch.history import History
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
class Rival:
    description: str
    sketch: Sketch
    on_record: bool


@dataclass(frozen=True)
class Trial:
    rival: Rival
    failures: dict[str, Outcome]  # by the key of each counterexample that rejects it


def trials(history: History, runner: Runner, sketch: Sketch) -> Iterator[Trial]:
    """Each rival against all that is in force. One that does not even load is no test of anything."""
    standing, seen = sketch.archive.standing, {sketch.tree}
    for rival in [*_on_record(history, sketch), *_patches(sketch)]:
        if rival.sketch.tree in seen:
            continue
        seen.add(rival.sketch.tree)
        try:
            with runner.gate(rival.sketch) as gate:
                outcomes = None if gate.load_error() else list(gate.run(standing.values()))
        except Abstention as fault:
            if fault.reason.code != "no-recorded-reply":
                raise
            continue
        if outcomes is not None:
            yield Trial(rival, {key: o for key, o in zip(standing, outcomes, strict=True) if not o.passed})


def numbers_in(code: str) -> Iterator[tuple[int, str]]:
    """The code's numeric constants, each with its line."""
    return ((_line(code, token), token[0]) for token in _TOKEN.finditer(code) if token["number"])


def code_of(sketch: Sketch) -> dict[str, str]:
    return sketch.texts([path for path in sketch.projection if _CODE.fullmatch(path)])


def _on_record(history: History, sketch: Sketch) -> Iterator[Rival]:
    trees = sketch.trees

    def rival(description: str, tree: str) -> Rival:
        return Rival(description, sketch.with_projection(sketch.found_in(tree).projection_files), True)

    for generation in (entry.event for entry in history.generations()):
        if generation.case and generation.before and trees.has(generation.before):
            yield rival(f"the code before {generation.case}", generation.before)
            after, before = (rival("", tree).sketch.tree for tree in (generation.tree, generation.before))
            try:
                undone = merge(trees, after, sketch.tree, before)
            except Conflict:
                continue
            yield rival(f"today's code without the change for {generation.case}", undone)
    for entry in history.workshop.store.ledger.entries(Attempt, subject=sketch.name):
        if (tree := entry.event.tree) and entry.event.failed and trees.has(tree):
            yield rival(f"call {entry.event.revision} of run {entry.run}", tree)


def _patches(sketch: Sketch) -> Iterator[Rival]:
    """One-token slips in the working code, spread evenly where there are too many to try."""
    slips = [(path, code, token) for path, code in code_of(sketch).items() for token in _slips(code)]
    hasty = sketch.settings.model_copy(update={"timeout": min(sketch.settings.timeout, PATCHED_TIMEOUT)})
    for path, code, token in _spread(slips, MOST_PATCHES):
        new, line = _slip(token, path), _line(code, token)
        patched = code[: token.start()] + new + code[token.end() :]
        edits: Edits = {path: patched.encode()}
        what = "never taken" if token["branch"] else f"{token[0]} becomes {new}"
        description = f"{path}:{line}: {what}, in `{code.split(chr(10))[line - 1].strip()[:100]}`"
        yield Rival(description, replace(sketch.edited(edits), settings=hasty), False)


def _slips(code: str) -> list[re.Match[str]]:
    return [token for token in _TOKEN.finditer(code) if not token["inert"]]


def _slip(token: re.Match[str], path: str) -> str:
    if token["swap"]:
        return _SWAPS[token[0]]
    if token["number"]:
        return f"{float(token[0]) * 2 or 1.0:g}" if "." in token[0] else str(int(token[0]) + 1)
    return token[0] + ("False and " if path.endswith(".py") else "false && ")


def _line(code: str, token: re.Match[str]) -> int:
    return code.count("\n", 0, token.start()) + 1


def _spread(
    slips: Sequence[tuple[str, str, re.Match[str]]], most: int
) -> Sequence[tuple[str, str, re.Match[str]]]:
    return slips if len(slips) <= most else [slips[n * len(slips) // most] for n in range(most)]
