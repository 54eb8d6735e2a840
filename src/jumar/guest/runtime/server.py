"""Load the code once, and serve cases in forks. A fork ends once a case may have changed its state."""

from __future__ import annotations

import builtins
import errno
import gc
import json
import os
import sys
import time
from types import CoroutineType, SimpleNamespace

from .bounds import ProcessCounter, empty, footprint, is_over, set_limits
from .state import State
from .wire import ANSWERED, ToolError, encode, tools, wire

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, NoReturn


BATCH_SECONDS = 0.25


class Task(SimpleNamespace):
    def __getattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"a task has no {name!r}; it has: {', '.join(vars(self))}")


class Server:
    def __init__(self, config: dict[str, Any]) -> None:
        self.config = config
        self.scratch: str = config["scratch"]
        before = footprint(self.scratch)
        self.counter = ProcessCounter(config["processes"])
        try:
            self.entry = _load(config["entry"], config["import_paths"])
        except BaseException as error:
            wire.abort(*_explain(error))
        self.takes_llm = "llm" in _parameters(self.entry)
        # Code whose import leaves threads, processes or files behind gets a new sandbox for each case.
        self.forks = footprint(self.scratch) == before and not self.counter.started
        self.state = State(self.entry if self.forks else None)
        self.given = _attributes_of_arguments()

    def serve(self) -> NoReturn:
        wire.write(encode("loaded"))
        if not self.forks:
            self._answer()
        # `random` seeds itself anew in a fork, which would undo a seed that the code set on import.
        random = sys.modules.get("random")
        state = random.getstate() if hasattr(random, "getstate") and random else None
        gc.freeze()  # or a collection in the fork would copy every page
        while True:
            pid = self.counter.fork()
            if pid == 0:
                if random and state:
                    random.setstate(state)
                self._answer()
            status = os.waitpid(pid, 0)[1]
            if os.WIFSIGNALED(status):
                wire.abort("exit", f"Signal {os.WTERMSIG(status)} ended it before it answered.")
            if os.WEXITSTATUS(status) != ANSWERED:
                wire.abort("exit", f"It exited with code {os.WEXITSTATUS(status)} before it answered.")
            empty(self.scratch)

    def _answer(self) -> NoReturn:
        try:
            wire.owner = os.getpid()
            self.state.reset()
            while True:
                case, tools._names = wire.read()
                if isinstance(case, list):
                    line = self._batch(case)
                else:
                    wire.write(b'["begun"]\n')
                    line = self._outcome(case)
                if not self.state.is_unchanged() or _attributes_of_arguments() != self.given:
                    break
                wire.write(line)
            if os.getpid() == wire.owner:  # and not a fork that the code let return
                wire.lock.acquire()
                wire.write(line)
            os._exit(ANSWERED)
        finally:
            os._exit(1)

    def _batch(self, cases: list[dict[str, Any]]) -> bytes:
        """Answer the first of the cases in one message, for as long as they are quick and change nothing."""
        lines, deadline = [], time.monotonic() + BATCH_SECONDS
        for case in cases if not (self.state.escaped or self.takes_llm) else ():
            line = self._outcome(case)
            if not self.state.is_unchanged():
                break
            lines.append(line[:-1])
            if time.monotonic() > deadline:
                break
        reusable = self._reusable()
        return b'["batch", [%s], %s]\n' % (b",".join(lines), b"true" if reusable else b"false")

    def _outcome(self, case: dict[str, Any]) -> bytes:
        try:
            value = self._call(case)
        except BaseException as error:
            escaped, (fault, explanation) = self.state.escaped, _explain(error)
            self.state.escaped = escaped or fault != "exception"  # to read its source is not the code's doing
            if fault != "exception":
                return encode("fault", fault, explanation, self._reusable())
            classes = [f"{each.__module__}.{each.__qualname__}" for each in type(error).__mro__[:-1]]
            return encode("raised", classes, _message(error), explanation, self._reusable())
        if self.state.escaped and is_over(self.scratch, self.config["disk_bytes"]):
            return encode("fault", "disk", "", False)
        try:
            return encode("value", value, self._reusable())
        except Exception as error:
            problem = f"Its answer cannot be written as JSON: {_encodable(str(error))}."
        return encode("fault", "bad-value", problem, self._reusable())

    def _call(self, case: dict[str, Any]) -> object:
        if self.config["harness"]:
            tools.calls_left = self.config["llm_calls"]
            answer = self.entry(Task(**case), tools)
            return __import__("asyncio").run(answer) if isinstance(answer, CoroutineType) else answer
        if self.takes_llm and "llm" not in case:
            case["llm"] = lambda *args, **kwargs: tools.llm(*args, **kwargs)
        return self.entry(**case)

    def _reusable(self) -> bool:
        """Return whether another case may follow. A process that the code started may still be alive."""
        return self.forks and not self.counter.started


