"""Finds the starting tests that an edit can change. In doubt, it takes more of them."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from pathlib import PurePosixPath

from jumar.admission.evidence import TestKey, TreeEvidence
from jumar.admission.suite import SuiteEdit
from jumar.admission.suite.differences import label
from jumar.findings.investigation import file_of
from jumar.runners.invocation import SKIPPED
from jumar.text import some


def affected_by(
    edit: SuiteEdit, tests: Collection[TestKey], is_imported: Callable[[str], bool]
) -> set[TestKey]:
    """Return those of `tests` that the edit can change. `is_imported` is asked about the edit's file."""
    scope = edit.scope
    if scope is None or scope.global_effect or scope.settings:
        return set(tests)
    own = [key for key in tests if file_of(key) == edit.path]
    # A class may lend its tests to other files, and the ids of Go and Rust name no file.
    is_shared = not own or is_imported(edit.path)
    reachable = tests if is_shared else own
    named = {key for key in reachable if scope.name in names_of(key.test)}
    is_test = re.match("Test[A-Z_]" if edit.path.endswith(".go") else "test[A-Z_]", scope.name)
    if is_test and (scope.in_group or is_shared):
        return named  # with none, it is a test that no check runs
    if named and scope.name.startswith("`"):  # a title
        return named
    if is_shared or scope.users is None:
        return set(reachable)
    by_user = {name: {key for key in own if name in names_of(key.test)} for name in scope.users}
    makes_tests = any(name.startswith("`") and not found for name, found in by_user.items())
    return set(own) if makes_tests else set().union(*by_user.values())


def narrowed(edit: SuiteEdit, tests: set[TestKey], naming: Callable[[list[str]], set[str]]) -> set[TestKey]:
    """Return the tests in the files that name an edited Python helper or fixture, or what uses it.

    `naming` returns the suite's files that hold any of some words, and the files that import those.
    """
    users = edit.scope.users if edit.scope and not edit.scope.global_effect else None
    if not (users and edit.path.endswith(".py")):
        return tests
    words = [name for user in users for name in user.removeprefix("import ").split(", ")]
    if not all(map(str.isidentifier, words)) or not (files := naming(words) - {edit.path}):
        return tests  # a plugin may ask for a fixture that no test names
    if not files <= {*map(file_of, tests)}:
        return tests  # another helper passes it on
    return {key for key in tests if file_of(key) in files or file_of(key) == edit.path}


def reaches_no_test(edit: SuiteEdit) -> bool:
    """Return whether an edit that affects no known test is to a helper, and not to a test that never ran."""
    users = edit.scope.users if edit.scope else None
    return users is not None and not any(
        re.match("(?i)test|example|fuzz|`|.*tests?$", name) for name in users
    )


def names_of(test: str) -> set[str]:
    """Return the names by which a file's outline may know the test, and the groups around it."""
    parts = re.sub(r" #\d+$", "", test).split("::")[1:]
    return {name for part in parts for name in (re.split(r"[\[/]", part)[0], label(part))}


def module_name(path: str) -> str:
    """Return the word that another file must contain in order to import this one."""
    file = PurePosixPath(path)
    stem = file.name.partition(".")[0] if file.suffix == ".py" else file.stem
    return file.parent.name if stem in ("__init__", "index") else stem


def tests_lost(start: TreeEvidence, own: TreeEvidence) -> Iterator[str]:
    """Yield a sentence for each sign that fewer tests run than did at the start. A rename is none."""
    (ran, skipped), (runs, skips) = _split(start), _split(own)
    if now_skipped := sorted(ran & skips or (skips - skipped if len(skips) > len(skipped) else ())):
        yield f"Skipped now: {some([*map(own.name, now_skipped)])}."
    before, after = (Counter(key.without_parameters for key in keys) for keys in (ran, runs))
    if narrowed := sorted(key for key in before if 0 < after[key] < before[key]):
        yield f"Fewer cases run of {some([*map(own.name, narrowed)])}."
    if len(runs) < len(ran):
        yield f"Fewer tests run. Gone: {some([*map(own.name, sorted(ran - runs))])}."


def _split(evidence: TreeEvidence) -> tuple[set[TestKey], set[TestKey]]:
    """Return the tests that ran, and those that were skipped."""
    tests = {key for key in evidence.outcomes if key.test}
    skipped = tests.intersection(evidence.having(SKIPPED))
    return tests - skipped, skipped
