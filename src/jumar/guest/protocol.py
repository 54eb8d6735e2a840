"""The code that a guest runs, its limits, and its results."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from jumar.workspace.execution import ExecutionEnvironment

MIB = 1 << 20

Tool = Callable[..., Any]
"""A function of JSON values. The host runs it on the thread that runs the case."""

Tools = Mapping[str, Tool]

Files: TypeAlias = "Mapping[str, str | bytes] | ExecutionEnvironment"
"""Contents by path, or a project's slot with its dependencies. The code can only read them."""


class ToolError(Exception):
    """A tool raises this for a wrong call, such as a query that does not parse.

    The guest's code may catch it. Any other exception from a tool, such as `Abstention`, ends the case and
    reaches the caller: it is never the code's fault.
    """


def require_text(**arguments: object) -> None:
    """Raise `ToolError` unless each argument is a string. A guest may pass any JSON value."""
    for name, value in arguments.items():
        if not isinstance(value, str):
            raise ToolError(f"{name} must be a string, not {type(value).__name__}")


@dataclass(frozen=True)
class Limits:
    """The resources that one case may use."""

    seconds: float = 90  # not counting the time spent waiting for tools
    memory_bytes: int = 2048 * MIB
    disk_bytes: int = 256 * MIB
    output_bytes: int = 16 * MIB  # for its prints, and again for its calls and its answer
    processes: int = 64  # that it may start; a harness may start none
    calls: int = 200  # to all tools; one more fails the case
    budget: Mapping[str, int] = field(default_factory=dict)  # calls per tool; one more is a ToolError
    llm_calls: int | None = None  # the budget that `tools.calls_left` counts down; by default `calls`


@dataclass(frozen=True)
class Function:
    """A Python function. A case is its keyword arguments.

    A function with a parameter `llm` is given the model there, so that the user's program can pass its own.
    Any of the code may also use `from jumar_guest import tools`, then `tools.llm("...")`.
    """

    files: Files
    entry: str  # "module:function"
    python: Path | None = None  # 3.8 or newer, with its libraries; by default Jumar's, with none
    import_paths: Sequence[str] = (".",)  # folders among `files`
    readable: Sequence[Path] = ()
    preload: Sequence[str] = ()  # slow libraries to import once, before the first case


@dataclass(frozen=True)
class Harness:
    """A program whose `solve(task, tools)` returns a JSON value. A case is the task's attributes."""

    source: str  # of harness.py
    others: Mapping[str, str | bytes] = field(default_factory=dict, hash=False)  # a folder's other files
    is_folder: bool = False
    python: Path | None = None  # with its libraries; by default Jumar's, with none

    @property
    def files(self) -> dict[str, str | bytes]:
        return {"harness.py": self.source, **self.others}


@dataclass(frozen=True)
class Program:
    """A program that starts anew for each case. Its whole input is one JSON line.

    Its answer is the first line that it prints that is a JSON object. To call a tool it writes
    `{"tool": "llm", "args": [...], "kwargs": {...}}` to the file that `$JUMAR_TOOL_CALL` names, and then
    reads `{"value": ...}` or `{"error": "..."}` from the file that `$JUMAR_TOOL_REPLY` names.
    """

    files: Files
    argv: Sequence[str]  # run in the folder of `files`
    readable: Sequence[Path] = ()  # beside the toolchains on PATH
    python: Path | None = None  # whose folder comes first on PATH


@dataclass(frozen=True)
class Script:
    """A JavaScript or TypeScript function, which Node runs. It may be async.

    A parameter that is named like a field of the case gets that field. The other fields come as one object.
    """

    files: Files
    path: str  # among `files`
    name: str  # of the export, or a dotted path from it
    readable: Sequence[Path] = ()


Code = Function | Harness | Program | Script


class Fault(StrEnum):
    """Why a case failed."""

    LOAD = "load"  # it could not be imported, or lacks the entry
    EXCEPTION = "exception"
    TIMEOUT = "timeout"
    MEMORY = "memory"
    DISK = "disk"
    OUTPUT = "output"
    PROCESSES = "processes"
    CALLS = "calls"
    EXIT = "exit"  # it ended without an answer
    GARBAGE = "garbage"  # it sent an invalid message
    BAD_VALUE = "bad-value"  # its answer is not JSON


@dataclass(frozen=True)
class ToolCall:
    tool: str
    args: Sequence[Any]
    kwargs: Mapping[str, Any]
    value: Any = None
    error: str | None = None
    seconds: float = 0.0


@dataclass(frozen=True)
class Raised:
    """An exception that the code let out."""

    classes: Sequence[str]  # the qualified names of its class, and then of its base classes
    message: str

    def matches(self, description: str) -> bool:
        """Say whether it is a "Class", or a "Class: part of the message". A subclass counts."""
        name, _, part = description.partition(": ")
        return part in self.message and any(f".{each}".endswith(f".{name}") for each in self.classes)


@dataclass(frozen=True)
class GuestResult:
    value: Any = None
    fault: Fault | None = None
    error: str = ""  # with a traceback where there is one, and no temporary paths
    output: str = ""  # what it printed; only the head and tail if very long
    calls: Sequence[ToolCall] = ()
    seconds: float = 0.0  # the code's own time
    waited: float = 0.0  # the tools' time
    raised: Raised | None = None  # where the fault is EXCEPTION

    @property
    def ok(self) -> bool:
        return self.fault is None
