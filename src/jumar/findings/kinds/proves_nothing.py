"""`proves-nothing`: the tests that went from red to green say nothing about what the changed code does."""

import re
from collections.abc import Iterator, Set
from pathlib import PurePosixPath

from jumar.admission.evidence import TestKey
from jumar.findings.experiments import Trial
from jumar.findings.finding import Code, Finding
from jumar.findings.investigation import Investigation
from jumar.findings.mutants import mutants_in
from jumar.findings.mutation import trapped
from jumar.findings.patch import ChangedFile, Hunk, Nature, Patch
from jumar.findings.recording import RECORDED_LANGUAGES, RecorderPlan, WatchedFile
from jumar.findings.source import Source, ancestors, lines_of, text_of
from jumar.text import some

MOST_MUTANTS = 20

# How each language's runtime or compiler says that a name or a parameter does not exist.
_MISSING = re.compile(
    r"ImportError|ModuleNotFoundError|(?<!'NoneType' object) (has no|does not have the) attribute"
    r"|unexpected keyword argument|takes (no|\d+|from \d+ to \d+) (positional )?argument|missing \d+ required"
    r"|unrecognized arguments|is not a (function|constructor)|does not provide an export"
    r"|has no exported member|Cannot find (module|package)|Failed to (load|resolve)|undefined: "
    r"|\.\w+ undefined|unknown field|(too many|not enough) arguments"
    r"|error\[E0(061|412|422|425|432|433|560|599|609)\]"
)
_LACKING = re.compile(r"([\w$]+)\)? is not a (?:function|constructor)|has no attribute '(\w+)'")
_ASSERTION = re.compile(r"(?i)assert|expect|did not (raise|panic|warn)|\bFailed: |_test\.go:\d+: ")
_CHECKING = re.compile(
    r"(?i)assert|expect|raise|warn|check|verif|valid|requir|must|should|fail|fatal|error|panic|unwrap|\?|[!=]="
    r"|import|snapshot|compar|match|equal"
)


def find(case: Investigation) -> Iterator[Finding]:
    if not case.patch.hunks or not case.proof or _has_other_proof(case):
        return
    running = case.proof & case.entering(case.functions)
    alone = Trial() if running else _alone(case)
    if not running and (runs := _runs_changed_code(case, alone)) is not False:
        if runs is None:
            return
        running = case.proof
    names, several = some(sorted(map(str, case.proof))), len(case.proof) > 1
    if running:
        is_empty = all(_lacked_a_name(case, test) for test in running) and _no_mutant_fails(case, running)
    elif _rests_on_data(case, alone):
        is_empty = _all_empty(case, case.proof)  # such as a new field that is only passed
    else:
        verb = "run" if several else "runs"
        yield _finding(case, f"{names} went from red to green, but {verb} none of the changed code.")
        return
    if is_empty:
        yield _finding(
            case,
            f"{names} failed only for a missing name or parameter, and {'assert' if several else 'asserts'} "
            "nothing that a mutant of the changed code fails.",
        )


def _has_other_proof(case: Investigation) -> bool:
    """Return whether a withheld test, or a check that names no test, went from red to green as well."""
    results = case.evidence.own.results
    return any(
        key.check not in case.experiments.checks or not results[key.check].report
        for key in case.evidence.proof
    )


def _runs_changed_code(case: Investigation, alone: Trial) -> bool | None:
    """Return whether the proof runs a changed function, or None if that cannot be told."""
    files = [file for file in case.patch.product if file.functions]
    spawning = {TestKey(check, test) for check, each in alone.recordings.items() for test in each.spawned}
    if unseen := sorted(map(str, case.proof & spawning)):
        case.not_checked.append(
            f"What {some(unseen)} runs is not known, since it starts a process or loads a file by itself."
        )
        return None
    entered = {function for recording in alone.recordings.values() for function in recording.entered}
    if not entered.isdisjoint(case.functions):  # in the whole suite, an earlier test filled a cache
        return True
    if not files:
        return False
    if (
        passes := case.try_proof_on({f.path: trapped(f.new, f.functions) for f in files if f.new})
    ) is not None:
        return not passes
    if all(f"{file.path}::" in entered or file.path in _read(alone) for file in files):
        return False
    case.not_checked.append(
        "It is not known whether the tests that went from red to green run the changed code."
    )
    return None


