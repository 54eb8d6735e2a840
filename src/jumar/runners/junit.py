"""JUnit XML, through which any other runner can report, and the conventions of the best known of those."""

import os
import posixpath
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NoReturn
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from jumar.runners.invocation import FAILED, PASSED, SKIPPED, Invocation, Paths, TestOutcome, read_report
from jumar.runners.protocol import Cache, TestRunner

MAX_DEPTH = 100
NOT_SEARCHED = {".git", "node_modules", ".venv", "venv", ".tox", ".nox"}


class JUnit(TestRunner):
    name = "junit"
    test_files = (
        r"(.*Tests?|Test[A-Z].*|.*Spec)\.(java|kt|scala|groovy|cs|swift|php)"
        r"|(.*_(test|spec|unittest)|test_.*|tests?)\.(rb|exs|dart|lua|c|cc|cpp|sh)|.*\.(bats|feature)"
    )
    config_files = r"\.rspec|phpunit\.xml(\.dist)?|junit-platform\.properties"
    failed_download = (
        r"Could not transfer artifact|in offline mode and the artifact|(wget|curl): Failed to fetch"  # Maven
        r"|Could not (GET|HEAD) 'https?:|available for offline mode"  # Gradle
        r"|at org\.(apache\.maven|gradle)\.wrapper\.\w*Download"
    )

    def caches(self, inherited: Mapping[str, str]) -> Iterator[Cache]:
        yield from (Cache("~/.gradle", "GRADLE_USER_HOME"), Cache("ccache", "CCACHE_DIR"))
        yield from (Cache("~/.m2/repository"), Cache("~/.nuget/packages"))
        yield Cache("~/.m2/wrapper", "MAVEN_USER_HOME")  # where ./mvnw puts Maven


def written(folder: Path, since: int, *, new_only: bool = False) -> list[Path]:
    """Return the XML files under `folder` that have changed since then. No link is followed.

    `new_only` may miss a file that was overwritten, and is many times quicker on a large tree.
    """
    found, waiting = [], [str(folder)] if folder.is_dir() and not folder.is_symlink() else []
    while waiting:
        with suppress(OSError):
            parent = waiting.pop()
            status = os.lstat(parent)
            if status.st_nlink == 2 and status.st_ctime_ns < since and new_only:
                continue  # it holds no folder, and no file was added to it
            with os.scandir(parent) as entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        waiting += [entry.path] if entry.name not in NOT_SEARCHED else []
                    elif entry.name.lower().endswith(".xml"):
                        found.append(Path(entry.path))
    return sorted(path for path in found if _is_new(path, since))


def matching(root: Path, directory: str, pattern: str, since: int) -> list[Path]:
    """Return the new files that match from the root or the check's directory. A folder gives its XML."""
    try:
        matches = {path for base in (root, root / directory) for path in base.glob(pattern)}
    except (ValueError, IndexError):  # pathlib's answers to a pattern such as "a**b" or "."
        return []
    inside = [path for path in matches if path.resolve().is_relative_to(root.resolve())]
    files = {file for path in inside for file in (written(path, since) if path.is_dir() else [path])}
    return sorted(file for file in files if _is_new(file, since))


def _is_new(path: Path, since: int) -> bool:
    status = path.lstat()  # a moved file keeps its old mtime, and no program can set a ctime
    return min(status.st_mtime_ns, status.st_ctime_ns) >= since


def read(files: Iterable[Path], paths: Paths, directory: str, *, guessed: bool = False) -> list[Invocation]:
    """Return an invocation for each report. Skip `guessed` files that do not look like reports."""
    invocations = []
    for file in files:
        content = b""
        try:
            content = read_report(file)
            invocations.append(parse(content, paths, directory))
        except (OSError, ValueError, LookupError, expat.ExpatError) as error:
            if not guessed or (b"<testsuite" in content[:4096] and not isinstance(error, OtherFormat)):
                invocations.append(Invocation("junit", problem=f"cannot read {file.name} as JUnit: {error}"))
    return invocations


class OtherFormat(ValueError):
    """The file is well-formed XML, but not a test report."""


def parse(content: bytes, paths: Paths, directory: str) -> Invocation:
    root = _tree(content)
    if root.tag not in ("testsuites", "testsuite"):
        raise OtherFormat(f"its root is <{root.tag}>")
    invocation = Invocation("junit")
    for suites, case in _cases(root, ()):
        faults = [child for child in case if child.tag in ("failure", "error")]
        text = "\n".join(fault.text or fault.get("message", "") for fault in faults)
        message = faults[0].get("message", "") if faults else ""
        test = _identify(case, suites, paths, directory)
        last = next(reversed(invocation.cases), None)
        if message == "collection failure":  # pytest's words, here and below
            module = case.get("file") and paths.relative(posixpath.join(directory, case.attrib["file"]))
            invocation.broken[module or case.get("name", "")] = text
        elif message.startswith("failed on teardown") and last and invocation.cases[last].id == test:
            invocation.record(test, FAILED, text, key=last)
        else:
            invocation.record(test, _outcome(case), text)
    failed = any(case.outcome is FAILED for case in invocation.cases.values())
    if not failed and not invocation.broken and any(map(_counts_failures, root.iter())):
        invocation.problem = "the JUnit XML counts failures that belong to none of its tests"
    return invocation


def _counts_failures(suite: Element) -> bool:
    """Return whether it counts failures beyond the earlier tries of tests that passed, as Surefire does."""
    counts = [suite.get(kind) or "0" for kind in ("failures", "errors")]
    if set(counts) == {"0"}:
        return False
    tries = sum(each.tag in ("flakyFailure", "flakyError") for each in suite.iter())
    return not all(map(str.isdecimal, counts)) or sum(map(int, counts)) > tries


def _tree(content: bytes) -> Element:
    def refuse(*_: object) -> NoReturn:
        raise ValueError("it declares entities")

    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.buffer_text = True
    parser.EntityDeclHandler = refuse
    parser.StartElementHandler = builder.start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    parser.Parse(content.lstrip(), True)
    return builder.close()


def _cases(element: Element, suites: tuple[Element, ...]) -> Iterator[tuple[tuple[Element, ...], Element]]:
    if len(suites) > MAX_DEPTH:
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
    for child in element:
        if child.tag == "testcase":
            yield (*suites, element), child
        elif child.tag in ("testsuite", "testsuites"):
            yield from _cases(child, (*suites, element))


def _outcome(case: Element) -> TestOutcome:
    tags, status = {child.tag for child in case}, case.get("status", "").lower()
    if any(skip.get("type") == "todo" for skip in case.findall("skipped")):
        return SKIPPED
    if tags & {"failure", "error"} or status in ("fail", "failed", "error"):
        return FAILED
    if "skipped" in tags or status in ("notrun", "disabled", "skipped", "pending"):
        return SKIPPED
    return PASSED


def _identify(case: Element, suites: tuple[Element, ...], paths: Paths, directory: str) -> str:
    file, group = case.get("file") or suites[-1].get("file", ""), case.get("classname", "")
    module = file.removesuffix(".py").replace("/", ".")
    if file.endswith(".py") and f"{group}.".startswith(f"{module}."):
        group = group[len(module) + 1 :].replace(".", "::")
    elif not group:
        group = "::".join(suite.get("name", "") for suite in suites if suite.tag == "testsuite")
    place = file and paths.relative(posixpath.join(directory, file))
    return "::".join(filter(None, [place, group, case.get("name", "")]))
