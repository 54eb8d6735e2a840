"""`init` and `gc`."""

from dataclasses import asdict
from typing import TYPE_CHECKING

import click
from rich.filesize import decimal

from jumar.cli.options import Amount, json_option, open_project
from jumar.cli.screen import print_json, say
from jumar.config import CONFIG_FILE, Config, shell_line
from jumar.errors import JumarError
from jumar.runs.blocks import Facts, Output, Span
from jumar.text import count, redact

if TYPE_CHECKING:
    from jumar.admission.trial import Trial
    from jumar.project import Project


@click.command()
@click.option("--check", "checks", multiple=True, metavar="CMD", help="Use this check, and detect none.")
@click.option("--force", is_flag=True, help="Replace an existing jumar.toml.")
@click.option("--no-try", is_flag=True, help="Do not run the checks.")
@json_option
def init(checks: tuple[str, ...], force: bool, no_try: bool, as_json: bool) -> None:
    """Detect the checks, write jumar.toml, and try them.

    The file is written even if a check does not work yet.
    """
    project = open_project()
    config = project.init(checks, force=force)
    setup = config.environment.setup
    commands = [(check.name, shell_line(check.run)) for check in config.checks]
    say(
        f"Wrote {CONFIG_FILE} with {count(len(config.checks), 'check')}:",
        Facts([*commands, *([("setup", shell_line(setup))] if setup else [])]),
        stderr=as_json,
    )
    trials = [] if no_try else _try(project, config, stderr=as_json)
    if as_json:
        found = [check.model_dump(include={"name", "run", "directory"}) for check in config.checks]
        written = {"config": str(project.root / CONFIG_FILE), "checks": found, "setup": setup}
        print_json(written | {"trials": [asdict(trial) for trial in trials]})
    elif any(trial.missing for trial in trials):
        say("Install what is missing, or activate the environment that has it. Then try `jumar verify`.")
    elif not all(trial.works for trial in trials):
        say(f"If that does not happen in your shell, correct {CONFIG_FILE}. `jumar verify` tries it again.")
    else:
        say('Commit the file, then `jumar run "GOAL"`.')


def _try(project: "Project", config: Config, *, stderr: bool) -> list["Trial"]:
    """Run the checks, and print each outcome as it comes."""
    from jumar.admission.trial import Trial, try_checks

    def show(trial: Trial) -> Trial:
        detail = Span(trial.detail, "good" if trial.works else "warning")
        say(Facts([(trial.name, detail)]), *([Output(trial.output)] if trial.output else []), stderr=stderr)
        return trial

    say("Trying the checks (Ctrl-C skips this):", stderr=stderr)
    try:
        with project.workspaces() as workspaces:
            return list(map(show, try_checks(config, project.repository.snapshot(), workspaces)))
    except JumarError as error:
        return [show(Trial("checks", False, redact(str(error))))]
    except KeyboardInterrupt:
        return []


@click.command()
@click.option(
    "--keep-days",
    type=Amount(0, 100_000),
    default=30,
    metavar="DAYS",
    help="Keep the trees of rejected and applied runs this long.  [default: 30]",
)
@json_option
def gc(keep_days: float, as_json: bool) -> None:
    """Free disk space. The ledger, receipts and unapplied changes stay."""
    freed = open_project().gc(keep_days)
    print_json({"freed_bytes": freed}) if as_json else say(f"Freed {decimal(freed)}.")
