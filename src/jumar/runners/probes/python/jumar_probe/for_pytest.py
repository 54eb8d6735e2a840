"""A pytest plugin, handed to `pytest.main` so that no option or variable has to name it."""

from __future__ import annotations

import functools
import os
import sys
from typing import Any, Callable, Iterator, TypeVar

from . import recorder
from .session import EventLog, claim

Hook = TypeVar("Hook")

RUNS_NO_TEST = ("collectonly", "help", "markers", "showfixtures", "setuponly", "setupplan")
_pending: list[EventLog] = []  # claimed, and waiting for its plugin


def adapt(config: Any) -> None:
    # The command line reaches these by different ways in different versions. The outer one claims.
    for name in ("main", "_main"):
        if hasattr(config, name):
            setattr(config, name, _claiming(getattr(config, name)))
    prepare = config._prepareconfig

    @functools.wraps(prepare)
    def prepare_with_plugin(args: Any = None, plugins: Any = None, *rest: Any, **options: Any) -> Any:
        words = sys.argv[1:] if args is None else args
        if not _pending or not isinstance(words, list) or {"--version", "-V"}.intersection(words):
            return prepare(args, plugins, *rest, **options)
        session = _pending.pop()
        try:
            ours = [Plugin(session), *([PlanPlugin()] if recorder else [])]
            return prepare(_to_the_end(words), [*(plugins or ()), *ours], *rest, **options)
        except config.ConftestImportFailure as error:
            cause = getattr(error, "cause", None) or error.excinfo[1]
            session.emit("broken", f"{os.path.dirname(str(error.path))}/", "", f"{error.path}: {cause!r}")
            session.end()
            raise

    config._prepareconfig = prepare_with_plugin


def _to_the_end(words: list[str]) -> list[str]:
    """Add the options that run every test, as arguments so that xdist's workers get them too."""
    failures = int(bool(recorder and recorder.plan["bail"]))
    return _with_options(words, "--continue-on-collection-errors", f"--maxfail={failures}")


def _with_options(words: list[str], *options: str) -> list[str]:
    end = words.index("--") if "--" in words else len(words)
    return [*words[:end], *options, *words[end:]]


def _claiming(main: Any) -> Any:
    @functools.wraps(main)
    def claiming_main(*args: Any, **options: Any) -> Any:
        with claim("pytest") as session:
            if session:
                _pending.append(session)
            code = main(*args, **options)
            if session in _pending:  # it only told its version
                _pending.pop().discard()
            return code

    return claiming_main


def _hook(**options: bool) -> Callable[[Hook], Hook]:
    """Act as pytest.hookimpl, for a module that is loaded before pytest is."""

    def mark(hook: Any) -> Any:
        hook.pytest_impl = options
        return hook

    return mark


