"""Reads the events of `go test -json`, which the shim keeps. Go names a test's package, not its file."""

import json
import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from jumar.admission.results import TestOutcome
from jumar.admission.runners.invocation import Invocation, Paths, read_lines, read_report

_OUTCOMES = {"run": None, "pass": TestOutcome.PASSED, "fail": TestOutcome.FAILED, "skip": TestOutcome.SKIPPED}
_UNBUILT = re.compile(r"FAIL\s+(\S+) \[(?:build|setup) failed\]")  # plain text before Go 1.24


@dataclass
class _Package:
    results: list[tuple[str, TestOutcome | None]] = field(default_factory=list)
    output: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by test
    ending: str = ""

    def said(self, test: str) -> str:
        return "".join(line for line in self.output[test] if not line.startswith("=== "))

    @property
    def ran_to_its_end(self) -> bool:
        """The test binary's own last word, which a panic or an exit forestalls."""
        return any(line.endswith(("PASS\n", "FAIL\n")) for line in self.output[""])


def read(folder: Path, paths: Paths) -> Invocation:
    invocation = Invocation("go")
    packages, compiler = _packages(read_lines(folder / "go"))
    compiler += "\n".join(read_lines(folder / "errors"))
    modules = dict(line.split("\t", 1) for line in read_lines(folder / "modules") if "\t" in line)
    for name, package in sorted(packages.items()):
        _record(invocation, package, _directory(name, modules, paths), paths, compiler)
    status = read_lines(folder / "status")[0] if (folder / "status").exists() else None
    if status is None or (status != "0" and not packages):
        invocation.cut_short()
    return invocation


def _packages(lines: list[str]) -> tuple[dict[str, _Package], str]:
    packages: defaultdict[str, _Package] = defaultdict(_Package)
    compiler = []
    for line in lines:
        if unbuilt := _UNBUILT.match(line):
            packages[unbuilt[1]].ending = "fail"
        if not (line.startswith("{") and line.endswith("}")):
            continue
        event = json.loads(line)
        action, test, output = event["Action"], str(event.get("Test", "")), str(event.get("Output", ""))
        if "Package" not in event:
            compiler.append(output)
        elif action == "output":
            packages[event["Package"]].output[test].append(output)
        elif action in _OUTCOMES and not test:
            packages[event["Package"]].ending = action
        elif action in _OUTCOMES and (action == "fail" or not test.startswith("Benchmark")):
            packages[event["Package"]].results.append((test, _OUTCOMES[action]))
    return packages, "".join(compiler)


def _directory(package: str, modules: dict[str, str], paths: Paths) -> str:
    for module in sorted(modules, key=len, reverse=True):
        if f"{package}/".startswith(f"{module}/"):
            return paths.relative(modules[module] + package.removeprefix(module))
    return package


def _record(invocation: Invocation, package: _Package, directory: str, paths: Paths, compiler: str) -> None:
    finished = {test for test, outcome in package.results if outcome}
    for test, outcome in package.results:
        if test not in finished and package.ending == "fail":
            outcome = TestOutcome.FAILED  # it was running when the binary died
        text = package.said(test) if outcome is TestOutcome.FAILED else ""
        invocation.record(f"{directory}::{test}", outcome, text, key=(directory, test))
    if package.ending == "skip" or (package.ending and package.ran_to_its_end):
        return
    sources = sorted((paths.files / directory).glob("*_test.go"))
    if package.ending == "fail":
        if sources or package.results:
            invocation.broken[f"{directory}::"] = package.said("") + compiler
    elif not package.ending or package.results:
        invocation.cut_short()
    elif any(line.startswith("ok") for line in package.output[""]) and not _has_own_main(sources):
        invocation.cut_short()  # a test binary exited with 0 before its first test


def _has_own_main(sources: list[Path]) -> bool:
    """A TestMain may decide to run nothing, as where a service is absent."""
    return any(b"\nfunc TestMain(" in read_report(source) for source in sources if not source.is_symlink())
