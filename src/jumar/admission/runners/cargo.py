"""Reads the output of `cargo test`, which the shim keeps.

Stable Rust has no format for machines, so this reads the lines that its test harness prints.
"""

import json
import posixpath
import re
from pathlib import Path, PurePosixPath

from jumar.admission.results import TestOutcome
from jumar.admission.runners.invocation import Invocation, Paths, read_lines

_HEADING = re.compile(r"^ {5}Running .* \((?:.*/)?(.+)\)$|^ {3}Doc-tests (\S+)$", re.MULTILINE)
_RUN = re.compile(r"^(?=running \d+ tests?$)", re.MULTILINE)
_TEST = re.compile(r"test (\S+|\S.*? - .*?\(line \d+\))(?: - [a-z ]+)? +\.\.\. (ignored|FAILED|ok)?")
_TOTALS = re.compile(r"test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored")
_DETAILS = re.compile(r"^(?:failures|successes):$", re.MULTILINE)
_CAPTURED = re.compile(r"^---- (.+) stdout ----$", re.MULTILINE)
_DOC_TEST = re.compile(r"(.+?) - (.*?) ?\(line (\d+)\)")
_UNCOMPILED = re.compile(r'^error: could not compile `[^`]+`(?: \(test "(.+?)"\))?', re.MULTILINE)
_DIED = re.compile(r"^error: (?:doc)?test failed|process didn't exit successfully", re.MULTILINE)


def read(folder: Path, paths: Paths) -> Invocation:
    invocation = Invocation("cargo")
    lines = read_lines(folder / "cargo")
    targets = _targets([line for line in lines if line.startswith('{"reason":"compiler-artifact"')], paths)
    text = "\n".join(line for line in lines if not line.startswith('{"reason":'))
    headings = [heading for heading in _HEADING.finditer(text) if _target(heading) in targets]
    for heading, end in zip(headings, [*(later.start() for later in headings[1:]), None], strict=False):
        _record(invocation, text[heading.end() : end], targets[_target(heading)], paths)
    if not headings:
        prefix = paths.prefix(read_lines(folder / "directory")[0])
        for uncompiled in _UNCOMPILED.finditer(text):
            file = f"{prefix}tests/{uncompiled[1]}.rs"
            invocation.broken[file if (paths.files / file).is_file() else prefix] = text
    status = read_lines(folder / "status")[0] if (folder / "status").exists() else None
    if status is None or (status != "0" and not headings and not invocation.broken):
        invocation.cut_short()
    return invocation


def _targets(messages: list[str], paths: Paths) -> dict[str, str]:
    """The root file of each test binary, and of each library that has doc tests, by name."""
    targets = {}
    for message in map(json.loads, messages):
        target = message["target"]
        file = paths.relative(target["src_path"])
        if message["executable"] and message["profile"]["test"]:
            targets[posixpath.basename(message["executable"])] = file
        if target["doctest"] and not file.startswith("/"):
            targets[target["name"].replace("-", "_")] = file
    return targets


def _target(heading: re.Match[str]) -> str:
    return heading[1] or heading[2].replace("-", "_")


def _record(invocation: Invocation, section: str, file: str, paths: Paths) -> None:
    runs = _RUN.split(section)[1:]  # doc tests come in two runs since the 2024 edition
    died = bool(_DIED.search(section))
    if not runs:  # a target with its own main is one test
        invocation.record(f"{file}::main", TestOutcome.FAILED if died else TestOutcome.PASSED, section)
    results = []
    for run in runs:
        found, whole = _results(run)
        results += found
        if not whole and died:
            invocation.broken[file] = section
        elif not whole:
            invocation.cut_short()
    for name, outcome, text in sorted(results, key=lambda result: _line_number(result[0])):
        invocation.record(_identify(name, file, paths), outcome, text)


def _results(run: str) -> tuple[list[tuple[str, TestOutcome, str]], bool]:
    """The tests of one run of the harness, and whether its totals account for all that it began."""
    progress, *details = _DETAILS.split(run)
    totals = _TOTALS.findall(run)
    # A child process's output can come between a name and its result, so the closing list decides.
    failed = {line.strip() for line in details[-1].split("\n")} if "\nfailures:\n" in run else set()
    captured = _CAPTURED.split("".join(details[:-1]))
    said = dict(zip(captured[1::2], captured[2::2], strict=True))
    results = []
    for name, word in _TEST.findall(progress):
        if word == "FAILED" or name in failed:
            results.append((name, TestOutcome.FAILED, said.get(name, "")))
        elif word or totals:
            results.append((name, TestOutcome.SKIPPED if word == "ignored" else TestOutcome.PASSED, ""))
    passed, failures, ignored = map(int, totals[-1] if totals else (0, 0, 0))
    seen = sum(outcome is TestOutcome.FAILED for _, outcome, _ in results)
    return results, bool(totals) and passed + failures + ignored == int(run.split()[1]) and seen >= failures


def _line_number(name: str) -> int:
    doc = _DOC_TEST.fullmatch(name)
    return int(doc[3]) if doc else 0


def _identify(name: str, file: str, paths: Paths) -> str:
    doc = _DOC_TEST.fullmatch(name)
    if not doc:
        return f"{file}::{name}"
    # rustdoc gives a path from the workspace's root, which is some folder above the library.
    places = (paths.relative(str(parent / doc[1])) for parent in PurePosixPath(file).parents)
    place = next((place for place in places if (paths.files / place).is_file()), doc[1])
    return f"{place}::{doc[2]} (doc)" if doc[2] else f"{place}::(doc)"
