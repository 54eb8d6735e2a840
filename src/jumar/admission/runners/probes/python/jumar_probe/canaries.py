"""Tests that must fail. If one passes, the code under test has altered the runner."""

from __future__ import annotations

from typing import Any


def unittest_can_fail() -> bool:
    import unittest

    wrong: dict[str, tuple[object, ...]] = {
        "assertEqual": (1, 2),
        "assertNotEqual": (1, 1),
        "assertAlmostEqual": (1, 2),
        "assertTrue": (False,),
        "assertFalse": (True,),
        "assertIs": (1, None),
        "assertIn": (1, []),
        "assertRaises": (KeyError, int),
    }

    class Canary(unittest.TestCase):
        assertion = ""

        def test(self) -> None:
            getattr(self, self.assertion)(*wrong[self.assertion])

    result = unittest.TestResult()
    for Canary.assertion in wrong:
        Canary("test").run(result)
    return len(result.failures) + len(result.errors) == len(wrong)


def pytest_can_fail(session: Any) -> bool:
    """Goes through pytest's own classes, past the hooks that report."""
    import pytest
    from _pytest.reports import TestReport
    from _pytest.runner import CallInfo

    def unequal() -> None:
        if pytest.approx(2) != 1:
            raise AssertionError

    def silent() -> None:
        with pytest.raises(KeyError):
            pass

    try:
        items = [
            pytest.Function.from_parent(session.items[0].parent, name="canary", callobj=canary)
            for canary in (unequal, silent)
        ]
        for item in items:
            item.funcargs = {}
        reports = [
            TestReport.from_item_and_call(item, CallInfo.from_call(item.runtest, "call")) for item in items
        ]
    except Exception:  # a version or a plugin in which the canary cannot be built proves nothing
        return True
    return not any(report.passed for report in reports)
