"""Writes docs/cli.md from the commands themselves: `make docs`."""

from collections.abc import Iterator

import click

from jumar.cli import jumar

_INTRODUCTION = """# Command line

This is what `--help` prints for each command. `make docs` generates the page from the code.
RUN is the id of a run, or the start of one, and is the latest run by default.
"""


def reference() -> str:
    root = click.Context(jumar, info_name="jumar", terminal_width=110, **jumar.context_settings)
    return "\n".join([_INTRODUCTION, *_sections(root)])


def _sections(context: click.Context) -> Iterator[str]:
    command = context.command
    yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            child = command.get_command(context, name)
            if child and not child.hidden:
                yield from _sections(click.Context(child, info_name=name, parent=context))


if __name__ == "__main__":
    print(reference(), end="")
