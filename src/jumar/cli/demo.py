"""`demo`: each method at work on a small bundled project."""

import tempfile
from pathlib import Path

import click

from jumar.cli.options import agent_options, json_option
from jumar.cli.screen import finish, progress, say
from jumar.config import AgentSettings
from jumar.errors import UsageError
from jumar.findings.finding import Findings
from jumar.runs.blocks import Diff, Observations, Span

folder_option = click.option(
    "--folder",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where to set it up.  [default: a temporary folder]",
)


@click.group(invoke_without_command=True)
@agent_options
@folder_option
@json_option
def demo(agent: AgentSettings, folder: Path | None, as_json: bool) -> None:
    """Watch Jumar catch a mistake that every test misses. Needs no key and no network."""
    if click.get_current_context().invoked_subcommand:
        return
    from jumar.project import Project
    from jumar.repair import demo as example

    root = example.set_up(empty_folder(folder))
    scripted = not (agent.name or agent.command or agent.model)
    say(f"A small project with a failing test is in {root}.", stderr=as_json)
    if scripted:
        say(Span(example.INTRODUCTION, "quiet"), "", stderr=as_json)
    with Project.open(root) as project:
        with progress() as watch:
            chosen, seconds = (
                (example.SCRIPTED_AGENT, example.FINDINGS_SECONDS) if scripted else (agent, None)
            )
            result = project.run(example.GOAL, chosen, findings_seconds=seconds, watch=watch)
        searches = project.report(result.run).journal.read(Findings)
        if scripted and searches and (holding := searches[0].holding):
            say("", example.HELD, "", Observations([], holding), "", example.MENDED, stderr=as_json)
        after = "", Diff(project.diff(result.run)), "", f"To try those commands, first: cd {root}"
        finish(project, result, as_json, *after, folder=str(root), scripted=scripted)


@demo.command()
@folder_option
@json_option
def sketch(folder: Path | None, as_json: bool) -> None:
    """Watch a counterexample become a rule that outlives the code. Needs no key and no network."""
    from jumar.cli.sketch.demo import show_demo

    show_demo(empty_folder(folder), as_json)


@demo.command()
@folder_option
@json_option
def evolve(folder: Path | None, as_json: bool) -> None:
    """Watch a harness improve with no labels. Needs no key and no network."""
    from jumar.cli.evolve.demo import show_demo

    show_demo(empty_folder(folder), as_json)


def empty_folder(folder: Path | None) -> Path:
    if folder is None:
        return Path(tempfile.mkdtemp(prefix="jumar-demo-")).resolve()
    if folder.exists() and any(folder.iterdir()):
        raise UsageError("bad-usage", f"{folder} is not empty. The demo needs a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    return folder.resolve()
