"""`run`, `resume`, `accept`, `apply`, `certify` and `verify`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NoReturn, get_args

import click

from jumar.cli.ci import CiOptions, ci_options
from jumar.cli.inbox import finish_or_ask
from jumar.cli.options import (
    COUNT,
    SECONDS,
    agent_options,
    attempt_option,
    by_option,
    cap_options,
    challenger_options,
    findings_options,
    json_option,
    open_project,
)
from jumar.cli.screen import at_terminal, finish, headline, print_json, progress, say, summary
from jumar.config import AgentSettings, Caps, GoalKind
from jumar.errors import UsageError
from jumar.repair.applied import describe_applied
from jumar.runs.registry import method_of
from jumar.store import Result
from jumar.text import printable
from jumar.verdict import Verdict

if TYPE_CHECKING:
    from jumar.project import Project

MAX_GOAL_BYTES = 100_000

check_option = click.option(
    "--check",
    "checks",
    multiple=True,
    metavar="CMD",
    help="A check, in place of those in jumar.toml. Repeatable.",
)
timeout_option = click.option(
    "--check-timeout", type=SECONDS, metavar="SECONDS", help="Limit for each check."
)
must_pass_option = click.option(
    "--must-pass",
    multiple=True,
    metavar="TEST",
    help="Only these must turn green; the rest must not get worse.",
)
unconfined_option = click.option(
    "--unconfined-findings",
    is_flag=True,
    default=None,
    help="Run varied calls and mutants even where no sandbox confines them.",
)
kind_option = click.option(
    "--kind",
    type=click.Choice(get_args(GoalKind)),
    help="The kind of change, which sets the evidence that it needs.  [default: from a prefix such as docs:]",
)
may_change_option = click.option(
    "--may-change",
    multiple=True,
    metavar="PATTERN",
    callback=lambda context, parameter, patterns: list(patterns) or None,
    help="Tests whose expectations may change without your approval. Repeatable.",
)
refactor_option = click.option(
    "--refactor", is_flag=True, default=None, help="Ask for no test that goes from red to green."
)
review_option = click.option(
    "--review/--no-review",
    default=None,
    help="At a terminal, end by offering to accept, show, revise or reject the change.",
)
commit_option = click.option(
    "--commit", is_flag=True, help="Commit it too, naming the receipt. Your other edits stay uncommitted."
)
branch_option = click.option(
    "--branch", metavar="NAME", help="Commit it on a new branch, and leave the work tree alone."
)
apply_option = click.option(
    "--apply", "then_apply", is_flag=True, help="Write an admitted change to the work tree."
)


@click.command()
@click.argument("goal", required=False)
@click.option(
    "--goal-file",
    type=click.File("rb"),
    metavar="FILE",
    help="Read the goal from this file.",
)
@agent_options
@click.option(
    "--attempts", type=COUNT, metavar="N", help="Make this many attempts side by side, and compare them."
)
@click.option(
    "--agents",
    metavar="NAME,NAME",
    callback=lambda context, parameter, names: () if names is None else names.split(","),
    help="Make an attempt with each of these agents. Of equal attempts, the first is chosen.",
)
@check_option
@timeout_option
@must_pass_option
@kind_option
@may_change_option
@click.option(
    "--min-revisions",
    type=click.IntRange(min=0),
    metavar="N",
    help="Call the agent this often even when done.",
)
@click.option(
    "--max-revisions", type=COUNT, metavar="N", help="Call the agent at most this often.  [default: 8]"
)
@click.option("--max-seconds", type=SECONDS, metavar="SECONDS", help="Start no revision after this long.")
@click.option("--max-tokens", type=COUNT, metavar="N", help="Start no revision after this many tokens.")
@refactor_option
@click.option("--strict", is_flag=True, default=None, help="Take back every attempt that loses anything.")
@findings_options
@unconfined_option
@challenger_options
@click.option(
    "--challenge-rounds",
    type=COUNT,
    metavar="N",
    help="Call the challenger at most this often.  [default: 3]",
)
@review_option
@apply_option
@json_option
def run(
    goal: str | None,
    goal_file: BinaryIO | None,
    agent: AgentSettings,
    must_pass: tuple[str, ...],
    then_apply: bool,
    as_json: bool,
    **options: Any,
) -> None:
    """Have an agent reach GOAL, and admit its patch only on fresh evidence.

    With - as GOAL, the goal is read from standard input.
    """
    goal, project = _goal_from(goal, goal_file), open_project()
    with progress() as watch:
        result = project.run(goal, agent, must_pass=list(must_pass) or None, watch=watch, **options)
    conclude(project, result, then_apply=then_apply, as_json=as_json)


@click.command()
@click.argument("run", required=False)
@agent_options
@cap_options
@review_option
@apply_option
@json_option
def resume(
    run: str | None, agent: AgentSettings, caps: Caps, review: bool | None, then_apply: bool, as_json: bool
) -> None:
    """Go on with a run that was interrupted, escalated or abstained.

    By default, that is this worktree's latest run that waits. The agent and the caps that you give hold for
    the rest of the run, and caps count from its start.
    """
    project = open_project()
    with progress() as watch:
        result = project.resume(run, agent, caps=caps, watch=watch)
    conclude(project, result, then_apply=then_apply, as_json=as_json, review=review)


@click.command()
@click.argument("run", required=False)
@commit_option
@branch_option
@click.option("--pr", is_flag=True, help="Push it on a new branch, and open a pull request with gh.")
@attempt_option
@by_option
@json_option
def accept(run: str | None, as_json: bool, **options: Any) -> None:
    """Approve what a run waits for, finish it, and apply its change.

    Only decisions that were already raised are approved. A new one stops it. For a sketch, this approves the
    cycle's wording and review together, and goes on.
    """
    project = open_project()
    with progress() as watch:
        accepted = project.accept(run, watch=watch, **options)
    result, applied = accepted.result, accepted.applied
    ended = project.find_run(result.run)
    if as_json or ended.state != Verdict.ADMITTED or method_of(ended).accepts:
        finish_or_ask(project, result, as_json, **accepted.outcome)
    say("", headline(result), *(describe_applied(applied) if applied else ()))
    raise click.exceptions.Exit(result.verdict.exit_code)


@click.command()
@click.argument("run", required=False)
@commit_option
@branch_option
@click.option("--partial", is_flag=True, help="Take the best checkpoint of a run that was not admitted.")
@attempt_option
@json_option
def apply(run: str | None, as_json: bool, **options: Any) -> None:
    """Write the admitted change to the work tree, around your own edits."""
    project = open_project()
    with progress() as watch:
        applied = project.apply(run, watch=watch, **options)
    if as_json:
        print_json(applied.model_dump(mode="json"))
    else:
        say(*describe_applied(applied))


@click.command()
@click.argument("run", required=False)
@check_option
@timeout_option
@must_pass_option
@kind_option
@may_change_option
@refactor_option
@findings_options
@unconfined_option
@apply_option
@json_option
def certify(
    run: str | None, must_pass: tuple[str, ...], then_apply: bool, as_json: bool, **options: Any
) -> None:
    """Judge a run's change again with no agent, as after a lost signing key.

    The result is a new run, with a receipt of its own. The checks and settings are those of jumar.toml and
    of these flags, never the earlier run's.
    """
    project = open_project()
    with progress() as watch:
        result = project.certify(run, must_pass=list(must_pass) or None, watch=watch, **options)
    conclude(project, result, then_apply=then_apply, as_json=as_json)


@click.command()
@check_option
@click.option("--base", metavar="REF", help="Where the checks and the suite come from.  [default: HEAD]")
@click.option("--staged", is_flag=True, help="Judge what a commit would hold, not the work tree.")
@click.option(
    "--goal",
    default="",
    metavar="TEXT",
    help="What the change is for. The challenger tests it, and it may name an API to remove.",
)
@timeout_option
@must_pass_option
@kind_option
@may_change_option
@findings_options
@unconfined_option
@challenger_options
@ci_options
@json_option
def verify(
    must_pass: tuple[str, ...],
    mode: str,
    summary: Path | None,
    approved_by: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Judge the checkout as it is, with no agent.

    Findings are shown, and hold only with --hold or --same-behaviour.
    """
    ci = CiOptions(mode, summary, approved_by)
    with ci.enforcing():
        project = open_project()
        with progress() as watch:
            result = project.verify(must_pass=list(must_pass) or None, watch=watch, **options)
            result = ci.concluded(project, result, watch)
        finish(project, result, as_json, mode=mode)


