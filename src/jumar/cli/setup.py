"""`init` and `gc`."""

import click
from rich.filesize import decimal

from jumar.cli.options import Amount, json_option, open_project
from jumar.cli.screen import print_json, say
from jumar.config import CONFIG_FILE, shell_line
from jumar.runs.blocks import Facts
from jumar.text import count


@click.command()
@click.option("--check", "checks", multiple=True, metavar="CMD", help="Use this check, and detect none.")
@click.option("--force", is_flag=True, help="Replace an existing jumar.toml.")
@json_option
def init(checks: tuple[str, ...], force: bool, as_json: bool) -> None:
    """Detect the checks, and write jumar.toml."""
    project = open_project()
    config = project.init(checks, force=force)
    if as_json:
        found = [check.model_dump(include={"name", "run", "directory"}) for check in config.checks]
        print_json({"config": str(project.root / CONFIG_FILE), "checks": found})
        return
    say(
        f"Wrote {CONFIG_FILE} with {count(len(config.checks), 'check')}:",
        Facts((check.name, shell_line(check.run)) for check in config.checks),
        'Commit the file, try the checks with `jumar verify`, then `jumar run "GOAL"`.',
    )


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
