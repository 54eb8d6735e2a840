"""`doctor` and `completion`: setting this machine up."""

from dataclasses import asdict, replace

import click

from jumar.cli.options import json_option
from jumar.cli.screen import print_json, say
from jumar.runs.blocks import Span, Table, Text
from jumar.text import redact


@click.command()
@click.option("--call-models", is_flag=True, help="Send each configured model, and agent, one short prompt.")
@json_option
def doctor(call_models: bool, as_json: bool) -> None:
    """Say what works here, and how to fix what does not."""
    from jumar.integrations.diagnosis import diagnose

    found = [replace(each, detail=redact(each.detail)) for each in diagnose(call_models=call_models)]
    if as_json:
        print_json([asdict(each) for each in found])
        return
    marks = {True: Span("yes", "good"), False: Span("no", "warning"), None: Span("?", "quiet")}
    rows: list[list[Text]] = []
    for each in found:
        rows.append([each.area, each.name, marks[each.works], each.detail])
        rows += [["", "", "", Span(each.fix, "strong")]] if each.fix else []
    say(Table(["AREA", "NAME", "WORKS", "DETAIL"], rows))


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that completes commands in your shell.

    \b
    bash (4.4 or newer), in ~/.bashrc:  eval "$(jumar completion bash)"
    zsh, in ~/.zshrc after compinit:    eval "$(jumar completion zsh)"
    fish, once:  jumar completion fish > ~/.config/fish/completions/jumar.fish
    """
    from click.shell_completion import shell_complete

    root = click.get_current_context().find_root().command
    shell_complete(root, {}, "jumar", "_JUMAR_COMPLETE", f"{shell}_source")
