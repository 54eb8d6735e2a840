"""Makes cases of the calls that a project's tests make to one function."""

import re
from collections import Counter
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any

from pydantic import ValidationError

from jumar.admission.evidence import TestKey
from jumar.admission.gate import Gate
from jumar.config import CONFIG_FILE
from jumar.errors import Abstention
from jumar.findings.experiments import Experiments, Trial
from jumar.findings.investigation import calls_of
from jumar.findings.recording import Call, Input, RecorderPlan, WatchedFile
from jumar.findings.source import text_of
from jumar.findings.values import has_secret, part, type_of
from jumar.repair.attempts.cases import arguments_of, output_of
from jumar.sketch.adoption.target import Target
from jumar.sketch.cases.case import Case
from jumar.sketch.gate.runner import ProjectionRunner
from jumar.sketch.spec.definition import Sketch
from jumar.text import last_line

CALLS_PER_TEST = 200


@dataclass
class RecordedCases:
    cases: list[Case] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)  # calls, by why each is no case
    note: str = ""  # why there are no cases, or may be too few


def record_cases(gate: Gate, target: Target, runner: ProjectionRunner, sketch: Sketch) -> RecordedCases:
    """Run the tests, and return the distinct calls that give the same result outside them, twice."""
    seconds = 2 * sum(check.timeout for check in gate.definitions)
    experiments, found = Experiments(gate, seconds, unconfined=False), RecordedCases()
    plan = RecorderPlan(
        files={target.path: WatchedFile(functions=[target.function.name])}, calls=CALLS_PER_TEST
    )
    tree, checks = gate.withheld.removed_from(gate.start), [*map(TestKey, experiments.checks)]
    trial = experiments.run(tree, checks, plan, confined=False)
    failed, by_claim = trial.failed, dict[str, Case]()
    for test, call in calls_of(trial):
        case = "from a test that fails" if test in failed else _case_of(call, target)
        if isinstance(case, str):
            found.left_out[case] += 1
        else:
            by_claim.setdefault(case.claim, case)
    outcomes = runner.run(sketch, by_claim.values())
    again = runner.run(sketch, [outcome.case for outcome in reversed(outcomes) if outcome.passed])
    found.cases = [outcome.case for outcome in reversed(again) if outcome.passed]
    if differing := len(outcomes) - len(found.cases):
        found.left_out["with another result outside the tests"] = differing
    errors = (last_line(outcome.error) for outcome in outcomes if outcome.error and not found.cases)
    unfinished = _unfinished(trial)
    if unfinished and not found.cases:
        advice = f"Mend that, or give the tests' command as [[check]] in {CONFIG_FILE}. Nothing was written."
        raise Abstention("tests-not-run", f"{unfinished}\n{advice}")
    found.note = next(errors, "") or unfinished or _uncalled(trial, target)
    return found


def _case_of(call: Call, target: Target) -> Case | str:
    """Return the call as a case, or why it is none."""
    if has_secret(call.input) or has_secret(call.outcome):
        return "with a secret"
    arguments = _arguments(call.input, target)
    if arguments is None:
        return "with an argument that is not JSON, or has no name"
    if "after" in call.outcome or call.outcome.get("chance"):
        return "with a changed argument or a random draw"
    try:
        case = Case(id="call", input=arguments, expected=output_of(call.outcome))
    except ValidationError:
        case = None
    if case is None or case.expected is None:
        return "with a result that is not JSON"
    words = re.findall(r"\w+", re.split(r"::| > ", call.test.partition("[")[0])[-1])
    return case.model_copy(update={"id": f"{'-'.join(words)[:40] or 'call'}-{case.claim[:6]}"})


def _arguments(given: Input, target: Target) -> dict[str, Any] | None:
    """Return the arguments that the caller gave, by name. A destructured one gives each of its fields."""
    function = target.function
    if target.path.endswith(".py"):
        return arguments_of(function, {**given, "defaults": {}})
    parameters = [text for text in map(text_of, function.parameters) if not re.match(r"this\b", text)]
    named = {}
    for parameter, value in zip_longest(parameters[: len(given["args"])], given["args"], fillvalue=""):
        if type_of(value, "javascript") == "undefined":
            continue
        if name := re.match(r"[\w$]+", parameter):
            named[name[0]] = value
        elif parameter.startswith("{") and type_of(value, "javascript") == "Object":
            named |= {entry["key"]: entry["value"] for entry in part(value, "entries") or ()}
        else:
            return None
    return arguments_of(function, {"args": [], "named": named})


def _uncalled(trial: Trial, target: Target) -> str:
    entered = {function for recording in trial.recordings.values() for function in recording.entered}
    if f"{target.path}::" not in entered:
        return f"No test loads {target.path}. They may use an installed or built copy."
    return "" if f"{target.path}::{target.function.name}" in entered else f"No test calls {target.name}."


def _unfinished(trial: Trial) -> str:
    """Return why some tests may not have run, or an empty string."""
    for name, result in trial.results.items():
        if result.timed_out:
            return f"Check {name} was stopped at its time limit."
        if result.broken or not (result.passed or result.tests):
            return f"Check {name} could not run all its tests: {last_line(result.output)}"
    return ""
