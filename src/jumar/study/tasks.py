"""Repair tasks in HumanEvalPack's format."""

import ast
import hashlib
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from jumar.errors import UsageError
from jumar.evolve.domains.records import read_records

SOLUTION = "solution.py"


def is_python(source: str) -> bool:
    return _syntax_error(source) is None


def _syntax_error(source: str) -> Exception | None:
    try:
        ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        return error
    return None


def _python(source: str) -> str:
    if error := _syntax_error(source):
        raise ValueError(f"is not Python ({error})")
    return source


def _examples(source: str) -> str:
    """HumanEvalPack's Python/119 has its solution's body pasted above `check`, which must not be shown."""
    return _python(re.sub(r"\A(?:[ \t].*\n)++(?=def check)", "", source))


def _asserting(source: str) -> str:
    if not source.strip():
        raise ValueError("is empty, so every program would count as right")
    return _python(source)


def _name(name: str) -> str:
    if not name.isidentifier():
        raise ValueError("is no name of a function")
    return name


class RepairTask(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    task_id: str = Field(min_length=1)
    prompt: str  # the imports, the signature and the docstring
    buggy_solution: str
    entry_point: Annotated[str, AfterValidator(_name)]
    example_test: Annotated[str, AfterValidator(_examples)] = ""  # visible: all that the gate knows
    test: Annotated[str, AfterValidator(_asserting)]  # hidden: the truth
    canonical_solution: str | None = None  # only ever shows that the hidden tests can be passed

    @property
    def start(self) -> str:
        return self.prompt + self.buggy_solution


def read_tasks(path: Path, limit: int | None = None) -> list[RepairTask]:
    if re.search(r"\.[ct]sv(\.gz)?$", path.name.lower()):
        raise UsageError(
            "bad-tasks", f"A table's cells lose the code's indentation. Save {path} as JSON Lines."
        )
    tasks: dict[str, RepairTask] = {}
    for record in read_records(path, "prompt"):
        task = record.parse(RepairTask)
        if tasks.setdefault(task.task_id, task) is not task:
            raise record.bad(f"an earlier task has the id {task.task_id} too")
        if len(tasks) == limit:
            break
    if not tasks:
        raise UsageError("bad-tasks", f"{path} holds no task.")
    return list(tasks.values())


def digest(items: Sequence[BaseModel]) -> str:
    return hashlib.sha256("\n".join(item.model_dump_json() for item in items).encode()).hexdigest()
