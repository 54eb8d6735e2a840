"""Tries mutants of JavaScript and TypeScript in one start of the runner.

The code holds all the mutants at once, each behind a switch. A test is declared once for each mutant, and
sets the switch as it begins. So the runner's own hooks and time limits apply, whichever runner it is.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence, Set
from itertools import pairwise

from tree_sitter import Node

from jumar.admission.evidence import TestKey
from jumar.findings.experiments import Experiments
from jumar.findings.instrumenting import LOOPS, Insertions, without_type_checks
from jumar.findings.mutants import Mutant
from jumar.findings.source import Source, ancestors, parts_of, text_of, walk

CONTROLS = (-1, -2)  # no mutant has these numbers; two, since a test may fail every other time

# A mutant that never ends would take the results of all the others with it.
_SWITCH = b"""
function __jumarMutant(number) {
  var on = globalThis.__jumarSwitch;
  if (on && on.number >= 0 && ++on.steps > 2e7) throw new Error("This mutant does not end.");
  return Boolean(on) && on.number === number;
}
"""
_SWITCH_ON = "globalThis.__jumarSwitch = { number: __jumarNumber, steps: 0 }; try { "
_SWITCH_OFF = " } finally { globalThis.__jumarSwitch = undefined; }"  # or the next test's hooks would have it
_MARK = re.compile(r" \[mutant (-?\d+)\]")
_DECLARES_TEST = re.compile(r"(it|test|specify)\b(?!\.(before|after|describe|suite|extend))")


def failures(
    experiments: Experiments, tree: str, tests: Set[TestKey], mutants: Sequence[Mutant], seconds: float
) -> dict[Mutant, set[TestKey]]:
    """Return the tests that fail on each mutant, for those that are seen to fail any.

    A failure counts only if the test passes again after the last mutant. A pass shows nothing, since the
    code may remember a result from the test's run before.
    """
    trees, numbers = experiments.workspaces.trees, [*range(len(mutants)), *CONTROLS]
    by_source: defaultdict[Source, dict[int, Mutant]] = defaultdict(dict)
    for number, mutant in enumerate(mutants):
        if mutant.file.new:
            by_source[mutant.file.new][number] = mutant
    edits: dict[str, bytes | None] = {}
    for path in {key.test.partition("::")[0] for key in tests}:
        source = Source.of(path, trees.read(tree, path))
        if source and source.language.name == "javascript" and b"concurren" not in source.content:
            titles = {key.test.rpartition("::")[2] for key in tests if key.test.startswith(f"{path}::")}
            edits[path] = _repeated(source, titles, numbers)
    if not (edits and by_source) or any(source.path in edits for source in by_source):
        return {}
    edits |= {source.path: _switched(source, own) for source, own in by_source.items()}
    trial = experiments.run(trees.edit(tree, edits), tests, confined=True, timeout=seconds)
    passed, failed = (_by_mutant(keys) for keys in (trial.passed, trial.failed))
    steady = set(tests).intersection(*(passed[number] for number in CONTROLS))
    return {mutant: found for number, mutant in enumerate(mutants) if (found := failed[number] & steady)}


def _by_mutant(keys: Set[TestKey]) -> defaultdict[int, set[TestKey]]:
    found: defaultdict[int, set[TestKey]] = defaultdict(set)
    for key in keys:
        if mark := _MARK.search(key.test):
            found[int(mark[1])].add(TestKey(key.check, _MARK.sub("", key.test)))
    return found


def _switched(source: Source, mutants: Mapping[int, Mutant]) -> bytes:
    """Return the file with a mutated copy of each mutant's statement beside it."""
    edits = Insertions(source.content)
    for number, mutant in mutants.items():
        change = mutant.mutation
        start, end = (len(_encoded(mutant.code[:place])) for place in (change.start, change.end))
        if not (node := _holder(source, start, end)):
            continue
        before, after = source.content[node.start_byte : start], source.content[end : node.end_byte]
        copy = before + _encoded(change.new) + after
        is_statement, text = _is_statement(node), copy.decode(errors="replace")
        alone = b"{%s\n}" % copy if is_statement else b"(%s\n)" % copy
        if Source(source.path, b"async function* f() { %s }" % alone, source.language).root.has_error:
            continue
        if is_statement:
            edits.wrap(node, f"{{ if (__jumarMutant({number})) {{ {text}\n}} else {{ ", " } }")
        else:
            edits.wrap(node, f"(__jumarMutant({number}) ? ({text}\n) : ", ")")
    source = Source(source.path, edits.applied(), source.language)
    edits = Insertions(source.content)
    for loop in (node for node in walk(source.root) if node.type in LOOPS):
        edits.wrap(loop.child_by_field_name("body") or loop, "{ __jumarMutant(); ", " }")
    return _unchecked(source, edits.applied() + _SWITCH)


def _holder(source: Source, start: int, end: int) -> Node | None:
    """Return the smallest statement or arrow function's value around those bytes, inside a function."""
    inner = source.root.descendant_for_byte_range(start, end) or source.root
    nodes = [inner, *ancestors(inner)]
    functions = [index for index, node in enumerate(nodes) if node.type in source.language.functions]
    for node, parent in pairwise(nodes[: max(functions, default=0) + 1]):
        is_body = node == parent.child_by_field_name("body")
        if parent.type == "labeled_statement" or (parent.type in LOOPS and not is_body):
            continue
        if _is_statement(node) or (is_body and parent.type == "arrow_function"):
            return node
    return None


def _is_statement(node: Node) -> bool:
    return node.type.endswith("_statement") or node.type == "statement_block"


def _repeated(source: Source, titles: Set[str], numbers: Sequence[int]) -> bytes:
    """Return a file of tests in which those with the titles are declared once for each number."""
    found = [(text_of(title)[1:-1], statement, title, body) for statement, title, body in _tests(source)]
    wanted = {re.sub(r" #\d+$", "", title) for title in titles}
    some_are_computed = not wanted <= {text for text, *_ in found}
    edits = Insertions(source.content)
    for text, statement, title, body in found:
        if text in wanted or (some_are_computed and (title.type != "string" or re.search(r"[%$\\]", text))):
            edits.wrap(statement, f"{{ {numbers}.forEach((__jumarNumber) => {{ ", " }); }")
            edits.wrap(title, "(", ') + " [mutant " + __jumarNumber + "]"')
            if body.type == "statement_block":
                edits.wrap(body, f"{{ {_SWITCH_ON}", f"{_SWITCH_OFF} }}")
            else:
                edits.wrap(body, f"{{ {_SWITCH_ON}return (", f"){_SWITCH_OFF} }}")
    return _unchecked(source, edits.applied())


def _tests(source: Source) -> Iterator[tuple[Node, Node, Node]]:
    """Yield each statement that declares a test, with the test's title and body."""
    for statement in (node for node in walk(source.root) if node.type == "expression_statement"):
        call = parts_of(statement)[0]
        if call.type == "call_expression" and _DECLARES_TEST.match(text_of(call)):
            title, *others = parts_of(call.child_by_field_name("arguments") or call) or [call]
            bodies = (each.child_by_field_name("body") for each in others)
            if body := next(filter(None, bodies), None):
                yield statement, title, body


def _unchecked(source: Source, content: bytes) -> bytes:
    is_typed = "typescript" in source.language.grammar
    return without_type_checks(Source(source.path, content, source.language)) if is_typed else content


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
