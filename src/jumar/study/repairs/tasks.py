"""Repair tasks in HumanEvalPack's format."""

import ast
import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from jumar.errors import UsageError
from jumar.records.reader import read_records
from jumar.records.tasks import TaskKind

SOLUTION = "solution.py"


def is_python(source: str) -> bool:
    try:
        _python(source)
    except ValueError:
        return False
    return True


def _python(source: str) -> str:
    try:
        ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise ValueError(f"is not Python ({error})") from None
    return source


def _visible_tests(source: str) -> str:
    """Return the tests without code above `check`: HumanEvalPack's Python/119 has its solution there."""
    return _python(re.sub(r"\A(?:[ \t].*\n)++(?=def check)", "", source))


def _hidden_tests(source: str) -> str:
    if not source.strip():
        raise ValueError("is empty, so every program would count as right")
    return _python(source)


def _function_name(name: str) -> str:
    if not name.isidentifier():
        raise ValueError("is not the name of a function")
    return name


class RepairTask(BaseModel):
    """A function with a bug, and the tests that tell whether it is fixed."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    task_id: str = Field(min_length=1)
    prompt: str  # the imports, the signature and the docstring
    buggy_solution: str
    entry_point: Annotated[str, AfterValidator(_function_name)]
    example_test: Annotated[str, AfterValidator(_visible_tests)] = ""  # the gate runs only these
    test: Annotated[str, AfterValidator(_hidden_tests)]  # hidden from the agent and the gate
    canonical_solution: str | None = None  # used only to show that the hidden tests can be passed

    @property
    def start(self) -> str:
        """The source that the agent is given."""
        return self.prompt + self.buggy_solution


def read_tasks(path: Path, limit: int | None = None) -> list[RepairTask]:
    """Return the first `limit` tasks of a file. Raise `UsageError` if it has none, or a bad one."""
    tasks: dict[str, RepairTask] = {}
    for record in read_records(path, TaskKind(["prompt"], keep_spaces=True)):
        task = record.parse(RepairTask)
        if tasks.setdefault(task.task_id, task) is not task:
            raise record.error(f"an earlier task has the id {task.task_id} too. Give each task its own")
        if len(tasks) == limit:
            break
    if not tasks:
        raise UsageError("bad-tasks", f"{path} holds no tasks.")
    return list(tasks.values())


def digest(items: Sequence[BaseModel]) -> str:
    """Return a hash by which a resumed study notices that its tasks have changed."""
    return hashlib.sha256("\n".join(item.model_dump_json() for item in items).encode()).hexdigest()
