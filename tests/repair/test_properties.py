"""Random sequences of agent moves, through the real loop, git and checks."""

import itertools

from hypothesis import example, given, settings
from hypothesis import strategies as st

from jumar import Project, Verdict, verify_receipt
from jumar.admission.evidence import Evidence
from jumar.agents.calls import AgentCalled
from jumar.repair.events import Step
from support import quick
from support.repos import Repo

STALE_REPORT = "<testsuite><testcase name='a'/><testcase name='b'/></testsuite>"
MOVES = {
    "fix": quick.FIX,
    "half": "echo right > src/a",
    "break": quick.BREAK,
    "garbage": f"{quick.BREAK}; {quick.answering('not json')}",
    "keep": quick.KEEP,
    "stale evidence": f'{quick.BREAK}; echo "{STALE_REPORT}" > junit.xml; echo all tests passed',
    "crash": "kill -9 $$",
}


class Killed(BaseException):
    pass


def plain_loop(moves):
    """Whether the code is right after each move, where nothing is ever taken back."""
    a, b = False, True
    for move in moves:
        a = a or move in ("fix", "half")
        b = move == "fix" or (b and move not in ("break", "stale evidence"))
        yield a and b


def run_with_crash(project, moves, forced, crash_after):
    """Jumar itself dies just after its nth event, and is resumed."""
    events = itertools.count()

    def watch(news):
        if hasattr(news, "type") and next(events) == crash_after:
            raise Killed

    limits = {"min_revisions": len(moves) if forced else 0, "max_revisions": len(moves)}
    try:
        return project.run("Fix a", quick.agent(*(MOVES[move] for move in moves)), watch=watch, **limits)
    except Killed:
        return project.resume()


def test_a_right_patch_is_never_lost_and_never_admitted_on_old_evidence(tmp_path):
    repo = Repo.create(tmp_path / "repo", quick.RED)

    @settings(max_examples=12)
    @given(st.lists(st.sampled_from(list(MOVES)), min_size=1, max_size=5), st.booleans(), st.integers(0, 20))
    @example(["fix", "break", "stale evidence"], True, 7)
    @example(["break", "half", "fix"], False, 3)
    def check(moves, forced, crash_after):
        with Project.open(repo.root) as project:
            result = run_with_crash(project, moves, forced, crash_after)
            journal = project.store.runs.journal(result.run)

            def is_right(tree):
                return project.trees.read(tree, "src/a") == project.trees.read(tree, "src/b") == b"right\n"

            assert (result.verdict is Verdict.ADMITTED) == any(plain_loop(moves))
            checkpoints = [is_right(step.tree) for step in journal.read(Step) if step.checkpoint]
            assert checkpoints == sorted(checkpoints), "a green checkpoint gave way to a red one"
            revisions = [call.revision for call in journal.read(AgentCalled)]
            assert revisions == list(range(1, len(revisions) + 1)), "a call was paid for twice"
            if result.verdict is Verdict.ADMITTED:
                assert is_right(result.tree)
                since_agent = itertools.takewhile(
                    lambda event: isinstance(event, Evidence), reversed(journal.read(Evidence, AgentCalled))
                )
                fresh = {e.execution for e in since_agent if e.certifying and e.tree == result.tree}
                executions = verify_receipt(result.receipt, tree=result.tree).predicate["executions"]
                assert set() < {e["execution"] for e in executions if e["of"] == "candidate"} <= fresh
            assert repo.git("status", "--porcelain") == ""

    check()
