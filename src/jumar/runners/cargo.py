"""`cargo test`. Stable Rust has no output for machines, so this reads what its test harness prints."""

import json
import posixpath
import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import suppress
from pathlib import Path, PurePosixPath

from jumar.folders import remove
from jumar.runners.invocation import FAILED, PASSED, SKIPPED, Invocation, Paths, TestOutcome, read_lines
from jumar.runners.protocol import PROBES, Cache, KeyPattern, TestRunner
from jumar.runners.tree import DetectedCheck, ProjectTree, contains

_HEADING = re.compile(r"^ {5}Running .* \((?:.*/)?(.+)\)$|^ {3}Doc-tests (\S+)$", re.MULTILINE)
_RUN = re.compile(r"^(?=running \d+ tests?$)", re.MULTILINE)
_TEST = re.compile(r"test (\S+|\S.*? - .*?\(line \d+\))(?: - [a-z ]+)? +\.\.\. (ignored|FAILED|ok)?")
_TOTALS = re.compile(r"test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored")
_DETAILS = re.compile(r"^(?:failures|successes):$", re.MULTILINE)
_CAPTURED = re.compile(r"^---- (.+) stdout ----$", re.MULTILINE)
_DOC_TEST = re.compile(r"(.+?) - (.*?) ?\(line (\d+)\)")
_UNCOMPILED = re.compile(r'^error: could not compile `[^`]+`(?: \(test "(.+?)"\))?', re.MULTILINE)
_DIED = re.compile(r"^error: (?:doc)?test failed|process didn't exit successfully", re.MULTILINE)


class Cargo(TestRunner):
    name = results_file = "cargo"
    needed_ignored_files = ("Cargo.lock",)
    command = r"cargo(?: \+\S+)? test"
    no_test_options = ("--no-run",)
    missing_program = "error: no such (?:sub)?command: `([^`]+)`"
    failed_download = (
        r"using offline mode|offline mode \(|but --(offline|frozen) was specified"
        r"|^(error: | +)(failed to (download|update registry|fetch into)|download of .* failed)"
    )
    programs = ("cargo",)
    probes = {"cargo.sh": PROBES / "cargo.sh"}
    test_files = r"(tests?|.*_tests?)\.rs"
    config_files = r"nextest\.toml"
    config_paths = r"\.cargo/config(\.toml)?$"
    config_variables = "RUST|CARGO"
    test_mode_checks = {
        "rs": r"cfg\s*\(\s*not\s*\(\s*(any\s*\(\s*)?test\b|cfg!\s*\(\s*((not|any)\s*\(\s*)*test\b"
        r"|#\[cfg\(test\)\]\s*(\{|(return|if|match|let)\b)"
    }
    dependency_files = ("Cargo.toml", "Cargo.lock")
    dropped_variables = "CARGO_(BUILD_)?TARGET_DIR"  # a folder that trees share goes stale
    build_folders = {"Cargo.toml": "target"}

    def detect(self, tree: ProjectTree) -> Iterator[DetectedCheck]:
        crates = tree.folders_with("Cargo.toml")
        workspaces = {c for c in crates if re.search(r"(?m)^\[workspace[].]", tree.read(c, "Cargo.toml"))}
        for crate in crates:
            is_member = any(contains(workspace, crate) for workspace in workspaces - {crate})
            if not is_member and posixpath.basename(crate) != "fuzz":
                yield DetectedCheck("cargo", crate, "cargo test" + " --workspace" * (crate in workspaces))

    def read(self, folder: Path, paths: Paths) -> Invocation:
        invocation = Invocation("cargo")
        lines = read_lines(folder / "cargo")
        targets = _targets(lines, paths)
        text = "\n".join(line for line in lines if not line.startswith('{"reason":'))
        headings = [heading for heading in _HEADING.finditer(text) if _target(heading) in targets]
        for heading, end in zip(headings, [*(later.start() for later in headings[1:]), None], strict=False):
            _record(invocation, text[heading.end() : end], targets[_target(heading)], paths)
        if not headings:
            prefix = paths.prefix(read_lines(folder / "directory")[0])
            for uncompiled in _UNCOMPILED.finditer(text):
                file = f"{prefix}tests/{uncompiled[1]}.rs"
                invocation.broken[file if (paths.files / file).is_file() else prefix] = text
        invocation.check_status(folder, has_results=bool(headings or invocation.broken))
        return invocation

    def manifest_keys(self, tools: Set[str]) -> Mapping[str, Sequence[KeyPattern]]:
        keys = [("test",), ("lib", "test|doctest|harness"), ("package", "autotests")]
        keys += [("workspace", "default-members|exclude")]
        profiles = ("profile", "test|dev", "debug-assertions|overflow-checks")
        lints = [("lints",), ("workspace", "lints")] if "clippy" in tools else []
        return {"Cargo.toml": [*keys, profiles, *lints]}

    def caches(self, inherited: Mapping[str, str]) -> Iterator[Cache]:
        home = Path(inherited.get("CARGO_HOME") or Path.home() / ".cargo").absolute()
        for name in ("registry", "git"):
            with suppress(OSError):
                (home / name).mkdir(exist_ok=True)  # no variable moves these alone
        for name in ("registry", "git", ".package-cache", ".package-cache-mutate", ".global-cache"):
            yield Cache(str(home / name))

    def prune_build(self, folder: Path) -> None:
        """Keep only dependencies, since cargo judges the project's own packages by their files' times."""
        lock = folder.parent / "Cargo.lock"
        try:
            packages = tomllib.loads(lock.read_text("utf-8") if lock.is_file() else "")["package"]
            own = {package["name"] for package in packages if "source" not in package}
        except (OSError, ValueError, LookupError, TypeError, RecursionError):
            remove(folder)
            return
        for profile in _keep_only(folder, "debug", "release"):
            for part in _keep_only(profile, ".fingerprint", "build", "deps"):
                for entry in part.iterdir():
                    if part.name != "deps" and entry.name.rpartition("-")[0] in own:
                        remove(entry)


