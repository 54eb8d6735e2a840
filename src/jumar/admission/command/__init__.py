"""Runs a check's command, and learns from its test runners what each test did. See docs/runners.md."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from jumar.admission.command.channel import ResultChannel, open_channel
from jumar.admission.command.merge import merge
from jumar.admission.command.recognition import named_runner
from jumar.admission.results import CheckResult
from jumar.config import CheckSettings, Command, arguments
from jumar.runners import junit
from jumar.runners.invocation import Invocation, Paths
from jumar.sandbox import Launch
from jumar.text import clip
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
    with open_channel(environment.scratch, environment.tools) as channel:
        launch = launch_of(check, channel.keep_probes(command), environment, channel.probes)
        channel.install_probes(launch.env.get("PATH", ""))
        environment.confirm_origin(launch)
        env = channel.instrument(launch.env, environment.root, listen=check.junit is None)
        began = channel.next_tick()
        completed = environment.sandbox.run(replace(launch, env=env), timeout=check.timeout, watch=show)
        invocations = _invocations(check, channel, paths, began)
    if not invocations and (runner := named_runner(command, environment.files / check.directory)):
        invocations = [Invocation(runner, problem=f"the command names {runner}, which gave no results")]
    notes = dict.fromkeys(f"\njumar: {each.problem}" for each in invocations if each.problem)
    return CheckResult(
        name=check.name,
        exit_code=completed.exit_code,
        report=merge(invocations, environment.normalize, environment.sanitize) if invocations else None,
        output=clip(environment.sanitize(completed.output + "".join(notes)), MAX_OUTPUT),
        seconds=completed.seconds,
        timed_out=completed.timed_out,
    )


def launch_of(check: CheckSettings, command: Command, where: ExecutionEnvironment, *readable: Path) -> Launch:
    """Return how to start `command` with the folder, variables and network of `check`."""
    options = check.model_dump(include={"directory", "env", "pass_env", "network"})
    return where.launch(arguments(command), readable=readable, **options)


def _invocations(check: CheckSettings, channel: ResultChannel, paths: Paths, began: int) -> list[Invocation]:
    """Return the results of one source only, so that a runner which also writes XML counts once."""
    if check.junit:
        files = junit.matching(paths.files, check.directory, check.junit, began)
        absent = Invocation("junit", problem=f"the command wrote no JUnit XML to {check.junit}")
        return junit.read(files, paths, check.directory) or [absent]
    return (
        channel.invocations(paths)
        or junit.read(channel.junit_files(), paths, check.directory)
        or junit.read(junit.written(paths.files, began, new_only=True), paths, check.directory, guessed=True)
    )