def conclude(
    project: "Project", result: Result, *, then_apply: bool, as_json: bool, review: bool | None = None
) -> NoReturn:
    """Print a run's result, apply or review its change if that was asked for, and exit with its verdict."""
    from jumar.repair.report import NO_FINDINGS
    from jumar.runs.registry import method_of

    # A stored result may lack the findings.
    result = result.model_copy(update={"details": {**NO_FINDINGS, **result.details}})
    found = project.find_run(result.run)
    if then_apply and result.verdict is Verdict.ADMITTED and method_of(found).applies:
        accepted = project.accept(result.run)
        written = describe_applied(accepted.applied) if accepted.applied else []
        finish(project, accepted.result, as_json, *written, **accepted.outcome)
    if review is None:
        review = method_of(found).applies and found.started.plan["run"].get("review")
    if as_json or not (review and at_terminal()):
        finish_or_ask(project, result, as_json)
    from jumar.cli.review import ask_until_settled

    say("", headline(result), *summary(project.report(result.run)))
    raise click.exceptions.Exit(ask_until_settled(project, result).verdict.exit_code)


def _goal_from(argument: str | None, file: BinaryIO | None) -> str:
    if (argument is None) == (file is None):
        raise click.UsageError("Give one goal: GOAL, --goal-file FILE, or - for standard input.")
    if argument is not None and argument != "-":
        return argument
    content = (file or sys.stdin.buffer).read(MAX_GOAL_BYTES + 1)
    if len(content) > MAX_GOAL_BYTES:
        raise UsageError("bad-usage", f"The goal is longer than the limit of {MAX_GOAL_BYTES:,} bytes.")
    try:
        return printable(content.decode("utf-8-sig")).strip()
    except UnicodeDecodeError:
        raise UsageError("bad-usage", "The goal is not UTF-8 text. Save it as UTF-8.") from None
