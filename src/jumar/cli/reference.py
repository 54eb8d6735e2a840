"""Writes docs/cli.md from the commands themselves: `make docs`."""

from collections.abc import Iterator

import click

from jumar.cli import jumar

_INTRODUCTION = "# Command line\n\nGenerated from the code by `make docs`.\n"


def reference() -> str:
    return "\n".join([_INTRODUCTION, *_sections(click.Context(jumar, info_name="jumar", terminal_width=110))])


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
