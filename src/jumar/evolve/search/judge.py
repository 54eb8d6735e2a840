"""The judge chooses one of the pool's harnesses. If anything goes wrong, the incumbent stays."""

from collections.abc import Sequence

from jumar.agents.protocol import Action, Choose, Keep, Patch, Request
from jumar.evolve.answers import answer_value
from jumar.evolve.events import Committed
from jumar.evolve.harness.source import InvalidHarness, source_of
from jumar.evolve.plan import PROBES
from jumar.evolve.search.pool import MATRIX_FILE, CandidatePool
from jumar.evolve.search.proposals import Call, Search
from jumar.guest import Harness
from jumar.text import printable

PROBE_FILE = "probe.py"


def judge(search: Search, pool: CandidatePool, revision: int) -> Committed:
    """Ask the judge, and again after each of its probes. `revision` is that of the agent's last call."""
    names, probes = list(pool.sources), dict[str, str]()
    choice = choice_of(Keep(reason="There was no challenger."), names) | {"outcome": "unopposed"}
    while len(names) > 1:
        revision += 1
        [call] = search.ask(pool, [_request(search, pool, revision, probes)])
        patched = isinstance(call.action, Patch)
        probe = search.workspaces.trees.read(call.tree, PROBE_FILE) if patched else None
        if probe is None or len(probes) == PROBES:
            choice = choice_of(call.action, names)
            break
        name = f"probe-{len(probes) + 1}"
        probes[name] = _run_probe(search, pool, name, probe)
    facts = {"batch": pool.batch, "pool": names, "probes": list(probes), "last_revision": revision}
    return Committed.model_validate(facts | choice)


def choice_of(action: Action, pool: Sequence[str]) -> dict[str, object]:
    """Return a commit's fields for the judge's last answer. The incumbent is first in the pool."""
    kept: dict[str, object] = {"candidate": pool[0], "outcome": "kept", "reason": action.reason}
    failed = kept | {"outcome": "judge-failed"}
    if isinstance(action, Keep):
        return kept | {"reason": action.reason or "The judge chose no candidate."}
    if not isinstance(action, Choose):
        return failed | {"reason": action.reason or "It chose no candidate."}
    name = action.candidate.strip().removeprefix("candidates/").removesuffix(".py")
    if name not in pool:
        return failed | {"reason": f"It chose {printable(name[:80])!r}, which is not a candidate."}
    outcome = "kept" if name == pool[0] else "chosen"
    return kept | {"candidate": name, "outcome": outcome, "claimed_score": _share(action.claimed_score)}


def _share(claim: float | None) -> float | None:
    """Return a claimed score as a share. Some judges give a percentage."""
    if claim is None or not 0 <= claim <= 100:
        return None
    return claim if claim <= 1 else claim / 100


def _request(search: Search, pool: CandidatePool, revision: int, probes: dict[str, str]) -> Call:
    editable = [PROBE_FILE] if len(probes) < PROBES else []
    prompt = search.prompt(pool, "judge", probes=probes, may_probe=editable)
    reports = {f"traces/{name}.md": report for name, report in probes.items()}
    focus = [*reports, MATRIX_FILE, *(f"candidates/{name}.py" for name in pool.sources)]
    return Request(search.evaluator.journal.run, "judge", revision, prompt, focus, editable), reports


def _run_probe(search: Search, pool: CandidatePool, name: str, content: bytes) -> str:
    """Run a probe as a harness, whose tasks also have every candidate's answer. Return its report."""
    try:
        source = Harness(source_of(content))
    except InvalidHarness as problem:
        return f"The probe does not load: {problem}.\n"
    extra = {
        task.id: {
            "answers": {who: answer_value(traces[place].exact_answer) for who, traces in pool.traces.items()}
        }
        for place, task in enumerate(pool.tasks)
    }
    traces = search.evaluator.evaluate(pool.folder, {name: source}, pool.tasks, extra=extra)
    return pool.report(name, traces[name])
