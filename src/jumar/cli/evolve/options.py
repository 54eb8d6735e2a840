"""The flags of `jumar evolve`, and the job that they make."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from jumar.cli.options import COUNT, SECONDS, Amount, Callback, cap_options, json_option
from jumar.config import ModelSettings
from jumar.errors import UsageError
from jumar.evolve.plan import HarnessLimits
from jumar.runs.settings import merge

Decorator = Callable[[Callback], Callback]
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
SHARE = Amount(0, 1)


def counted(flag: str, default: int | None, text: str) -> Decorator:
    return click.option(flag, type=COUNT, metavar="N", default=default, show_default=True, help=text)


def threshold(flag: str, default: float, text: str) -> Decorator:
    return click.option(flag, type=SHARE, metavar="SHARE", default=default, show_default=True, help=text)


_JOB_OPTIONS: list[Decorator] = [
    click.option("--domain", required=True, metavar="NAME", help="sql, code, ds1000, repo or a Python file."),
    click.option("--tasks", required=True, type=FILE, help="The task file."),
    counted("--limit", None, "Use only the first N tasks."),
    click.option("--option", multiple=True, metavar="NAME=VALUE", help="The domain's own, as database=FILE."),
    click.option("--solver", metavar="MODEL", help="The frozen model that harnesses call."),
    click.option("--solver-url", metavar="URL", help="Its OpenAI-compatible endpoint."),
    click.option("--solver-key-env", metavar="NAME", help="The variable that holds its key."),
    counted("--reply-tokens", None, "The longest reply that the solver may give."),
    counted("--requests-per-minute", None, "The solver's rate limit."),
    counted("--task-calls", 8, "Solver calls that a harness may make for one task."),
    click.option(
        "--task-seconds",
        type=SECONDS,
        metavar="SECONDS",
        default=90,
        show_default=True,
        help="A harness's own time for one task.",
    ),
    counted("--task-memory", 2048, "A harness's memory, in MiB."),
    click.option("--python", type=FILE, help="The interpreter that has the harness's libraries."),
    click.option(
        "--include",
        multiple=True,
        metavar="PATTERN",
        help="Take files of the folder that only look like gold.",
    ),
    cap_options,
    counted("--workers", None, "Tasks, or branches, to run at once.  [default: 4 to 8, by memory]"),
    click.option("--scheduler", metavar="ADDRESS", help="Run harnesses on this Dask cluster's workers."),
    click.option("--unconfined", is_flag=True, help="Accept a sandbox that cannot hide gold or the network."),
    json_option,
]


def job_options(command: Callback) -> Callback:
    for option in reversed(_JOB_OPTIONS):
        command = option(command)
    return command


def job_fields(flags: dict[str, Any], configured: ModelSettings | None) -> dict[str, Any]:
    """Return the flags with a `ScoringJob`'s fields. Paths are absolute, so that it resumes anywhere."""
    endpoint = {"model": flags["solver"], "base_url": flags["solver_url"], "key_env": flags["solver_key_env"]}
    limits = {name: flags[name] for name in ("reply_tokens", "requests_per_minute")}
    solver = merge(configured or ModelSettings(), **endpoint, **limits)
    if not (solver.model or "").strip():
        raise UsageError("no-solver", "Name the solver with --solver, or as [solver] model in jumar.toml.")
    calls, seconds, memory = flags["task_calls"], flags["task_seconds"], flags["task_memory"]
    return flags | {
        "domain": _absolute(flags["domain"]) if flags["domain"].endswith(".py") else flags["domain"],
        "tasks": flags["tasks"].absolute(),
        "options": dict(map(_option, flags["option"])),
        "solver": solver,
        "python": flags["python"] and flags["python"].absolute(),
        "budget": HarnessLimits(calls=calls, seconds=seconds, memory_mib=memory),
    }


def unseen_fields(given: str | None) -> dict[str, Any]:
    """Return a plan's fields for `--unseen`, which is a number or else a file."""
    context = click.get_current_context()
    if given is None:
        for name in ("margin", "call_cost", "replay"):
            if context.get_parameter_source(name) is not ParameterSource.DEFAULT:
                raise UsageError("bad-unseen", f"--{name.replace('_', '-')} has no effect without --unseen.")
        return {}
    if given.isascii() and given.isdigit() and len(given) < 10 and int(given):
        return {"unseen": None, "set_aside": int(given)}
    if not os.path.isfile(given):  # noqa: PTH113 (it never raises)
        raise UsageError("bad-unseen", f"--unseen {given} is neither a file nor a number of tasks above 0.")
    return {"unseen": Path(given).absolute()}


def _option(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals or not name:
        raise UsageError("bad-option", "Each --option should look like NAME=VALUE.")
    return name, _absolute(value) if name in ("database", "repos") and "://" not in value else value


def _absolute(name: str) -> str:
    return str(Path(name).absolute()) if name and Path(name).exists() else name
