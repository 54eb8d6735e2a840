"""`go test`, read from the events of `-json`. Go names a test's package, not its file."""

import json
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import groupby, islice
from pathlib import Path

from jumar.runners.invocation import (
    FAILED,
    PASSED,
    SKIPPED,
    Invocation,
    Paths,
    read_lines,
    read_report,
    stream_lines,
)
from jumar.runners.protocol import PROBES, Cache, TestRunner
from jumar.runners.tree import DetectedCheck, ProjectTree

_OUTCOMES = {"run": None, "pass": PASSED, "fail": FAILED, "skip": SKIPPED}
_KEPT_LINES = 500
_UNBUILT = re.compile(r"FAIL\s+(\S+) \[(?:build|setup) failed\]")  # plain text before Go 1.24


@dataclass
class _Package:
    results: list[tuple[str, str]] = field(default_factory=list)  # each a test and an action
    output: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # by test
    ending: str = ""

    def output_of(self, test: str) -> str:
        return "".join(line for line in self.output[test] if not line.startswith("=== "))

    @property
    def ran_to_its_end(self) -> bool:
        """Return whether the test binary printed its last line, which a panic or an exit prevents."""
        return any(line.endswith(("PASS\n", "FAIL\n")) for line in self.output[""])


class Go(TestRunner):
    name = results_file = "go"
    command = "go test"
    no_test_options = ("-list",)
    failed_download = r'disabled by GOPROXY=off|Get "https?://[^"]*/@v/[^"]*": (dial|proxyconnect) tcp'
    programs = ("go",)
    probes = {name: PROBES / name for name in ("go.sh", "go.awk")}
    volatile_names = {r"\b0x(c0|140)[0-9a-f]{8}\b": "0x...", r"(?<=/go-build)\d+": "..."}
    test_files = r".*_test\.go"
    config_variables = "GOFLAGS"
    test_mode_checks = {"go": r'\btesting\.Testing\(\)|flag\.Lookup\("test\.|os\.Args\[0\], "\.test"'}
    dependency_files = ("go.mod", "go.sum")

    def detect(self, tree: ProjectTree) -> Iterator[DetectedCheck]:
        modules = tree.folders_with("go.mod")
        tested = {".", *tree.group(r"_test\.go$", modules)}
        return (DetectedCheck("go", module, "go test ./...") for module in modules if module in tested)

    def read(self, folder: Path, paths: Paths) -> Invocation:
        invocation = Invocation("go")
        packages, compiler = _packages(_abridged(stream_lines(folder / "go")))
        compiler += "\n".join(read_lines(folder / "errors"))
        modules = dict(line.split("\t", 1) for line in read_lines(folder / "modules") if "\t" in line)
        for name, package in sorted(packages.items()):
            _record(invocation, package, _directory(name, modules, paths), paths, compiler)
        invocation.check_status(folder, has_results=bool(packages))
        return invocation

    def variables(self, given: Mapping[str, str]) -> Mapping[str, str]:
        return {"GOFLAGS": f"{given.get('GOFLAGS', '')} -count=1".strip()}

    def caches(self, inherited: Mapping[str, str]) -> Iterator[Cache]:
        home = inherited.get("GOPATH", "").partition(":")[0] or "~/go"
        yield from (Cache(f"{home}/pkg/mod", "GOMODCACHE"), Cache("~/go/pkg/sumdb"))
        yield Cache("go-build", "GOCACHE", must_write=True)


def _abridged(events: Iterable[bytes]) -> Iterator[str]:
    """Yield the events, but only the first and the last of a long stretch of one test's output."""
    for test, stretch in groupby(events, _printing_test):
        kept = [*islice(stretch, _KEPT_LINES), *deque(stretch, _KEPT_LINES)] if test else stretch  # noqa: B031
        yield from (line.decode(errors="replace").removesuffix("\n") for line in kept)


def _printing_test(event: bytes) -> bytes | None:
    """Return the fields that name the package and the test, if the event is a line of a test's output."""
    fields = event.partition(b'"Action":"output",')[2].partition(b',"Output":')[0]
    return fields if b',"Test":' in fields else None


def _packages(lines: Iterable[str]) -> tuple[dict[str, _Package], str]:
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
            packages[event["Package"]].results.append((test, action))
    return packages, "".join(compiler)


def _directory(package: str, modules: dict[str, str], paths: Paths) -> str:
    for module in sorted(modules, key=len, reverse=True):
        if f"{package}/".startswith(f"{module}/"):
            return paths.relative(modules[module] + package.removeprefix(module))
    return package


def _record(invocation: Invocation, package: _Package, directory: str, paths: Paths, compiler: str) -> None:
    finished = {test for test, action in package.results if action != "run"}
    for test, action in package.results:
        died = test not in finished and package.ending == "fail"  # the binary died while it ran
        outcome = FAILED if died else _OUTCOMES[action]
        text = package.output_of(test) if outcome is FAILED else ""
        invocation.record(f"{directory}::{test}", outcome, text, key=(directory, test))
    if package.ending == "skip" or (package.ending and package.ran_to_its_end):
        return
    sources = sorted((paths.files / directory).glob("*_test.go"))
    if package.ending == "fail":
        if sources or package.results:
            invocation.broken[f"{directory}::"] = package.output_of("") + compiler
    elif not package.ending or package.results:
        invocation.mark_incomplete()
    elif any(line.startswith("ok") for line in package.output[""]) and not _has_own_main(sources):
        invocation.mark_incomplete()  # a test binary exited with 0 before its first test


def _has_own_main(sources: list[Path]) -> bool:
    """Return whether there is a TestMain, which may choose to run nothing, as where a service is absent."""
    return any(b"\nfunc TestMain(" in read_report(source) for source in sources if not source.is_symlink())
