"""`shell`: run commands in the workspace of `--agent manual`, with the environment that the checks get."""

import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click

from jumar.agents.manual import ManualWorkspace, latest_workspace, workspace_around
from jumar.cli.screen import say
from jumar.config import Config
from jumar.errors import UsageError
from jumar.folders import short_hash
from jumar.project import Project
from jumar.runs import commands
from jumar.sandbox import Launch
from jumar.store import Busy, Run, locked
from jumar.workspace.execution import EnvironmentFactory
from jumar.workspace.workspaces import slots_folder


class _TakesCommand(click.Command):
    """Passes the words after `--` as `command`. Click alone would take the first of them for RUN."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        rest = super().parse_args(ctx, args[:end])
        ctx.params["command"] = args[end + 1 :]
        return rest

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- COMMAND...]"]


@click.command(cls=_TakesCommand)
@click.argument("run", required=False)
def shell(run: str | None, command: Sequence[str]) -> None:
    """Open a shell in the workspace of --agent manual, where the checks run.

    With `-- COMMAND`, run only that, and exit with its code.
    """
    inside = workspace_around(Path.cwd())
    with Project.open(inside.checkout.resolve() if inside else Path.cwd()) as project:
        found = commands.find_to_resume(project, run or (inside.run if inside else None))
        work = latest_workspace(project.store.runs.journal(found.id))
        if not (work and found.result and found.result.reason.code == "manual-turn"):
            problem = f"Run {found.id} does not wait for your edits."
            raise UsageError("bad-usage", f"{problem} Only a run with `--agent manual` has a shell.")
        with _launch(project, found, work, command or [os.getenv("SHELL") or "sh"]) as launch:
            if not command:
                say(
                    f"You are in {work.workspace}. When you are done: `exit`, then `jumar resume`.",
                    stderr=True,
                )
            code = _run(launch)
    raise SystemExit(code)


@contextmanager
def _launch(project: Project, run: Run, work: ManualWorkspace, argv: Sequence[str]) -> Iterator[Launch]:
    """Yield the launch of `argv`, while the workspace has the checkout's dependencies."""
    plan, config = run.started.revealed_plan(), project.config
    planned = Config.model_validate(
        {"check": plan.get("checks", []), "environment": plan.get("environment", {})}
    )
    settings = (config if "environment" in config.model_fields_set else planned).environment
    checks = [check for check in planned.checks if not check.withheld]
    home = slots_folder(project.trees) / f"shell-{short_hash(work.folder)}"
    # Only the set-up command is confined. The shell is the person's own, and needs their terminal.
    factory = EnvironmentFactory(project.sandbox, settings, project.root, [], may_mount=False)
    try:
        with (
            project.trees.in_use(),
            locked(home / "lock", wait=False),
            factory.open(work.workspace, home) as environment,
        ):
            if environment.dependency_error:
                say(environment.dependency_error.message, stderr=True)
            env = {name: value for check in reversed(checks) for name, value in check.env.items()}
            yield environment.launch(argv, env=env, pass_env=[name for c in checks for name in c.pass_env])
    except Busy:
        raise UsageError(
            "run-busy", "Another `jumar shell` is open in this workspace. Use that one."
        ) from None


def _run(launch: Launch) -> int:
    """Run the launch on this terminal, and return its exit code as a shell gives it."""
    previous = signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the command
    try:
        code = subprocess.call(launch.argv, cwd=launch.cwd, env=launch.env)
    except OSError as error:
        raise UsageError("bad-usage", f"Cannot run {launch.argv[0]}: {error.strerror}.") from None
    finally:
        signal.signal(signal.SIGINT, previous)
    return code if code >= 0 else 128 - code
