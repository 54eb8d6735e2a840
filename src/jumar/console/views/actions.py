"""What the forms on a run's page do, and the page that starts a run."""

import os
import signal
import time
from contextlib import suppress
from typing import Any, get_args

from jumar.config import GoalKind
from jumar.console.background import Job
from jumar.console.comments import message_of
from jumar.console.offers import Offers
from jumar.console.request import PageRequest, Redirect, View
from jumar.errors import JumarError, UsageError
from jumar.repair.attempts.plan import MAX_ATTEMPTS
from jumar.runs.registry import method_of
from jumar.text import printable, redact

MAX_TEXT_BYTES = 100_000
SECONDS_TO_ANSWER = 10  # an action that takes longer is followed on the run's page
_POLL_SECONDS = 0.05


def new(request: PageRequest) -> View:
    project, values = request.project, dict[str, Any](agent="", checks=[], unready="")
    try:
        values["checks"] = [check.name for check in project.config.checks]
        values["agent"] = redact(project.open_agent(project.config.agent).name)
    except JumarError as error:
        values["unready"] = str(error)
    return View("start.html", values | {"kinds": get_args(GoalKind), "most_attempts": MAX_ATTEMPTS})


def start(request: PageRequest) -> Redirect:
    attempts, kind = _number(request, "attempts"), request.form.get("kind")
    if kind and kind not in get_args(GoalKind):
        raise UsageError("bad-usage", f"The kind of change is one of {', '.join(get_args(GoalKind))}.")
    options = {
        "goal": _text(request.form.get("goal", ""), "goal"),
        "kind": kind,
        "attempts": None if attempts == 1 else attempts,
    }
    project, background, job = request.project, request.background, Job("start", options)
    return _outcome(request, background.like(job) or background.begin(project.store, project.root, job))


def act(request: PageRequest, run: str) -> Redirect:
    """Do the form's `action`. Where that is done already, or under way, only show the run."""
    offers = Offers(request.project, request.project.report(run), request.background)
    found, action = offers.run, request.form.get("action")
    stay = Redirect(f"/runs/{found.id}")
    match action:
        case None:
            raise UsageError("bad-usage", "The form names no action.")
        case "stop":
            _stop(request, offers)
            return stay
        case "resume":
            if offers.busy or not offers.can_go_on:
                return stay
            return _outcome(request, request.begin(found, "go_on", {"run": found.id}))
        case "revise":
            return _revise(request, offers, _text(message_of(request.form), "message"))
        case "reject":
            if found.state == "rejected" or offers.declined_by:
                return stay
            _require_unchanged(request, offers)
            if not offers.can_reject:
                raise UsageError("bad-usage", "There is no change left to reject: it may have been applied.")
            return _once(request, offers, "reject", {"run": found.id})
        case "accept" | "apply" | "partial" | "commit" | "branch" | "pr":
            _require_unchanged(request, offers)
            return _once(request, offers, *_delivery(request, offers, action))
    return Redirect(stay.path, method_of(found).act(request.project, found, request.form))


def _revise(request: PageRequest, offers: Offers, text: str) -> Redirect:
    for follower in map(request.project.find_run, offers.followers):
        if follower.started.plan.get("requests", [])[-1:] == [text] and follower.state != "rejected":
            return Redirect(f"/runs/{follower.id}", "The agent was given this request before, in this run.")
    _require_unchanged(request, offers)
    return _once(request, offers, "revise", {"run": offers.run.id, "text": text})


def _delivery(request: PageRequest, offers: Offers, action: str) -> tuple[str, dict[str, Any]]:
    """Return the command that delivers the change, `accept` or `apply`, and its options."""
    plan, branch = offers.run.started.plan, request.form.get("branch", "").strip()
    attempt = _number(request, "attempt")
    options = {
        "run": offers.run.id,
        "commit": action == "commit",
        "attempt": attempt,
        "tree": offers.tree_of(attempt) or None,
    }
    if "attempt_of" in plan and not plan["follows_up"]:  # the whole run knows what rules an attempt out
        options |= {"run": plan["attempt_of"], "attempt": plan["attempt"]}
    if action == "branch" and not branch:
        raise UsageError("bad-usage", "Give the new branch a name.")
    if action in ("branch", "pr"):
        options |= {"branch": branch or None, "pr": action == "pr"}
    if offers.waiting and action not in ("apply", "partial"):
        return "accept", options
    return "apply", options | {
        "partial": action == "partial" or ("partial" in request.form and action != "pr")
    }


def _require_unchanged(request: PageRequest, offers: Offers) -> None:
    """Refuse a form from a page that showed another tree, or not the decision that waits now."""
    shown = request.form.get("shown", offers.shown)
    if not shown.startswith(offers.shown):
        problem = "The run has gone on since that page was shown, so nothing was done. This is how it is now."
        raise UsageError("bad-usage", problem)


def _once(request: PageRequest, offers: Offers, action: str, options: dict[str, Any]) -> Redirect:
    """Begin the action, or wait for the same one if that is under way."""
    job = request.background.like(Job(action, options))
    if offers.busy and not job:
        raise UsageError("run-busy", "The run is busy, so nothing was done. Try again once it has stopped.")
    return _outcome(request, job or request.begin(offers.run, action, options))


def _outcome(request: PageRequest, job: Job) -> Redirect:
    """Wait for the job, with no limit where a refusal must bring back the typed text."""
    job.settled.wait(None if job.action in ("start", "revise") else SECONDS_TO_ANSWER)
    if job.ended and not job.run:
        job.told = True
        if job.problem:
            raise UsageError("bad-usage", job.problem)
    run = job.run or job.about
    return Redirect(f"/runs/{run}" if run else "/", job.said if job.told else "")


def _stop(request: PageRequest, offers: Offers) -> None:
    """Interrupt the run as Ctrl-C does, and wait until it has stopped."""
    process, runs = offers.report.journal.process(), request.project.store.runs
    if process is None and runs.is_running(offers.run.id):
        raise UsageError("run-busy", "The console cannot stop this run. Stop it where it was started.")
    if process:
        with suppress(ProcessLookupError):
            os.kill(process, signal.SIGTERM)
    give_up = time.monotonic() + SECONDS_TO_ANSWER
    while runs.is_running(offers.run.id) and time.monotonic() < give_up:
        time.sleep(_POLL_SECONDS)


def _text(typed: str, name: str) -> str:
    text = printable(typed).strip()
    if not text:
        raise UsageError("bad-usage", f"The {name} is empty. Say what the agent should do.")
    if len(text.encode()) > MAX_TEXT_BYTES:
        raise UsageError("bad-usage", f"The {name} is longer than the limit of {MAX_TEXT_BYTES:,} bytes.")
    return text


def _number(request: PageRequest, name: str) -> int | None:
    given = request.form.get(name, "").strip()
    if given and not (given.isascii() and given.isdigit() and len(given) < 10):
        raise UsageError("bad-usage", f"The field for the {name} takes a whole number.")
    return int(given) if given else None
