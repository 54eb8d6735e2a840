"""`doctor` and `completion`: setting this machine up."""

from dataclasses import asdict, replace

import click
from rich.text import Text

from jumar.cli.options import json_option
from jumar.cli.screen import plain, print_json, say, table
from jumar.text import redact


@click.command()
@click.option("--call-models", is_flag=True, help="Send each configured model one short prompt.")
@json_option
def doctor(call_models: bool, as_json: bool) -> None:
    """Say what works here, and how to mend what does not."""
    from jumar.integrations.diagnosis import diagnose

    findings = [replace(each, detail=redact(each.detail)) for each in diagnose(call_models=call_models)]
    if as_json:
        print_json([asdict(finding) for finding in findings])
        return
    marks = {True: plain("yes", "green"), False: plain("no", "yellow"), None: plain("?", "dim")}
    rows = (
        [
            f.area,
            f.name,
            marks[f.works],
            Text("\n").join(filter(None, [plain(f.detail), plain(f.fix, "bold")])),
        ]
        for f in findings
    )
    say(table(["AREA", "NAME", "WORKS", "DETAIL"], rows))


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
