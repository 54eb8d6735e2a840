"""`console` and `report`."""

import threading
import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from jumar.cli.options import open_project, write_output

if TYPE_CHECKING:
    from jumar.console.guard import Guard


@click.command()
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="By default any free one."
)
@click.option("--no-open", is_flag=True, help="Do not open a browser.")
def console(port: int, no_open: bool) -> None:
    """See every run, and decide in the browser."""
    from jumar.console.server import serve

    def ready(guard: "Guard") -> None:
        click.echo(guard.url)
        click.echo("Whoever has this URL can decide and apply. Ctrl-C stops the console.", err=True)
        if not no_open:
            threading.Thread(target=webbrowser.open, args=(guard.one_time_url,), daemon=True).start()

    with suppress(KeyboardInterrupt):
        serve(open_project(), port, ready)


@click.command()
@click.argument("run", required=False)
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    metavar="FILE",
    help="Where to write it; - for standard output.  [default: the run's folder]",
)
def report(run: str | None, output: Path | None) -> None:
    """Write a run as one self-contained HTML file, and print its path."""
    from jumar.console import report as reports

    project = open_project()
    found = project.find_run(run)
    page = reports.report(project, found.id)
    if output == Path("-"):
        click.echo(page.encode())
        return
    path = output or project.store.runs.journal(found.id).folder / "report.html"
    write_output(path, page)
    click.echo(path)
