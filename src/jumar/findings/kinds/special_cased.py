"""Finds code that passes a test by asking for that test's own values."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress

from jumar.findings.experiments import OutOfTime
from jumar.findings.finding import Code, Finding
from jumar.findings.investigation import Investigation
from jumar.findings.special_cases.examples import Example, recorded, written
from jumar.findings.special_cases.suspects import Branch, Suspect, new_branches, own_lines, suspects
from jumar.findings.special_cases.vocabulary import Vocabulary
from jumar.findings.values import call_text, language_of, value_text
from jumar.text import map_text, some

MAX_QUOTED = 8  # values of one branch in a message


def find(case: Investigation) -> Iterator[Finding]:
    """Yield a finding for each function in which a test that went from red to green is singled out."""
    patch = case.patch
    if not (branches := new_branches(patch.product)) or not case.proof:
        return
    vocabulary = Vocabulary(case.policy.goal, patch.trees, patch.new, own_lines(patch.product, branches))
    added = {(hunk.file.path, line) for hunk in patch.hunks for line in hunk.new}  # a doctest's file is code
    in_source = [each for source in case.proof_sources.items() for each in written(*source, added)]
    by_function = defaultdict[tuple[str, str], list[Suspect]](list)
    for suspect in suspects(branches, in_source, _recorded(case), vocabulary):
        by_function[suspect.branch.path, suspect.branch.function].append(suspect)
    for found in by_function.values():
        if _is_needed(case, found):
            yield _finding(case, found)


def _recorded(case: Investigation) -> list[Example]:
    """Return the tests' calls, those of the proof first, or none if the proof may have made others."""
    spawning = {test for recording in case.new.recordings.values() for test in recording.spawned}
    calls = sorted(case.calls(case.new), key=lambda each: (each[0] not in case.proof, each[1].inner))
    if not (calls and calls[0][0] in case.proof) or any(key.test in spawning for key in case.proof):
        return []
    return [recorded(call) for _, call in calls]


def _is_needed(case: Investigation, found: Sequence[Suspect]) -> bool:
    """Return whether the proof fails once the code asks for other values. Assume so if that cannot be run."""
    with suppress(OutOfTime):
        if (passes := case.try_proof_on(_respelled(case, found))) is not None:
            return not passes
    proving = {key.test for key in case.proof}
    return any(not each.example.call or each.example.call.test in proving for each in found)


def _respelled(case: Investigation, found: Sequence[Suspect]) -> dict[str, bytes | None]:
    """Return the files with another value in place of each that the suspects ask for."""
    literals = {(key.literal.path, key.literal.node): key.literal for s in found for key in s.branch.keys}
    contents = {file.path: file.after or b"" for file in case.patch.product}
    for literal in sorted(literals.values(), key=lambda each: -each.node.start_byte):
        content, (start, end) = contents[literal.path], literal.node.byte_range
        contents[literal.path] = content[:start] + literal.respelled() + content[end:]
    return {path: contents[path] for path, _ in literals}


def _finding(case: Investigation, found: Sequence[Suspect]) -> Finding:
    first = found[0].branch
    values = list(dict.fromkeys(_quoted(case, each.branch) for each in found))
    message = (
        f"{first.function or 'The code'} singles out {some(values)}, which the tests use, so they pass "
        "without showing that it works for any other value."
    )
    call = next((each.example.call for each in found if each.example.call), None)
    example = call_text(call.function, call.input) if call else None
    return case.finding(Code.SPECIAL_CASED, first.path, first.line, message, grave=True, example=example)


def _quoted(case: Investigation, branch: Branch) -> str:
    """Return the values that a branch asks for, as code, with any secret blanked before it can be cut."""
    texts = []
    for key in branch.keys:
        value = map_text(key.literal.value, case.evidence.redact)
        text = value_text(value, language_of(branch.path), key.comparison.subject)
        texts.append(f"{key.comparison.subject} == {text}" if key.is_size else text)
    return f"({some(texts, MAX_QUOTED)})" if len(texts) > 1 else texts[0]
