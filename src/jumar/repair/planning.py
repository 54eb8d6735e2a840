"""Where a plan's checks and settings come from: the starting tree, never the candidate."""

import os
import re
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from pathlib import PurePosixPath
from typing import Any, Protocol, cast

from jumar.admission.checks import Check, CommandCheck
from jumar.admission.detect import detect
from jumar.config import (
    CONFIG_FILE,
    FINDING_CODES,
    CheckSettings,
    Command,
    Config,
    RunSettings,
    SuiteSettings,
    parse_toml,
)
from jumar.errors import UsageError
from jumar.repair.plan import RepairPlan
from jumar.runs.context import Context
from jumar.runs.registry import CHECK_PROVIDERS
from jumar.runs.settings import merge
from jumar.workspace.checkout import Checkout
from jumar.workspace.trees import LINK

SECONDS_VARIABLE = "JUMAR_FINDINGS_SECONDS"


class CheckProvider(Protocol):
    """A module that adds checks of its own to every `run` and `verify`. The registry lists them."""

    def checks_for(self, context: Context, start: str) -> tuple[list[Check], list[str]]:
        """Return the checks that the starting tree brings, and the patterns of their suite's files."""

    def guidance(self, context: Context, start: str) -> list[str]:
        """Return what an agent should know about those checks before it changes anything."""

    def approved_start(self, context: Context, start: str, candidate: str) -> str:
        """Return `start` with the changes to those files that a person has approved since."""

    def entries_changed(self, context: Context, start: str, trees: Sequence[str]) -> list[str]:
        """Return, as "PATH::NAME", each function that takes cases and whose code any of the trees changes."""

    def propose_answer(
        self, context: Context, entry: str, arguments: dict[str, Any], value: Any, source: str
    ) -> str | None:
        """Raise a call of such a function as a case. Return the decision's id, or None if it is no case."""


def check_providers() -> list[CheckProvider]:
    return [cast(CheckProvider, import_module(name)) for name in CHECK_PROVIDERS]


def checks_of(context: Context, plan: RepairPlan) -> tuple[list[Check], SuiteSettings]:
    """Return the plan's checks and suite, with what the providers add. There must be a check."""
    checks: list[Check] = [CommandCheck(settings) for settings in plan.checks]
    include = list(plan.suite.include)
    for provider in check_providers():
        provided, patterns = provider.checks_for(context, plan.start)
        checks += provided
        include += patterns
    if not checks:
        raise no_checks()
    return checks, plan.suite.model_copy(update={"include": include})


def run_settings(configured: RunSettings, **given: Any) -> RunSettings:
    """Merge flags over `[run]`. Where the two limits on revisions cross, the flag wins."""
    settings = _with_default_seconds(merge(configured, **given))
    if settings.min_revisions <= settings.max_revisions:
        return settings
    if given.get("max_revisions") is None:
        return merge(settings, max_revisions=settings.min_revisions)
    if given.get("min_revisions") is None:
        return merge(settings, min_revisions=settings.max_revisions)
    raise UsageError("bad-usage", "--min-revisions is more than --max-revisions.")


def verify_settings(configured: RunSettings, **given: Any) -> RunSettings:
    """Merge flags over the fields of `[run]` that apply to `verify`. Only a flag makes findings hold."""
    hold = ["default" if given.get("same_behaviour") or given.get("kind") == "refactor" else "none"]
    for_runs = {"hold": hold, "same_behaviour": False, "refactor": False, "kind": None, "challenge": False}
    return run_settings(configured.model_copy(update=for_runs), **given)


def _with_default_seconds(settings: RunSettings) -> RunSettings:
    if settings.findings_seconds is not None or not (seconds := os.environ.get(SECONDS_VARIABLE)):
        return settings
    try:
        return merge(settings, findings_seconds=float(seconds))
    except (ValueError, UsageError):
        problem = f"{SECONDS_VARIABLE} should be a number of seconds from 0 to 1000000, not {seconds!r}."
        raise UsageError("bad-usage", problem) from None


def with_checks(
    config: Config, checkout: Checkout, tree: str, commands: Sequence[Command], timeout: float | None
) -> Config:
    """Return `config` with the checks given, else its own, else those that `tree` suggests."""
    template, environment = CheckSettings(name="check", run="true"), config.environment
    if commands:
        names = ["check"] if len(commands) == 1 else [f"check-{n + 1}" for n in range(len(commands))]
        checks = [merge(template, name=name, run=run) for name, run in zip(names, commands, strict=True)]
    elif not (checks := config.checks):
        detected = detect(checkout.root, list(checkout.trees.files(tree)), partial(checkout.trees.read, tree))
        checks = detected.checks
        environment = environment.model_copy(update={"copy_files": [*environment.copy_files, *detected.copy]})
    for check in checks:
        _require_directory(check, checkout, tree)
    checks = [merge(check, timeout=timeout) for check in checks]
    return config.model_copy(update={"checks": checks, "environment": environment})


def _require_directory(check: CheckSettings, checkout: Checkout, tree: str) -> None:
    folder = PurePosixPath(check.directory)
    if not (checkout.root / folder).is_dir() and not any(
        path.startswith(f"{folder}/") for path in checkout.trees.files(tree)
    ):
        raise UsageError("bad-config", f"Check {check.name} runs in {folder}, and there is no such folder.")


def unloosened(config: Config) -> Config:
    """Drop the settings that let more through, so that an uncommitted file cannot weaken `--check`."""
    suite = merge(config.suite, exclude=[], allow=[])
    run = config.run.model_copy(
        update={"must_pass": [], "may_change": [], "look_for": list(FINDING_CODES), "findings_seconds": None}
    )
    return config.model_copy(update={"suite": suite, "run": run})


def baseline(
    checkout: Checkout, base: str | None, candidate: str, working: Config
) -> tuple[str, Config, list[str]]:
    """For `verify`: return the tree to compare with, its config, and any risk in how they were chosen."""
    if base == "":  # an unset variable in CI: HEAD in its place would compare the change with itself
        raise UsageError("bad-usage", "--base is empty.")
    trees = checkout.trees
    if base and re.fullmatch(f"[0-9a-f]{{{len(candidate)}}}", base) and trees.has(base):
        start = base  # one of Jumar's own trees, such as that at which an agent began
    else:
        start = checkout.tree_of(base or "HEAD") if base or checkout.head else candidate
    entry = trees.files(start).get(CONFIG_FILE)
    if entry and entry.mode == LINK:
        raise UsageError("bad-config", f"{CONFIG_FILE} is a link, so the base's settings cannot be known.")
    proposed, used = trees.read(candidate, CONFIG_FILE), f"{CONFIG_FILE} in {base or 'HEAD'}"
    if entry:
        risks = (
            []
            if proposed == trees.blob(entry)
            else [f"The settings are those of {used}, not the changed ones."]
        )
        return start, parse_toml(Config, trees.blob(entry), used), risks
    if (base and proposed is not None) or not (checkout.root / CONFIG_FILE).exists():
        return start, Config(), []
    # Between `jumar init` and its commit, the user's own file is the only one that there is.
    risk = f"{CONFIG_FILE} is not committed, so the checks come from the work tree and not from the base."
    confined = working.model_copy(update={"run": merge(working.run, unconfined_findings=False)})
    return trees.edit(start, {CONFIG_FILE: proposed}), confined, [risk]


def no_checks() -> UsageError:
    fix = f"Give one with --check CMD, or as [[check]] in {CONFIG_FILE}."
    return UsageError("no-checks", f"No check is known here. {fix}")
