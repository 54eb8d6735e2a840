"""What `verify` adds for CI: modes, a summary, and an approval where no inbox persists."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

from jumar.cli import report
from jumar.cli.options import Callback
from jumar.cli.screen import say
from jumar.errors import Abstention, JumarError, UsageError
from jumar.runs.blocks import Span
from jumar.store import Result, Watcher
from jumar.verdict import Verdict

if TYPE_CHECKING:
    from jumar.project import Project


def ci_options(command: Callback) -> Callback:
    mode = click.option(
        "--mode",
        type=click.Choice(["shadow", "warn", "enforce"]),
        default="enforce",
        help="shadow and warn always exit 0, and warn says where it would have failed.  [default: enforce]",
    )
    summary = click.option(
        "--summary",
        type=click.Path(dir_okay=False, readable=False, path_type=Path),
        help="Append a Markdown summary to this file.",
    )
    approved_by = click.option(
        "--approved-by",
        metavar="NAME",
        help="The person who approves this tree's findings and changes to the suite.",
    )
    return mode(summary(approved_by(command)))


@dataclass(frozen=True)
class CiOptions:
    mode: str
    summary: Path | None
    approved_by: str | None

    @contextmanager
    def enforcing(self) -> Iterator[None]:
        """Let a failure set the exit code only in enforce mode, so that trying Jumar breaks no build."""
        try:
            with self._summarising_errors():
                yield
        except (JumarError, OSError, click.exceptions.Exit) as error:
            if self.mode == "enforce":
                raise
            ending = Abstention("system-error", str(error)) if isinstance(error, OSError) else error
            if isinstance(ending, JumarError):
                report(ending)
            if ending.exit_code and self.mode == "warn":
                warning = f"Warning: with --mode enforce this would fail, with exit code {ending.exit_code}."
                say(Span(warning, "warning"), stderr=True)

    def concluded(self, project: "Project", result: Result, watch: Watcher) -> Result:
        """Apply `--approved-by`, write the summary, and return the final result."""
        while result.verdict is Verdict.ESCALATED and self.approved_by and self.approved_by.strip():
            if result.reason.code == "manual-turn":
                break
            project.decide(result.details["decision"], "approve", by=self.approved_by)
            result = project.resume(result.run, watch=watch)
        if self.summary:
            from jumar.integrations.summary import summary_of

            _append(self.summary, summary_of(project.report(result.run), self.mode))
        return result

    @contextmanager
    def _summarising_errors(self) -> Iterator[None]:
        if self.summary and not self.summary.parent.is_dir():
            raise UsageError("bad-usage", f"--summary: there is no folder {self.summary.parent}.")
        try:
            yield
        except JumarError as error:
            if self.summary:
                from jumar.integrations.summary import summary_of_error

                _append(self.summary, summary_of_error(error, self.mode))
            raise


def _append(path: Path, page: str) -> None:
    try:
        with path.open("a", encoding="utf-8") as file:
            file.write(f"\n{page}")
    except OSError as error:
        raise UsageError("bad-usage", f"--summary: cannot write {path}: {error.strerror}.") from error
