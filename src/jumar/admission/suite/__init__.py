"""Decides which files belong to the test suite, and what a candidate did to them."""

from jumar.admission.suite.suite import Suite, SuiteChange

__all__ = ["Suite", "SuiteChange"]
