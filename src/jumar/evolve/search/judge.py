"""The judge chooses one of the pool's harnesses. If anything goes wrong, the incumbent stays."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from jumar.agents.protocol import Action, Choose, Keep, Patch, Request
from jumar.evolve.answers import answer_value
from jumar.evolve.events import Committed
from jumar.evolve.harness.source import InvalidHarness, source_of
from jumar.evolve.harness.traces import Trace
from jumar.evolve.plan import PROBES
from jumar.evolve.search.drafts import PROBE_FILE
from jumar.evolve.search.pool import MATRIX_FILE, CandidatePool
from jumar.evolve.search.proposals import Search
from jumar.guest import Harness
from jumar.text import printable

RunProbe = Callable[[str, Harness], list[Trace]]  # takes a probe's name and the probe


@dataclass
class Judge:
    """The judge of one batch."""

    search: Search
    revision: int  # of the agent's last call
    probes: list[str] = field(default_factory=list)

    def ask(
        self,
        pool: CandidatePool,
        template: str,
        files: Mapping[str, str],
        run: RunProbe,
        focus: Sequence[str] = (),
        **values: object,
    ) -> Action:
        """Return the judge's answer, asking again after each of its probes. `files` join the pool's."""
        search, names, reports = self.search, list[str](), dict[str, str]()
        while True:
            self.revision += 1
            editable = [PROBE_FILE] if len(names) < PROBES else []
            prompt = search.prompt(pool, template, probes=names, may_probe=editable, **values)
            shown = [*reports, MATRIX_FILE, *focus]
            request = Request(search.evaluator.journal.run, "judge", self.revision, prompt, shown, editable)
            [call] = search.ask(pool, [(request, {**files, **reports})])
            patched = editable and isinstance(call.action, Patch)
            if (probe := search.workspaces.trees.read(call.tree, PROBE_FILE) if patched else None) is None:
                return call.action
            names.append(name := f"probe-{len(self.probes) + 1}")
            self.probes.append(name)
            try:
                report = pool.report(name, run(name, Harness(source_of(probe))))
            except InvalidHarness as problem:
                report = f"The probe does not load: {problem}.\n"
            reports[f"traces/{name}.md"] = report

    def commit(self, pool: CandidatePool, choice: Mapping[str, object]) -> Committed:
        facts = {"batch": pool.batch, "pool": list(pool.sources), "probes": self.probes}
        return Committed.model_validate({**facts, "last_revision": self.revision, **choice})


def choose_in_batch(search: Search, pool: CandidatePool, revision: int) -> Committed:
    """Have the judge choose among all candidates, on the batch's own tasks. `revision` is the last call's."""
    judge, names = Judge(search, revision), list(pool.sources)
    if len(names) == 1:
        return judge.commit(pool, unopposed(pool))

    def run_probe(name: str, probe: Harness) -> list[Trace]:
        extra = {
            task.id: probe_fields({who: traces[place] for who, traces in pool.traces.items()})
            for place, task in enumerate(pool.tasks)
        }
        return search.evaluator.evaluate(pool.folder, {name: probe}, pool.tasks, extra=extra)[name]

    action = judge.ask(pool, "judge", {}, run_probe, [f"candidates/{name}.py" for name in names])
    return judge.commit(pool, choice_of(action, names))


def probe_fields(answers: Mapping[str, Trace]) -> dict[str, object]:
    """Return what a probe's task has beyond a harness's."""
    return {"answers": {name: answer_value(trace.exact_answer) for name, trace in answers.items()}}


def unopposed(pool: CandidatePool) -> dict[str, object]:
    return {"candidate": pool.incumbent, "outcome": "unopposed", "reason": "There was no challenger."}


def named_by(action: Action) -> str:
    """Return the candidate that an answer names, by its id or its file."""
    name = action.candidate if isinstance(action, Choose) else ""
    return name.strip().removeprefix("candidates/").removesuffix(".py")


def choice_of(action: Action, pool: Sequence[str]) -> dict[str, object]:
    """Return a commit's fields for the judge's last answer. The incumbent is first in the pool."""
    kept: dict[str, object] = {"candidate": pool[0], "outcome": "kept", "reason": action.reason}
    failed = kept | {"outcome": "judge-failed"}
    if isinstance(action, Keep):
        return kept | {"reason": action.reason or "The judge chose no candidate."}
    if not isinstance(action, Choose):
        return failed | {"reason": action.reason or "It chose no candidate."}
    if (name := named_by(action)) not in pool:
        return failed | {"reason": f"It chose {printable(name[:80])!r}, which is not a candidate."}
    outcome = "kept" if name == pool[0] else "chosen"
    return kept | {"candidate": name, "outcome": outcome, "claimed_score": _share(action.claimed_score)}


def _share(claim: float | None) -> float | None:
    """Return a claimed score as a share. Some judges give a percentage."""
    if claim is None or not 0 <= claim <= 100:
        return None
    return claim if claim <= 1 else claim / 100
