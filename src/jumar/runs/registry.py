"""The methods that Jumar has. Each is imported when it is first needed."""

from functools import cache
from importlib import import_module
from typing import Any, NamedTuple

from jumar.runs.lifecycle import Plan
from jumar.runs.method import Method
from jumar.store import Run


class Family(NamedTuple):
    module: str  # which lists the family's methods as METHODS
    title: str  # of its filter in the console


# By the first word of a method's name: `sketch-holes` is of the family `sketch`.
FAMILIES = {
    "run": Family("jumar.repair.method", "Runs"),
    "attempts": Family("jumar.repair.attempts.method", "Attempts"),
    "verify": Family("jumar.repair.method", "Verifications"),
    "sketch": Family("jumar.sketch.method", "Sketches"),
    "evolve": Family("jumar.evolve.method", "Evolutions"),
    "study": Family("jumar.study.method", "Studies"),
}
# Modules that add checks to every `run` and `verify`; see `repair.planning.CheckProvider`.
CHECK_PROVIDERS = ["jumar.sketch.gate.check"]


class _Unknown(Method[Plan]):
    """A method of a later release. Its runs can be listed and read, but not resumed."""

    plan_type = Plan

    def __init__(self, name: str) -> None:
        self.name = name

    def waits(self, *about: object) -> bool:
        return False


@cache
def method_named(name: str) -> Method[Any]:
    family = FAMILIES.get(name.partition("-")[0])
    methods: list[Method[Any]] = import_module(family.module).METHODS if family else []
    return next((method for method in methods if method.name == name), None) or _Unknown(name)


def method_of(run: Run) -> Method[Any]:
    return method_named(run.started.method)
