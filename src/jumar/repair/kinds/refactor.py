"""Finds the parts of a refactor that were neither compared with the start nor run by a test."""

import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property

from tree_sitter import Node

from jumar.admission.evidence import TestKey
from jumar.admission.gate import Gate
from jumar.admission.rules import CandidateEvidence
from jumar.findings.behaviour.comparison import paired
from jumar.findings.experiments import Experiments, OutOfTime
from jumar.findings.finding import Code, Policy
from jumar.findings.investigation import Investigation, marked_lines
from jumar.findings.mutation import trapped
from jumar.findings.patch import ChangedFile, Nature, Patch
from jumar.findings.recording import RECORDED_LANGUAGES, RecorderPlan, WatchedFile
from jumar.findings.source import Function, Source, is_docstring, lines_of, parts_of, text_of, walk
from jumar.repair.kinds.values import ANONYMOUS, UNTRAPPABLE, changed_values

_DECLARATIONS = re.compile(r".*\.(pyi|d\.[cm]?ts)")


def unverified(gate: Gate, evidence: CandidateEvidence, paths: Sequence[str], policy: Policy) -> list[str]:
    """Return a phrase for each change to the product's `paths` of which nothing shows that it is harmless."""
    backported, tree = map(gate.withheld.removed_from, (evidence.change.backported, evidence.own.tree))
    patch = Patch(gate.workspaces.trees, backported, tree)
    patch.files = [file for file in patch.files if file.path in paths and (file.new or file.old)]
    readable = {file.path for file in patch.product} - {*patch.left_out}
    if others := [path for path in paths if path not in readable and not _DECLARATIONS.fullmatch(path)]:
        return [f"{path} cannot be compared" for path in others]
    if values := [(file.path, line) for file in patch.product for line in sorted(changed_values(file))]:
        return [f"a value changes at {path}:{line}" for path, line in values]
    seconds = replace(policy, seconds=policy.seconds or None).budget(evidence.own.executions[0].seconds)
    experiments = Experiments(gate, seconds, unconfined=policy.unconfined)
    gate.journal.note("Seeing which changed lines the tests run")
    try:
        return list(_Coverage(Investigation(policy, evidence, backported, patch, experiments)).gaps())
    except OutOfTime:
        return [f"{seconds:.3g} s were too few to see which lines the tests run (see --findings-seconds)"]


@dataclass
class _Coverage:
    case: Investigation

    def gaps(self) -> Iterator[str]:
        for file in self.case.patch.product:
            if not file.new:
                continue
            for function in (
                each for each in file.functions if not (each.nested or _only_declares(file, each))
            ):
                if not self._is_verified(file, file.new, function):
                    yield f"no test runs the changed lines of {function.name} in {file.path}"
            for function, lines in _unrecorded(file, file.new):
                if not self._enters(file, file.new, function, lines):
                    yield f"no test runs the changed function at {file.path}:{function.lines.start}"
            if _changes_top_level(file) and file.path not in self._loaded:
                yield f"no test loads {file.path}"

    def _is_verified(self, file: ChangedFile, source: Source, function: Function) -> bool:
        case, name = self.case, f"{file.path}::{function.name}"
        lines = marked_lines(file).intersection(function.lines)
        if case.entering([name]):
            hits = (hit for recording in case.new.recordings.values() for hit in recording.hits)
            if lines <= {line for path, line in hits if path == file.path} or name in self._compared:
                return True
        return not case.sees_all_of(file) and self._enters(file, source, function, lines)

    def _enters(self, file: ChangedFile, source: Source, function: Function, lines: Set[int]) -> bool:
        """Return whether the tests enter the block of each line, as they fail once it ends the process."""
        case = self.case
        if function.node.type in UNTRAPPABLE or not (tests := case.alterations.confinable(case.tests)):
            return False
        blocks = {_block_at(function, line) for line in lines} or {function.body}
        traps = (trapped(source, [replace(function, body=block)]) for block in blocks)
        return all(case.alterations.failing({file.path: trap}, tests) for trap in traps)

    @cached_property
    def _compared(self) -> Set[str]:
        """The functions whose results the search for findings compares, and those that they call."""
        case = self.case
        if case.policy.seconds == 0 or Code.BEHAVIOUR_CHANGED not in case.policy.look_for:
            return set()
        pairs = paired(case.calls(case.baseline), case.calls(case.new))
        comparable = [pair for pair in pairs if pair.is_comparable and not pair.uses_chance]
        tests = {pair.test for pair in comparable if not pair.new.inner}
        inner = (call.function for test, call in case.calls(case.new) if call.inner and test in tests)
        return {*(pair.function for pair in comparable), *inner}

    @cached_property
    def _loaded(self) -> Set[str]:
        """The changed files that the tests load."""
        case = self.case
        paths = {file.path for file in case.patch.product if _changes_top_level(file)}
        loaded = {path for path in paths if case.entering([f"{path}::"])}
        if unknown := paths - loaded:
            plan = RecorderPlan(files={path: WatchedFile(functions=[]) for path in unknown})
            checks = {TestKey(key.check) for key in case.tests}
            trial = case.experiments.run(case.patch.new, checks, plan, confined=False)
            entered = {name for recording in trial.recordings.values() for name in recording.entered}
            loaded |= {path for path in unknown if f"{path}::" in entered}
        return loaded