def _keep_only(folder: Path, *subfolders: str) -> list[Path]:
    for entry in folder.iterdir():
        if entry.name not in subfolders or entry.is_symlink() or not entry.is_dir():
            remove(entry)
    return list(folder.iterdir())


def _targets(lines: list[str], paths: Paths) -> dict[str, str]:
    """Return the root file of each test binary, and of each library that has doc tests, by name."""
    targets = {}
    for message in (json.loads(line) for line in lines if line.startswith('{"reason":"compiler-artifact"')):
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
        invocation.record(f"{file}::main", FAILED if died else PASSED, section)
    results = []
    for run in runs:
        found, complete = _results(run)
        results += found
        if not complete and died:
            invocation.broken[file] = section
        elif not complete:
            invocation.mark_incomplete()
    for name, outcome, text in sorted(results, key=lambda result: _line_number(result[0])):
        invocation.record(_identify(name, file, paths), outcome, text)


def _results(run: str) -> tuple[list[tuple[str, TestOutcome, str]], bool]:
    """Return the tests of one run of the harness, and whether its totals account for all of them."""
    progress, *details = _DETAILS.split(run)
    totals = _TOTALS.findall(run)
    # A child process's output can come between a name and its result, so the closing list decides.
    failed = {line.strip() for line in details[-1].split("\n")} if "\nfailures:\n" in run else set()
    captured = _CAPTURED.split("".join(details[:-1]))
    outputs = dict(zip(captured[1::2], captured[2::2], strict=True))
    results = []
    for name, word in _TEST.findall(progress):
        if word == "FAILED" or name in failed:
            results.append((name, FAILED, outputs.get(name, "")))
        elif word or totals:
            results.append((name, SKIPPED if word == "ignored" else PASSED, ""))
    passed, failures, ignored = map(int, totals[-1] if totals else (0, 0, 0))
    seen = sum(outcome is FAILED for _, outcome, _ in results)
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
