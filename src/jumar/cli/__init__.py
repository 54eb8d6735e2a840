"""The `jumar` command. Each command's module is imported only when it is needed."""

import ast
import atexit
import gc
import importlib
import io
import json
import signal
import sys
import traceback
from pathlib import Path

import click

from jumar.errors import Abstention, Halt, JumarError, UsageError, disk_full_in
from jumar.text import printable, redact

# Name: where the command is, below this package. Help lists them in this order.
COMMANDS = {
    "demo": "demo:demo",
    "init": "setup:init",
    "run": "run:run",
    "revise": "revise:revise",
    "resume": "run:resume",
    "shell": "shell:shell",
    "accept": "run:accept",
    "apply": "run:apply",
    "certify": "run:certify",
    "verify": "run:verify",
    "sketch": "sketch:sketch",
    "evolve": "evolve:evolve",
    "study": "study:study",
    "stats": "stats:stats",
    "status": "history:status",
    "log": "history:log",
    "diff": "history:diff",
    "inbox": "inbox:inbox",
    "decide": "inbox:decide",
    "console": "console:console",
    "report": "console:report",
    "hook": "hooks:hook",
    "restore": "hooks:restore",
    "mcp": "hooks:mcp",
    "receipt": "trust:receipt",
    "ledger": "trust:ledger",
    "key": "trust:key",
    "doctor": "doctor:doctor",
    "completion": "doctor:completion",
    "gc": "setup:gc",
}
INTERRUPTED = 130


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module, _, name = COMMANDS[cmd_name].partition(":")
        command: click.Command = getattr(importlib.import_module(f"jumar.cli.{module}"), name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, _purpose(name)) for name in COMMANDS])


def _purpose(command: str) -> str:
    """Return the first line of a command's docstring. It is parsed, since importing all would be slow."""
    module, _, name = COMMANDS[command].partition(":")
    path = Path(__file__).parent.joinpath(*module.split("."))
    source = (path / "__init__.py" if path.is_dir() else path.with_suffix(".py")).read_bytes()
    functions = {node.name: node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef)}
    return (ast.get_docstring(functions[name]) or "").partition("\n")[0]


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(package_name="jumar")
def jumar() -> None:
    """Keep what coding agents find: right patches, learned rules and better harnesses.

    \b
    Exit codes: 0 admitted, 1 rejected, 2 bad usage or input,
    3 escalated (see `jumar inbox`), 4 abstained (could not be measured).
    """


def main() -> None:
    # Most objects come from imports and live to the end, so collecting often, or at exit, wastes time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # as on standard error: a locale may lack a letter
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) is signal.SIG_DFL:  # nohup's choice stands
            signal.signal(ending, signal.default_int_handler)  # unwind as for Ctrl-C
    try:
        sys.exit(jumar(prog_name="jumar", standalone_mode=False))
    except click.Abort:
        click.echo("Interrupted. Nothing is lost: `jumar resume` goes on from here.", err=True)
        sys.exit(INTERRUPTED)
    except click.ClickException as error:
        error.show()
        _fail(UsageError("bad-usage", error.format_message()), shown=True)
    except JumarError as error:
        _fail(error)
    except OSError as error:
        _fail(disk_full_in(error) or Abstention("system-error", str(error)))
    except Exception as error:  # Python would exit with 1, which here says "rejected"
        click.echo(printable(redact(traceback.format_exc())), err=True)
        _fail(Abstention("internal-error", f"This is a bug in Jumar, and no verdict: {error!r}"))


def _fail(error: JumarError, *, shown: bool = False) -> None:
    report(error, shown=shown)
    sys.exit(error.exit_code)


def report(error: JumarError, *, shown: bool = False) -> None:
    message = printable(redact(error.reason.message))
    if not shown:
        click.echo(
            f"{error.verdict.capitalize() if isinstance(error, Halt) else 'Error'}: {message}", err=True
        )
    if "--json" in sys.argv:
        verdict = error.verdict.value if isinstance(error, Halt) else None
        reason = {"code": error.reason.code, "message": message}
        result = {"run": None, "verdict": verdict, "reason": reason, "tree": None, "receipt": None}
        has_findings = sys.argv[1] in ("run", "resume", "revise", "accept", "certify", "verify")
        click.echo(json.dumps({**result, "findings": [], "effects": []} if has_findings else result))