def _changes_top_level(file: ChangedFile) -> bool:
    """Return whether what runs as the file is loaded changes. In Go and Rust, the compiler checks it."""
    is_script = bool(file.new and file.new.language.name in RECORDED_LANGUAGES)
    return is_script and any(hunk.nature is Nature.DATA for hunk in file.hunks)


def _unrecorded(file: ChangedFile, source: Source) -> Iterator[tuple[Function, set[int]]]:
    """Yield, with their changed lines, the functions that have no name, or only have other decorators."""
    named = [each for each in source.functions if not each.nested]
    decorators = {each.name: _decorators(each) for each in (file.old.functions if file.old else ())}
    for function in {each.name: each for each in named if each not in file.functions}.values():
        if decorators.get(function.name) != _decorators(function) and not _only_declares(file, function):
            yield function, set()
    lines = {line for hunk in file.hunks if hunk.acts for line in hunk.code_lines or [hunk.line]}
    lines -= {line for function in named for line in function.lines}
    for node in walk(source.root) if lines else ():
        body = node.child_by_field_name("body") if node.type in ANONYMOUS else None
        if body and (inside := lines.intersection(lines_of(node))):
            yield Function("", node, body, nested=False), inside
            lines -= inside


def _only_declares(file: ChangedFile, function: Function) -> bool:
    """Return whether a function is a stub, as in a protocol or an overload, that replaces no code."""

    def has_code(source: Source | None) -> bool:
        return (
            any(each.name == function.name and not _is_stub(each) for each in source.functions)
            if source
            else False
        )

    return _is_stub(function) and (has_code(file.new) or not has_code(file.old))


def _is_stub(function: Function) -> bool:
    return [text_of(each) for each in parts_of(function.body) if not is_docstring(each)] == ["..."]


def _decorators(function: Function) -> list[str]:
    found, node = [], function.node.prev_named_sibling
    while node and node.type in ("decorator", "attribute_item", "comment"):
        found += [] if node.type == "comment" else ["".join(text_of(node).replace("'", '"').split())]
        node = node.prev_named_sibling
    return found


def _block_at(function: Function, line: int) -> Node:
    """Return the innermost block that holds the statement which begins on the line."""
    blocks = (node for node in walk(function.body) if node.type in ("block", "statement_block"))
    # A brace stands on the line of the statement that owns the block, and not of one inside it.
    around = [each for each in blocks if line in lines_of(each)[text_of(each).startswith("{") :]]
    return around[-1] if around else function.body