def _attributes_of_arguments() -> list[object]:
    """Return what a harness could set through its arguments, for a later case to find."""
    kinds = (Task, type(tools), ToolError)
    return [*vars(tools), *(item for kind in kinds for item in vars(kind).items())]


def _load(entry: str, import_paths: list[str]) -> Callable[..., object]:
    module, _, name = entry.partition(":")
    sys.path[:0] = import_paths
    if not module.startswith(__name__.partition(".")[0]):
        sys.modules.pop(module.partition(".")[0], None)  # it may be named like one of ours, such as `types`
    __import__(module)
    found: Any = sys.modules[module]
    for part in name.split("."):
        found = getattr(found, part, None)
    if not callable(found):
        raise ImportError(f"{module} defines no function {name!r}")
    return found  # type: ignore[no-any-return]


def _parameters(function: object) -> tuple[str, ...]:
    code = getattr(getattr(function, "__wrapped__", function), "__code__", None)
    return code.co_varnames[: code.co_argcount + code.co_kwonlyargcount] if code else ()


def _explain(error: BaseException) -> tuple[str, str]:
    """Return the fault's name, and a traceback of the code's own frames."""
    if isinstance(error, MemoryError):
        return "memory", ""
    if isinstance(error, OSError) and error.errno in (errno.EFBIG, errno.ENOSPC):
        return "disk", ""
    if isinstance(error, SystemExit):
        return "exit", _encodable(f"It exited with code {error.code or 0} before it answered.")
    # The code's files may be named like what `traceback` imports, so each side keeps its own modules.
    path, sys.path[:], theirs = sys.path[:], _OWN_PATH, set(sys.modules)
    sys.modules.update({name: module for name, module in _own_modules.items() if name not in theirs})
    import traceback

    report = traceback.TracebackException.from_exception(error, limit=-30)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(_OWN_FOLDER)]
    explanation = _encodable("".join(report.format()).strip())
    _own_modules.update({name: sys.modules.pop(name) for name in sys.modules.keys() - theirs})
    sys.path[:] = path
    return "exception", explanation


def _message(error: BaseException) -> str:
    try:
        return _encodable(str(error))
    except Exception:
        return ""


def _encodable(text: str) -> str:
    return text.encode(errors="replace").decode()


_OWN_PATH = list(sys.path)
_OWN_FOLDER = os.path.dirname(__file__)
_own_modules: dict[str, Any] = {}


def main() -> None:
    config = json.loads(sys.argv.pop())
    if config["pipes"]:
        from .nesting import fork_for_each_harness

        fork_for_each_harness(config["pipes"])
    wire.open()
    if sys.flags.no_site:  # scripts expect these two, which `site` would add
        vars(builtins).update(exit=sys.exit, quit=sys.exit)
    set_limits(config["rlimits"])
    if config["node"]:
        wire.hand_over([*config["node"], config["entry"]])
    for library in config["preload"]:
        try:  # noqa: SIM105 (contextlib would slow every start)
            __import__(library)
        except Exception:
            pass  # a case that needs it will say so
    empty(config["scratch"])
    wire.write(encode("started"))
    Server(config).serve()
