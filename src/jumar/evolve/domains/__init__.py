"""The kinds of task that a harness can solve. See docs/domains.md."""

from importlib import import_module

from jumar.evolve.domains.protocol import Domain, Gold, Grade, Observation, Proxy, ProxyStatus, Source, Task

__all__ = [
    "BUILT_IN",
    "Domain",
    "Finding",
    "Gold",
    "Grade",
    "Observation",
    "Proxy",
    "ProxyStatus",
    "Source",
    "Task",
    "open_domain",
]

Finding = ProxyStatus  # its name in the first release, which users' domains import
BUILT_IN = {"sql": "SqlDomain", "code": "CodeDomain", "ds1000": "Ds1000Domain", "repo": "RepoDomain"}


def open_domain(name: str, source: Source) -> Domain:
    """Load the tasks of a built-in domain, of an entry point in `jumar.domains`, or of a Python file."""
    if name in BUILT_IN:
        domain: Domain = getattr(import_module(f"{__name__}.{name}.domain"), BUILT_IN[name])(source)
        return domain
    from jumar.evolve.domains.own import open_own

    return open_own(name, source, list(BUILT_IN))
