"""A user's own domain: a Python module, as a file or an entry point. See docs/domains.md."""

import inspect
import json
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from pydantic import ValidationError, validate_call

from jumar.errors import UsageError, explain
from jumar.evolve.answers import answer_text
from jumar.evolve.domains import BUILT_IN, Domain, Grade, Observation, Source, Task
from jumar.evolve.domains.base import FileDomain, TaskGold, fingerprint
from jumar.evolve.domains.declarations import Declarations
from jumar.evolve.domains.guarded import GuardedDomain, guard
from jumar.evolve.domains.layout import FIELD, is_blank, own_options
from jumar.evolve.domains.loading import files_imported_from, import_file
from jumar.evolve.domains.own_results import grade_of, proxies_of, result_of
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
        module = installed[name].load() if name in installed.names else import_file(Path(name))
        if hasattr(module, "open_domain"):
            return GuardedDomain(module.open_domain(source), source)
        return GuardedDomain(OwnDomain(Path(name).stem, module, source), source)


class OwnDomain(FileDomain):
    """A domain made from a module's `FIELDS`, `TOOLS`, `check`, `GOLD` and `grade`."""

    def __init__(self, name: str, module: ModuleType, source: Source) -> None:
        self.name, self._module = name, module
        declared = Declarations(name, module)
        self._option_files = declared.configure(own_options(source.options))
        self.layout, self.functions = declared.layout(), declared.tools()
        self._wants_json = declared.wants_json()
        self.fields, self.gold_fields = list(self.layout.fields), list(self.layout.gold)
        names = [*self.fields, *self.gold_fields, "id"]
        for option in source.options:
            if option.startswith(FIELD) and option.removeprefix(FIELD) not in names:
                problem = f"The domain {name} has no field for the option {option}"
                raise UsageError("bad-option", f"{problem}. It has: {', '.join(names)}.")
        self._checked = {name: validate_call(function) for name, function in self.functions.items()}
        self.records = TaskKind(self.fields[:1])
        super().__init__(source)

    def _render(self, suffix: str, **values: object) -> str:
        tools = {}
        for name, function in self.functions.items():
            signature = inspect.signature(function)
            shown = [parameter for parameter in signature.parameters.values() if parameter.name != "task"]
            tools[f"{name}{signature.replace(parameters=shown)}"] = inspect.getdoc(function) or ""
        about = inspect.getdoc(self._module) or "Answer the task."
        listing = "\n".join(f"{call}: {text}" for call, text in tools.items())
        values |= {"about": about, "fields": self.fields, "tools": tools, "listing": listing, "repr": repr}
        return render(f"evolve/domains/texts/own{suffix}", wants_json=self._wants_json, **values)

    def _also_hidden(self) -> Sequence[Path]:
        """Return the code that knows how answers are graded, and the files that the options name."""
        file = Path(inspect.getfile(self._module)).resolve()
        # A package's other modules may be libraries of the harness too.
        code = {file} if (file.parent / "__init__.py").exists() else {file, *files_imported_from(file.parent)}
        if inspect.isfunction(grade := getattr(self._module, "grade", None)):
            code.add(Path(inspect.getfile(inspect.unwrap(grade))).resolve())
        compiled = (copy for each in code for copy in each.parent.glob(f"__pycache__/{each.stem}.*.pyc"))
        return [*sorted(code), *compiled, *self._option_files]

    def _is_blank(self, values: Mapping[str, Any]) -> bool:
        return all(is_blank(values.get(name)) for name in self.fields)

    def _task(self, record: Record) -> Task:
        fields = {name: record.values.get(name) for name in self.fields}
        text = fields[self.fields[0]]
        return Task(str(record.values.get("id", "")), "" if text is None else str(text), fields)

    def _beside_statement(self, task: Task) -> Mapping[str, Any]:
        return {name: task.fields[name] for name in self.fields[1:]}

    def tools(self, task: Task) -> AbstractContextManager[Tools]:
        return nullcontext({name: self._tool(name, task) for name in self.functions})

    def _tool(self, name: str, task: Task) -> Tool:
        """Return a function of the user's as a tool. An error that a wrong call causes is a `ToolError`."""
        takes_task = [*inspect.signature(self.functions[name]).parameters][:1] == ["task"]
        first = [_as_object(task.fields)] if takes_task else []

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
        proxies = proxies_of(result_of(check, _as_object(task.fields), answer)) if check else []
        return Observation(proxies, fingerprint=fingerprint(answer.split()))

    def _gold(self, task: Task, record: Record) -> TaskGold | None:
        gold = {name: record.values[name] for name in self.gold_fields if name in record.values}
        if len(gold) < len(self.gold_fields) or all(self.layout.is_unfilled(*each) for each in gold.items()):
            return None
        fields = {**self._task(record).fields, **gold}

        def grade(answer: str) -> Grade:
            return grade_of(result_of(self._module.grade, _as_object(fields), answer))

        first = gold[self.gold_fields[0]]
        return TaskGold(grade, answer_text(first) if isinstance(first, dict | list) else str(first))


def _as_object(fields: Mapping[str, Any]) -> SimpleNamespace:
    """Return the `task` of the user's functions. It is a copy, so that no change to it reaches a harness."""
    return SimpleNamespace(**deepcopy(dict(fields)))
