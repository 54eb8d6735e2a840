"""The agent does not grade itself: what belongs to the suite, and what a candidate did to it."""

from jumar.admission.suite.suite import Suite, SuiteChange

__all__ = ["Suite", "SuiteChange"]