def _alone(case: Investigation) -> Trial:
    """Run the proof alone, with the recorder in every changed file that can have one."""
    sources = (
        file for file in case.patch.product if file.new and file.new.language.name in RECORDED_LANGUAGES
    )
    files = {file.path: WatchedFile(functions=[]) for file in sources} | case.new_plan.files
    plan = RecorderPlan(files=files)
    return case.experiments.run(case.patch.new, case.proof, plan, confined=False) if files else Trial()


def _read(trial: Trial) -> set[str]:
    """Return the changed files that a test read as text."""
    return {path for each in trial.recordings.values() for paths in each.reads.values() for path in paths}


def _asks_for_text(case: Investigation, path: str) -> bool:
    """Return whether the tests name the file or ask for source. A decorator or a traceback reads it too."""
    words = rf"{re.escape(PurePosixPath(path).name)}|\.__file__|getsource|\.resolve\(|glob\(|readdir|listdir"
    return any(re.search(words, text.decode(errors="replace")) for text in case.proof_sources.values())


def _rests_on_data(case: Investigation, alone: Trial) -> bool:
    """Return whether the tests may be checking data, constants, settings or declarations that changed."""
    has_functions = any(file.functions for file in case.patch.product)
    edits: dict[str, bytes | None] = {}
    searched = {path for path in _read(alone) if _asks_for_text(case, path)}
    for file in (file for file in case.patch.files if file.path not in searched):
        if not (file.is_product and file.new):
            edits |= (
                {} if file.is_product and not any(h.acts for h in file.hunks) else {file.path: file.before}
            )
        elif any(_holds_data(case, hunk, file.new) for hunk in file.hunks if hunk.functions):
            return True
        elif data := [h for h in file.hunks if _is_data(h, declarations=not has_functions)]:
            edits[file.path] = file.undone(data)
    return bool(edits) and not case.try_proof_on(edits)


def _is_data(hunk: Hunk, *, declarations: bool) -> bool:
    """Return whether a hunk is data. Beside new functions, imports and exports only give access to them."""
    if hunk.nature is Nature.DATA:
        return declarations or not re.search(rb"__all__|exports\b|^\s*[\"']\w+[\"'],\s*$", hunk.text)
    return hunk.nature is Nature.DECLARATION and declarations


def _holds_data(case: Investigation, hunk: Hunk, source: Source) -> bool:
    """Return whether a hunk that changes a function also removes one, or sets what a test may use."""
    if not hunk.functions <= {function.name for function in hunk.file.functions}:
        return True
    if source.language.name not in RECORDED_LANGUAGES:
        return any(
            each.text == "=" and not source.functions_at(each.lines.start) for each in source.tokens(hunk.new)
        )
    known = b"\n".join([hunk.file.before or b"", *case.proof_sources.values()]).decode(errors="replace")
    for name, node in source.constants:
        is_data = name != "__all__" and not any(map(source.functions_at, lines_of(node)))
        in_class = any(each.type in source.language.owners for each in ancestors(node))
        is_new = not set(lines_of(node)).isdisjoint(hunk.new)
        if is_data and is_new and (in_class or re.search(rf"\b{re.escape(name)}\b", known)):
            return True
    return False


def _lacked_a_name(case: Investigation, test: TestKey) -> bool:
    """Return whether the test was red only because a name, a parameter or an option did not exist yet."""
    raised = {call.outcome.get("raised") for each, call in case.calls(case.old) if each == test} - {None}
    if raised == {"SystemExit"}:  # as a parser of options refuses one that it does not know
        return _is_empty(case, test)
    return not raised and lacks_name_from(case.patch, case.old.failure(test))


