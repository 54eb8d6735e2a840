"""Matches SWE-bench's names of tests, which are as their runner printed them, to Jumar's test ids."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from jumar.admission.results import TestOutcome

_UNITTEST = re.compile(r"(\w+) \(([\w.]+?)(?:\.\1)?\)")


def module_of(name: str) -> str | None:
    """Return the module in a name such as `test_adds (shop.tests.Cart)`, or None for another form."""
    return found[2].rpartition(".")[0] if (found := _UNITTEST.fullmatch(name)) else None


def required(
    fixed: Sequence[str], kept: Sequence[str], gold: Mapping[str, TestOutcome]
) -> dict[str, TestOutcome]:
    """Return each required test's outcome under the gold patch. Raise ValueError(name) if that fails one."""
    index = _index(gold)
    wanted: dict[str, TestOutcome] = {}
    for name in (*fixed, *kept):
        if name in gold:
            tests = [name]
        elif found := _UNITTEST.fullmatch(name):
            tests = index.get(f"{found[2]}.{found[1]}", [])
        elif " " in name and "::" not in name:  # unittest printed a docstring, which could be any test's
            tests = [test for test, outcome in gold.items() if outcome is TestOutcome.PASSED]
        else:
            tests = index.get(name, [])
        good = {TestOutcome.PASSED, TestOutcome.PASSED if name in fixed else TestOutcome.SKIPPED}  # or xfail
        if not (passing := {test: gold[test] for test in tests if gold[test] in good}):
            raise ValueError(name)
        wanted |= passing
    return wanted


def _index(tests: Iterable[str]) -> dict[str, list[str]]:
    index = defaultdict(list)
    for test in tests:
        path, _, rest = test.partition("::")
        dotted = [*path.removesuffix(".py").removesuffix("/__init__").split("/"), *rest.split("::")]
        # The data set cuts a pytest id at its first space; a module's name may begin at any folder.
        for name in {test.split(" ")[0], *(".".join(dotted[start:]) for start in range(len(dotted)))}:
            index[name].append(test)
    return index
