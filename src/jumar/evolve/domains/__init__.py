"""The kinds of task that a harness can solve."""

from jumar.evolve.domains.protocol import Domain, Finding, Gold, Grade, Observation, Proxy, Source, Task

__all__ = ["Domain", "Finding", "Gold", "Grade", "Observation", "Proxy", "Source", "Task", "open_domain"]


def open_domain(name: str, source: Source) -> Domain:
    """Load the tasks of a built-in domain, of an entry point in `jumar.domains`, or of a Python file."""
    raise NotImplementedError
