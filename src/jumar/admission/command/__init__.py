"""Runs a check's command, and learns from probes in its test runners what each test did.

A probe is active while JUMAR_RESULTS is set. The first runner to start claims the next numbered folder there,
and takes Jumar's additions out of the environment, so the runners that its tests start are left alone.
"""

import shutil
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, reduce
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from jumar.admission.command.merge import merge
from jumar.admission.command.recognition import named_runner
from jumar.admission.results import CheckResult
from jumar.config import CheckSettings, Command, arguments
from jumar.folders import FileTree, sync_folder
from jumar.runners import RUNNERS, junit
from jumar.runners.invocation import Invocation, Paths
from jumar.runners.protocol import PROBES
from jumar.sandbox import Launch
from jumar.workspace.disk import require_space
from jumar.workspace.execution import ExecutionEnvironment

MAX_OUTPUT = 60_000


def run_tests(
    check: CheckSettings,
    command: Command,
    environment: ExecutionEnvironment,
    *,
    watch: Callable[[str], None] | None = None,
) -> CheckResult:
    """Run `command` with the settings of `check`. The result has no report where no runner was seen."""
    paths = Paths(environment.root, environment.files)
    show = (lambda line: watch(environment.sanitize(line))) if watch else None
    with TemporaryDirectory(prefix="runners-", dir=environment.scratch, ignore_cleanup_errors=True) as name:
        folder, probes = Path(name).resolve(), environment.tools
        (folder / "results").mkdir()
        opened = folder.stat().st_ctime_ns
        launch = launch_of(check, _keeping_probes(command, probes), environment, probes)
        _install_probes(probes, launch.env.get("PATH", ""))
        environment.confirm_origin(launch)
        environment.stage_for(launch)
        env = _instrumented(launch.env, probes, folder, listen=check.junit is None)
        env |= {"JUMAR_JUNIT": f"{folder}/junit.xml", "JUMAR_TREE": str(environment.root)}
        began = _time_after(opened, folder)
        completed = environment.sandbox.run(replace(launch, env=env), timeout=check.timeout, progress=show)
        invocations = _invocations(check, folder, paths, began)
        if completed.exit_code or any(each.problem for each in invocations):
            require_space([folder, *launch.access.writable], completed.output)
    if not invocations and (runner := named_runner(command, environment.files / check.directory)):
        invocations = [Invocation(runner, problem=f"the command names {runner}, which gave no results")]
    notes = dict.fromkeys(f"\njumar: {each.problem}" for each in invocations if each.problem)
    return CheckResult(
        name=check.name,
        exit_code=completed.exit_code,
        report=merge(invocations, environment.normalize, environment.sanitize) if invocations else None,
        output=environment.excerpt(completed.output + "".join(notes), MAX_OUTPUT),
        seconds=completed.seconds,
        timed_out=completed.timed_out,
    )


def launch_of(check: CheckSettings, command: Command, where: ExecutionEnvironment, *readable: Path) -> Launch:
    """Return how to start `command` with the folder, variables and network of `check`."""
    options = check.model_dump(include={"directory", "env", "pass_env", "network"})
    return where.launch(arguments(command), readable=readable, **options)


def _keeping_probes(command: Command, probes: Path) -> Command:
    """Return the command, changed where it would drop a probe."""
    for runner in RUNNERS:
        command = runner.rewrite(command, probes) if isinstance(command, str) else command
    return command


def _install_probes(probes: Path, path: str) -> None:
    """Write the probes, and a shim for each runner's program that is on `path`."""
    programs = (name for runner in RUNNERS for name in runner.programs if shutil.which(name, path=path))
    shims: FileTree = dict.fromkeys(programs, (PROBES / "shim.sh").read_bytes())
    sync_folder(probes, _probe_files() | {"bin": shims}, 0o755)


@cache
def _probe_files() -> dict[str, FileTree]:
    tree: dict[str, Any] = {}
    for place, source in (probe for runner in RUNNERS for probe in runner.probes.items()):
        *folders, name = place.split("/")
        reduce(lambda outer, inner: outer.setdefault(inner, {}), folders, tree)[name] = source.read_bytes()
    return tree


def _instrumented(env: Mapping[str, str], probes: Path, folder: Path, *, listen: bool) -> dict[str, str]:
    """Return `env` with the probes in it. Without `listen`, the probes leave the runners alone."""
    result, additions = dict(env), [("PATH", f"{probes}/bin")]
    if listen:
        result["JUMAR_RESULTS"] = f"{folder}/results"
        additions += [each for runner in RUNNERS for each in runner.instrument(probes, folder).items()]
    added: dict[str, str] = {}
    for name, text in additions:
        separator = ":" if name.endswith("PATH") else " "
        for values in (result, added):
            values[name] = separator.join(filter(None, [text, values.get(name)]))
    return result | {f"JUMAR_ADDED_{name}": text for name, text in added.items()}


def _time_after(earlier: int, folder: Path) -> int:
    """Return a time that is later than `earlier`, by the file system's coarse clock."""
    folder.touch()
    while (now := folder.stat().st_ctime_ns) == earlier:
        time.sleep(0.001)
        folder.touch()
    return now


def _invocations(check: CheckSettings, folder: Path, paths: Paths, began: int) -> list[Invocation]:
    """Return the results of one source only, so that a runner which also writes XML counts once."""
    if check.junit:
        files = junit.matching(paths.files, check.directory, check.junit, began)
        absent = Invocation("junit", problem=f"the command wrote no JUnit XML to {check.junit}")
        return junit.read(files, paths, check.directory) or [absent]
    xml = folder / "junit.xml"  # a command may make this a folder of reports
    return (
        _reported(folder, paths)
        or junit.read([xml] if xml.is_file() else junit.written(xml, 0), paths, check.directory)
        or junit.read(junit.written(paths.files, began, new_only=True), paths, check.directory, guessed=True)
    )


def _reported(folder: Path, paths: Paths) -> list[Invocation]:
    """Return what the runners reported, in the order in which they started."""
    found, readers = [], {runner.results_file: runner.read for runner in RUNNERS}
    for claimed in sorted(folder.glob("results/*"), key=lambda path: (len(path.name), path.name)):
        for kind, read in readers.items():
            if (claimed / kind).exists() and claimed.resolve().is_relative_to(folder):
                try:
                    found.append(read(claimed, paths))
                except (OSError, ValueError, LookupError, TypeError, RecursionError) as error:
                    found.append(Invocation("unknown", problem=f"cannot read the results: {error}"))
    return found + [each for runner in RUNNERS for each in runner.read_unprobed(folder, paths)]
