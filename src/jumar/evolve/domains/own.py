"""A user's own domain: one Python module, as a file or an entry point. See docs/domains.md."""

import inspect
import json
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from importlib.metadata import entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import SupportsFloat

from pydantic import ValidationError, validate_call

from jumar.errors import UsageError, explain
from jumar.evolve.answers import answer_value
from jumar.evolve.domains import BUILT_IN, Domain, Grade, Observation, Proxy, ProxyStatus, Source, Task
from jumar.evolve.domains.base import FileDomain, TaskGold, fingerprint
from jumar.evolve.domains.guarded import GuardedDomain, guard
from jumar.guest import Tool, ToolError, Tools
from jumar.records.reader import Record
from jumar.records.tasks import TaskKind
from jumar.templates import render

ENTRY_POINTS = "jumar.domains"


def open_own(name: str, source: Source) -> Domain:
    """Open the domain in a Python file or an entry point. Raise `UsageError` if it does not load."""
    installed = entry_points(group=ENTRY_POINTS)
    if name not in installed.names and not Path(name).is_file():
        advice = f"Give a Python file, or one of: {', '.join([*BUILT_IN, *sorted(installed.names)])}."
        raise UsageError("unknown-domain", f"There is no domain {name!r}. {advice}")
    with guard(f"The domain {name} does not load", "bad-domain", UsageError):
        module = installed[name].load() if name in installed.names else _import(Path(name))
        if hasattr(module, "open_domain"):
            return GuardedDomain(module.open_domain(source))
        return GuardedDomain(OwnDomain(Path(name).stem, module, source))


def _import(path: Path) -> ModuleType:
    spec = spec_from_file_location(f"jumar_domain_{path.stem}", path.resolve())
    if not spec:
        raise UsageError("bad-domain", f"The domain {path} does not load: its name should end in .py.")
    module = sys.modules[spec.name] = module_from_spec(spec)
    exec(compile(path.read_bytes(), path.resolve(), "exec"), vars(module))  # leaves no __pycache__ behind
    return module


def _grade(result: object) -> Grade:
    """Return what a user's `grade` gave. Any value but a number counts by its truth, as a match does."""
    return Grade(float(result) if isinstance(result, SupportsFloat) else bool(result))


class OwnDomain(FileDomain):
    """A domain made from a module's `FIELDS`, `TOOLS`, `check`, `GOLD` and `grade`."""

    def __init__(self, name: str, module: ModuleType, source: Source) -> None:
        self.name, self._module = name, module
        self.fields, self.gold_fields = self._names("FIELDS"), self._names("GOLD")
        functions = getattr(module, "TOOLS", [])
        self._require(bool(self.fields), "list in FIELDS what a harness may see of a task, its text first")
        self._require(not {*self.fields} & {*self.gold_fields}, "name no field in both FIELDS and GOLD")
        graded = hasattr(module, "grade")
        self._require(graded == bool(self.gold_fields), "have both GOLD and grade, or neither")
        listed = isinstance(functions, list | tuple) and all(map(inspect.isfunction, functions))
        self._require(listed, "list functions in TOOLS")
        self.functions = {function.__name__: function for function in functions}
        self._require("llm" not in self.functions, "have no tool named `llm`, which is the model's")
        if source.options:
            raise UsageError("bad-option", f"The domain {name} takes no options.")
        self._checked = {name: validate_call(function) for name, function in self.functions.items()}
        self.records = TaskKind(self.fields[:1])
        super().__init__(source)

    def _names(self, constant: str) -> list[str]:
        names = getattr(self._module, constant, [])
        listed = isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
        self._require(listed, f"list strings in {constant}")
        return list(names)

    def _require(self, holds: bool, requirement: str) -> None:
        if not holds:
            raise UsageError("bad-domain", f"The domain {self.name} should {requirement}.")

    def _render(self, suffix: str, **values: object) -> str:
        tools = {}
        for name, function in self.functions.items():
            signature = inspect.signature(function)
            shown = [parameter for parameter in signature.parameters.values() if parameter.name != "task"]
            tools[f"{name}{signature.replace(parameters=shown)}"] = inspect.getdoc(function) or ""
        about = inspect.getdoc(self._module) or "Answer the task."
        listing = "\n".join(f"{call}: {text}" for call, text in tools.items())
        values |= {"about": about, "fields": self.fields, "tools": tools, "listing": listing, "repr": repr}
        return render(f"evolve/domains/texts/own{suffix}", **values)

    def _also_hidden(self) -> Sequence[Path]:
        return [Path(inspect.getfile(self._module))]  # it knows how answers are graded

    def _task(self, record: Record) -> Task:
        for field in self.fields:
            if field not in record.values:
                raise record.error(f"the task has no field {field!r}, which the domain lists in FIELDS")
        fields = {field: record.values[field] for field in self.fields}
        return Task(str(record.values.get("id", "")), str(fields[self.fields[0]]), fields)

    def tools(self, task: Task) -> AbstractContextManager[Tools]:
        return nullcontext({name: self._tool(name, task) for name in self.functions})

    def _tool(self, name: str, task: Task) -> Tool:
        """Return a function of the user's as a tool. An error that a wrong call causes is a `ToolError`."""
        takes_task = [*inspect.signature(self.functions[name]).parameters][:1] == ["task"]
        first = [SimpleNamespace(**task.fields)] if takes_task else []

        def call(*args: object, **kwargs: object) -> object:
            try:
                value = self._checked[name](*first, *args, **kwargs)
            except ValidationError as error:
                raise ToolError(f"{name}: {explain(error)}") from None
            except (ValueError, LookupError, ArithmeticError, TypeError) as error:
                raise ToolError(f"{name}: {error}") from None
            return json.loads(json.dumps(value))

        return call

    def _observe(self, task: Task, answer: str) -> Observation:
        check = getattr(self._module, "check", None)
        results = dict(check(SimpleNamespace(**task.fields), answer_value(answer))) if check else {}
        proxies = [Proxy(name, ProxyStatus.of(passed)) for name, passed in results.items()]
        return Observation(proxies, fingerprint=fingerprint(answer.split()))

    def _gold(self, task: Task, record: Record) -> TaskGold | None:
        if not self.gold_fields or any(field not in record.values for field in self.gold_fields):
            return None
        gold = SimpleNamespace(**task.fields, **{field: record.values[field] for field in self.gold_fields})
        reference = str(record.values[self.gold_fields[0]])
        return TaskGold(lambda answer: _grade(self._module.grade(gold, answer_value(answer))), reference)