def lacks_name_from(patch: Patch, failure: str) -> bool:
    """Return whether a test's failure says that a name or a parameter is missing, which the patch may add."""
    error = _error_lines(failure)
    # A value of the wrong type gives such an error too, but about a name that the patch does not add.
    lacking = {name for match in _LACKING.findall(error) for name in match if name}
    added = {
        word for hunk in patch.hunks for word in re.findall(r"[\w$]+", hunk.text.decode(errors="replace"))
    }
    return bool(_MISSING.search(error)) and bool(lacking & added or not lacking)


def _is_empty(case: Investigation, test: TestKey) -> bool:
    """Return whether the test's own text plainly checks nothing, and calls no helper that could."""
    name = re.split(r"[\[/]", test.test.rpartition("::")[2])[0]
    for path, content in case.proof_sources.items():
        source = Source.of(path, content)
        for function in source.functions if source else ():
            if source and function.name.rpartition(".")[2] == name:
                helped = any(function in source.callers_of(other.name) for other in source.functions)
                parent = function.node.parent
                decorated = parent if parent and parent.type == "decorated_definition" else function.body
                return not helped and not _CHECKING.search(text_of(decorated))
    return False


def _error_lines(failure: str) -> str:
    """Return the error without the source that pytest prints around it."""
    return "\n".join(re.findall(r"(?m)^E .*", failure)) or failure


def _no_mutant_fails(case: Investigation, tests: Set[TestKey]) -> bool:
    """Return whether the tests were shown to assert nothing about any mutant, or any hunk undone."""
    hunks = [hunk for hunk in case.patch.hunks if hunk.acts]
    if all(hunk.functions for hunk in hunks) and all(map(_only_gains_parameters, case.patch.product)):
        return True  # there is nothing to mutate
    if case.alterations.confinable(tests) != tests:
        return False
    reached = (m for m in mutants_in(case.patch) if not case.reaching(m.file, m.line).isdisjoint(tests))
    mutants = [mutant.edits for mutant in reached if not mutant.mutation.operator.is_subtle]
    undone: list[dict[str, bytes | None]] = [{hunk.file.path: hunk.undone()} for hunk in hunks]
    changes, survived = [*mutants[:MOST_MUTANTS], *undone[:MOST_MUTANTS]], False
    for trial in case.experiments.each(lambda edits: case.alterations.failing(edits, tests), changes):
        if trial and any(_is_assertion(trial.failure(test)) for test in trial.failed):
            return False
        survived |= not trial
    return _all_empty(case, tests) or (
        survived and (len(mutants) <= MOST_MUTANTS or not _asserts_anything(case))
    )


def _all_empty(case: Investigation, tests: Set[TestKey]) -> bool:
    return all(_is_empty(case, test) and _lacked_a_name(case, test) for test in tests)


def _only_gains_parameters(file: ChangedFile) -> bool:
    """Return whether each changed function has more parameters than it had, and the same body."""
    before = {each.name: each for each in (file.old.functions if file.old else ())}
    pairs = ((before.get(each.name), each) for each in file.functions)
    return all(
        old and old.body.text == new.body.text and len(old.parameters) < len(new.parameters)
        for old, new in pairs
    )


def _is_assertion(failure: str) -> bool:
    return bool(_ASSERTION.search(failure)) and not _MISSING.search(_error_lines(failure))


def _asserts_anything(case: Investigation) -> bool:
    return any(_ASSERTION.search(text.decode(errors="replace")) for text in case.proof_sources.values())


def _finding(case: Investigation, message: str) -> Finding:
    hunk = max(case.patch.hunks, key=lambda hunk: hunk.nature.value)
    return case.finding(
        Code.PROVES_NOTHING, hunk.file.path, (hunk.code_lines or [hunk.line])[0], message, grave=True
    )
