"""The test runners that Jumar knows, one to a file. docs/architecture.md says how to add one."""

import re

from jumar.runners import (
    cargo,
    django,
    go,
    jest,
    junit,
    mocha,
    node,
    nodetest,
    pytest,
    python,
    unittest,
    vitest,
)
from jumar.runners.protocol import TestRunner as TestRunner

# Where two runners of one toolchain detect tests in the same folder, the earlier one is used.
RUNNERS: list[TestRunner] = [
    python.Python(),
    django.Django(),
    pytest.Pytest(),
    unittest.Unittest(),
    node.Node(),
    nodetest.NodeTest(),
    vitest.Vitest(),
    jest.Jest(),
    mocha.Mocha(),
    go.Go(),
    cargo.Cargo(),
    junit.JUnit(),
]


def any_of(*patterns: str) -> re.Pattern[str]:
    """Compile an expression that matches whatever one of `patterns` does. Empty ones are left out."""
    return re.compile("|".join(filter(None, patterns)) or "(?!)")
