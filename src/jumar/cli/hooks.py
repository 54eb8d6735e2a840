"""`hook`, `restore` and `mcp`: Jumar inside an agent's own loop."""

import json
import shlex
import shutil
import sys
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from jumar.cli.options import COUNT, findings_options, json_option, open_project
from jumar.cli.screen import print_json, say
from jumar.errors import UsageError, require_extra
from jumar.integrations.settings import HOSTS, SettingsFile
from jumar.runs.blocks import Span, Table, Text
from jumar.text import count, some

agents_argument = click.argument("agents", nargs=-1, type=click.Choice(list(HOSTS), case_sensitive=False))


@click.group()
def hook() -> None:
    """Hold Claude Code, Codex or Gemini CLI back while the checks are red."""


@hook.command()
@agents_argument
@click.option("--print", "only_print", is_flag=True, help="Show the hooks as JSON, and write nothing.")
@json_option
def install(agents: tuple[str, ...], only_print: bool, as_json: bool) -> None:
    """Add the hooks to this repository's settings, by default for each agent in use."""
    root = open_project().repository.root
    names = agents or [
        n for n, host in HOSTS.items() if shutil.which(n) or (root / host.file).parent.is_dir()
    ]
    if not names:
        raise UsageError(
            "no-agent", f"None of {', '.join(HOSTS)} is in use here. Name the one that you want."
        )
    # The file is often committed, so it names a path of this machine only where it must.
    program = "jumar" if shutil.which("jumar") else shlex.quote(str(Path(sys.argv[0]).absolute()))
    if only_print:
        groups = {HOSTS[name].file: HOSTS[name].hooks(program).items() for name in names}
        print_json({file: {"hooks": {e: [group] for e, group in hooks}} for file, hooks in groups.items()})
        return
    files = {name: SettingsFile.read(root, HOSTS[name]) for name in names}  # all are sound, or none changes
    changed = {name: file.install(program) for name, file in files.items()}
    _report(changed, as_json, "Added the hooks to {file}. {advice}", "{file} has the hooks already.")


@hook.command()
@agents_argument
@json_option
def uninstall(agents: tuple[str, ...], as_json: bool) -> None:
    """Remove Jumar's hooks, and leave the others."""
    root = open_project().repository.root
    files = {name: SettingsFile.read(root, HOSTS[name]) for name in agents or HOSTS}
    changed = {name: file.uninstall() for name, file in files.items()}
    _report(changed, as_json, "Removed the hooks from {file}.", "{file} has no hook of Jumar's.")


@hook.command()
def start() -> None:
    """Record the tree at which the agent begins. The agent calls this."""
    _answer("start")


class _StopCommand(click.Command):
    """Answers a bad flag with a notice, since an agent's CLI takes exit 2 for a block, at every stop."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            click.echo(json.dumps({"systemMessage": f"Jumar: nothing was checked. {error.format_message()}"}))
            ctx.exit()


@hook.command(cls=_StopCommand)
@findings_options
def stop(**options: Any) -> None:
    """Read the agent's hook JSON, and print a block decision while the checks are red.

    Findings are shown, and block only with --hold or --same-behaviour.
    """
    _answer("stop", **options)


@click.command()
@click.argument("checkpoint", metavar="[ID]", required=False)
@click.option("--limit", type=COUNT, default=20, metavar="N", help="How many to list.  [default: 20]")
@json_option
def restore(checkpoint: str | None, limit: int, as_json: bool) -> None:
    """List the checkpoints, or go back to one.

    `latest` is the newest green one. The present state is saved first, so a restore can be undone.
    """
    from jumar.integrations.checkpoints import Checkpoints

    checkpoints = Checkpoints(open_project())
    if checkpoint is None:
        saved = [
            {"id": e.event.id, "at": e.at.isoformat(), **e.event.model_dump(exclude={"checkout"})}
            for e in checkpoints.newest()[:limit]
        ]
        print_json(saved) if as_json else _list(saved)
        return
    done = checkpoints.restore(checkpoint)
    if as_json:
        print_json(asdict(done))
    elif done.undo:
        say(f"Back at {done.checkpoint}; {count(len(done.paths), 'file')} changed: {some(done.paths, 5)}.")
        say(f"`jumar restore {done.undo}` undoes this.")
    else:
        say(f"The files are those of {done.checkpoint} already.")
    if done.copies:
        say(f"No checkpoint holds what a git filter takes out. Whole copies: {done.copies}", stderr=as_json)
    if done.spared:
        say(f"Left alone, because the checkpoint ignores them: {some(done.spared, 5)}.", stderr=as_json)


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path), default=".")
def mcp(folder: Path) -> None:
    """Serve MCP on standard input and output.

    FOLDER is in the repository; by default the current one.
    """
    require_extra("mcp", "mcp", "The MCP server")
    from jumar.integrations.mcp_server import make_server

    make_server(folder.resolve()).run()


def _answer(moment: str, **options: Any) -> None:
    from jumar.integrations.hooks import MAX_INPUT_BYTES, answer

    reply = answer(
        moment, b"" if sys.stdin.isatty() else sys.stdin.buffer.read(MAX_INPUT_BYTES + 1), **options
    )
    if reply or moment == "stop":  # a CLI adds what a start hook prints to the prompt
        click.echo(json.dumps(reply))


def _report(changed: dict[str, bool], as_json: bool, did: str, did_not: str) -> None:
    if as_json:
        print_json([{"agent": n, "file": HOSTS[n].file, "changed": done} for n, done in changed.items()])
    else:
        say(*((did if done else did_not).format(**asdict(HOSTS[name])) for name, done in changed.items()))


def _list(saved: list[dict[str, str]]) -> None:
    if not saved:
        say("No checkpoint yet. After `jumar hook install`, one is saved whenever an agent ends green.")
        return
    rows: list[list[Text]] = [
        [
            each["id"],
            f"{datetime.fromisoformat(each['at']).astimezone():%b %d %H:%M:%S}",
            Span(each["kind"], "good" if each["kind"] == "green" else ""),
            each["run"] or "",
        ]
        for each in saved
    ]
    say(Table(["ID", "SAVED", "KIND", "RUN"], rows), "", "`jumar restore ID` goes back to one.")