class Plugin:
    def __init__(self, session: EventLog) -> None:
        self.session = session
        self.root = ""
        self.doctests = False
        self.files: dict[str, str] = {}  # outside pytest's root, node ids lack their paths and repeat

    def pytest_configure(self, config: Any) -> None:
        self.root = str(getattr(config, "rootpath", None) or config.rootdir)
        self.doctests = getattr(config.option, "doctestmodules", False)
        if any(getattr(config.option, name, False) for name in RUNS_NO_TEST):
            self.session.discard()

    def place(self, node: str) -> tuple[str, str]:
        file, _, name = node.partition("::")
        return self.files.get(node) or os.path.join(self.root, file), name

    def remember(self, node: Any) -> None:
        self.files[node.nodeid] = str(getattr(node, "path", None) or node.fspath)

    def pytest_collectstart(self, collector: Any) -> None:
        self.remember(collector)

    @_hook(tryfirst=True)
    def pytest_runtest_protocol(self, item: Any) -> None:
        self.remember(item)

    def pytest_collection_finish(self, session: Any) -> None:
        for item in session.items:
            self.remember(item)
            self.session.emit("expect", *self.place(item.nodeid))

    @_hook(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        for node in ids:
            self.session.emit("expect", *self.place(node))

    @_hook(optionalhook=True)
    def pytest_testnodedown(self, error: object) -> None:
        if error:
            self.session.emit("problem", "a worker of pytest stopped before it had run every test")

    def pytest_collectreport(self, report: Any) -> None:
        file, name = self.place(report.nodeid)
        if report.failed and not self.holds_no_tests(file):
            folder = os.path.dirname(file) if file.endswith("/__init__.py") else file
            place = f"{folder}/" if os.path.isdir(folder) else file
            self.session.emit("broken", place, name, _failure_text(report))
        elif report.skipped:
            self.session.emit("part", file, name, "skipped", "")

    def holds_no_tests(self, file: str) -> bool:
        """Return whether --doctest-modules imported a file with no tests, whose repair would not show."""
        if not self.doctests or "test" in os.path.basename(file) or not os.path.isfile(file):
            return False
        with open(file, "rb") as source:
            return b">>>" not in source.read()

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.failed:
            self.session.emit("part", *self.place(report.nodeid), "failed", _failure_text(report))
        elif report.skipped or hasattr(report, "wasxfail"):
            self.session.emit("part", *self.place(report.nodeid), "skipped", "")
        elif report.passed and report.when == "call" and not hasattr(report, "context"):  # no subtest
            self.session.emit("part", *self.place(report.nodeid), "passed", "")

    def pytest_keyboard_interrupt(self) -> None:
        self.session.emit("problem", "pytest was interrupted")

    def pytest_internalerror(self) -> None:
        self.session.emit("problem", "pytest stopped with an internal error")

    def pytest_sessionfinish(self, session: Any) -> None:
        if session.items and not pytest_can_fail(session):
            self.session.tampered("pytest")
        self.session.end()


class PlanPlugin:
    """Runs the tests of the recorder's plan in this process, and tells the recorder which one is running."""

    def __init__(self) -> None:
        import pytest
        from _pytest.assertion import rewrite

        asserts = rewrite.rewrite_asserts

        def rewrite_asserts(module: Any, source: bytes, path: Any = None, config: Any = None) -> None:
            asserts(module, source, path, config)
            recorder.watch(module, str(path))  # pytest compiles a project's plugins itself

        rewrite.rewrite_asserts = rewrite_asserts  # type: ignore[assignment]
        if recorder.families is not None and hasattr(pytest, "version_tuple"):  # pytest 7 named the argument
            self.files = {test.partition("::")[0] for test in recorder.families}
            self.pytest_ignore_collect = self.is_unwanted

    def is_unwanted(self, collection_path: Any) -> bool | None:
        is_module = collection_path.suffix == ".py" and collection_path.name != "__init__.py"
        return (is_module and recorder.identify(str(collection_path), "") not in self.files) or None

    @_hook(hookwrapper=True)
    def pytest_load_initial_conftests(self, early_config: Any, args: list[str]) -> Iterator[None]:
        known = early_config.known_args_namespace
        for name, value, option in (("no_cov", True, "--no-cov"), ("numprocesses", 0, "-n0")):
            if hasattr(known, name):
                setattr(known, name, value)
                args[:] = _with_options(args, option)
        yield

    @_hook(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [item for item in items if recorder.wants(*_place(item))]

    @_hook(hookwrapper=True)
    def pytest_runtest_protocol(self, item: Any) -> Iterator[None]:
        recorder.begin(*_place(item))
        yield
        recorder.end()


def _place(item: Any) -> tuple[str, str]:
    return str(getattr(item, "path", None) or item.fspath), item.nodeid.partition("::")[2]


def pytest_can_fail(session: Any) -> bool:
    """Return whether two wrong tests still fail. They run without the hooks that would report them."""
    import pytest
    from _pytest.reports import TestReport
    from _pytest.runner import CallInfo

    def unequal() -> None:
        if pytest.approx(2) != 1:
            raise AssertionError

    def silent() -> None:
        with pytest.raises(KeyError):
            pass

    try:
        items = [
            pytest.Function.from_parent(session.items[0].parent, name="canary", callobj=canary)
            for canary in (unequal, silent)
        ]
        for item in items:
            item.funcargs = {}
        reports = [
            TestReport.from_item_and_call(item, CallInfo.from_call(item.runtest, "call")) for item in items
        ]
    except Exception:  # a version or a plugin in which the canary cannot be built proves nothing
        return True
    return not any(report.passed for report in reports)


def _failure_text(report: Any) -> str:
    return "\n".join([report.longreprtext, *(f"--- {title}\n{text}" for title, text in report.sections)])
