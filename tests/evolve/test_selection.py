"""Selection on unseen tasks, learning from labels, comparing in pairs, and going on after a rollback."""

import json
import re
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from jumar.admission.receipts import verify_receipt
from jumar.agents.protocol import Choose, Keep
from jumar.cli.evolve import evolve
from jumar.config import Caps
from jumar.errors import Abstention, UsageError
from jumar.evolve import method
from jumar.evolve.domains import Proxy, ProxyStatus, Task
from jumar.evolve.events import GoldRead
from jumar.evolve.harness.traces import Trace
from jumar.evolve.history import Evolution
from jumar.evolve.plan import EvolvePlan, ScoringJob
from jumar.evolve.scoring.measurement import paraphrases
from jumar.evolve.scoring.scores import difference, direction
from jumar.evolve.search import finals
from jumar.evolve.search.blind import Case, marked, presumed
from jumar.evolve.search.margin import Comparison, Margin, standing
from jumar.evolve.search.unseen import split
from jumar.runs import lifecycle
from jumar.runs.blocks import Facts, Line
from jumar.stats import sign_test
from support.evolution import CAREFUL, CARELESS, Scripted, choose, harness, right_query, stream
from support.model_server import ModelServer


def careful_on(condition):
    number = "int(task.question.split()[7])"
    advice = f"(' Be careful.' if (lambda n: {condition})({number}) else '')"
    return f"def solve(task, tools):\n    return tools.llm(task.question + {advice})\n"


def in_turn(*sources):
    left = iter(sources)
    return lambda request, workspace: next(left, None)


def mark_names(request, workspace):
    answers = (workspace / "matrix.md").read_text().split("### Answer ")[1:]
    ids = [answer.split()[0] for answer in answers if "SELECT name" in answer]
    return Choose(candidate=ids, reason="SEEN-BY-THE-JUDGE")


def seen_by(agent, role):
    return [(prompt, files) for who, prompt, files in agent.seen.values() if who == role]


def facts(blocks):
    return {
        label: " ".join(lines) for block in blocks if isinstance(block, Facts) for label, lines in block.rows
    }


def test_only_a_gain_on_unseen_tasks_is_committed_and_no_proposer_learns_of_them(project, solver_server):
    unseen = stream(project.root, 3, name="unseen.jsonl", first=70)
    # Batch 1 fits its own tasks on one branch. Batch 2 loses the tasks of batch 1.
    agent = Scripted(in_turn(careful_on("n < 2"), careful_on("n < 72"), careful_on("n > 1")), mark_names)
    result, past = project.evolve(solver_server, agent, unseen=unseen, branches=2)

    first, second = (batch.committed for batch in past.batches)
    assert [(each.candidate, each.wins, each.lead) for each in first.comparison.standings] == [
        ("h2", 2, 2),
        ("h1", 0, 0),
    ]
    assert first.reason == "h2 won 2 and lost 0 of 3 unseen tasks. Its lead of 2 is over 1."
    assert (second.outcome, second.comparison.standings[0].lead, past.harness) == ("kept", -1, "h2")
    assert "lost 2 of 2 replayed" in second.reason
    assert all("not judged on these tasks" in prompt for prompt, _ in seen_by(agent, "proposer"))
    assert not re.search(r"number 7\d|SEEN-BY|GOLDEN|Its lead", repr(seen_by(agent, "proposer")))
    prompt, files = seen_by(agent, "judge")[0]
    assert sorted(files) == [*(f"candidates/h{n}.py" for n in range(3)), "fields.md", "matrix.md"]
    assert re.search(r"`task.schema` of tasks 1, 2\s+`+\s+CREATE TABLE", files["fields.md"])
    assert not re.search(r"\bh\d|incumbent|GOLDEN", prompt + files["matrix.md"] + files["fields.md"])
    assert sorted(re.findall(r"number (\d+)", files["matrix.md"])) == ["70", "71"]  # they agree on 72
    reads = project.store.runs.journal(result.run).read(GoldRead)
    assert ({read.purpose for read in reads}, result.details["scores"]["committed"]["total"]) == (
        {"measurement"},
        4,
    )
    claims = verify_receipt(result.receipt).predicate
    assert (claims["unseen"], claims["labels_used_for_learning"]) == (3, False)
    assert len(solver_server.calls) <= past.began.estimate.solver_calls

    summary = facts(project.report(result.run).summary())
    assert list(summary)[:3] == ["New tasks", "Its cost", "In-batch"]
    assert summary["New tasks"].startswith(
        "50% (15% to 85%) right over the run, against 0% for h0 within chance"
    )
    assert (summary["Its cost"], summary["In-batch"][:11]) == (
        "1 solver call a task, against 1",
        "+100 points",
    )


def test_a_judge_that_names_a_harness_still_works_and_the_margin_still_holds(project, solver_server):
    agent = Scripted(in_turn(careful_on("n > 70"), CAREFUL), lambda r, files: choose(files, "careful"))
    unseen = stream(project.root, 2, gold=None, name="unseen.jsonl", first=70)
    _, past = project.evolve(solver_server, agent, limit=2, batch_size=1, unseen=unseen)

    assert [(b.committed.outcome, b.committed.comparison.blind) for b in past.batches] == [
        ("kept", False),
        ("chosen", False),
    ]
    assert "Not blind" in past.batches[1].committed.reason


def test_a_judge_probes_each_part_of_a_large_pool_and_a_stop_loses_nothing(
    project, solver_server, monkeypatch
):
    def judge(request, workspace):
        if "probe-" in request.prompt:
            return mark_names(request, workspace)
        (workspace / "probe.py").write_text("def solve(task, tools):\n    return ' '.join(task.answers)\n")
        return None

    monkeypatch.setattr(finals, "TASKS_PER_JUDGE", 2)
    result, _ = project.evolve(solver_server, Scripted(judge=judge), set_aside=3, caps=Caps(calls=11))
    assert result.reason.code == "cap-reached"
    result = method.resume(project, None, Caps(calls=100))

    [batch] = Evolution.open(project.store).batches
    assert (batch.committed.probes, batch.committed.comparison.standings[0].wins) == (
        ["probe-1", "probe-2"],
        3,
    )
    assert "3a 3b" in project.scripted.seen[5][2]["traces/probe-2.md"]
    assert (result.usage.calls, result.details["scores"]["committed"]["total"]) == (8 + 5, 1)
    assert facts(project.report(result.run).summary())["New tasks"].startswith("not measured")


def test_an_answer_that_marks_what_is_not_there_keeps_the_incumbent(project, solver_server):
    agent = Scripted(judge=lambda *_: Choose(candidate="1a 9z"))
    _, past = project.evolve(solver_server, agent, limit=2, set_aside=1)
    assert (past.batches[0].committed.outcome, past.harness) == ("judge-failed", "h0")
    assert "'9z'" in past.batches[0].committed.reason


def test_labels_reach_the_search_only_on_request_and_the_receipt_says_so(project, solver_server):
    agent = Scripted(judge=lambda *_: Keep())
    result, past = project.evolve(solver_server, agent, set_aside=2, learn_from_labels=True)

    [(prompt, files)] = seen_by(agent, "proposer")
    assert "label: 2 failed" in prompt
    assert "no labels" not in prompt
    assert files["traces/h0.md"].count("GOLDEN") == 2  # and not the unseen tasks'
    assert "GOLDEN" not in repr([call.prompt for call in solver_server.calls])
    assert (seen_by(agent, "judge"), past.batches[0].committed.comparison.labelled, past.harness) == (
        [],
        2,
        "h1",
    )
    assert verify_receipt(result.receipt).predicate["labels_used_for_learning"] is True

    solver_server.calls.clear()
    bare = stream(project.root, gold=None, name="bare.jsonl")
    refused, _ = project.evolve(solver_server, tasks=bare, learn_from_labels=True)
    assert (refused.reason.code, solver_server.calls) == ("no-gold", [])


def test_a_stopped_run_is_rolled_back_and_goes_on_from_there(project, solver_server):
    def judge(request, workspace):
        if request.revision == 6:
            raise Abstention("quota", "The quota is spent.")
        return Choose(candidate=max(path.stem for path in workspace.glob("candidates/*.py")))

    proposals = in_turn(CAREFUL, CARELESS, harness("Again, careless."), harness("Again, careful."))
    result, _ = project.evolve(solver_server, Scripted(proposals, judge), limit=3, batch_size=1)
    assert (result.verdict, result.details["candidate"]) == ("abstained", "h2")

    undone = method.roll_back(project, by="me")
    assert (undone.verdict, undone.details["candidate"], undone.details["scores"]) == ("admitted", "h1", None)
    project.scripted.judge = lambda request, workspace: choose(workspace, "Again, careful")
    done = project.resume()

    past = Evolution.open(project.store)
    assert (done.verdict, done.details["lineage"]) == ("admitted", ["h0", "h1", "h4"])
    assert (past.batches[2].committed.pool, past.traces(3, "h4")[0].answer) == (["h1", "h4"], right_query(2))
    assert done.details["scores"]["prequential"]["total"] == 1
    lines = [block for block in project.report(past.run).overview() if isinstance(block, Line)]
    assert [line.label for line in lines].count("gold") == 1
    assert method.roll_back(project, by="me").details["candidate"] == "h1"  # and not the abandoned h2


def test_two_harnesses_are_scored_in_pairs(project, solver_server):
    (project.root / "careful.py").write_text(CAREFUL)
    plan = project.plan(
        solver_server, tasks=stream(project.root, 6), harness=str(project.root / "careful.py")
    )
    job = ScoringJob(**dict(plan) | {"against": "bare"})
    result = lifecycle.start(project, method.SCORE, job)

    assert result.reason.message == "6 of 6 tasks correct, against 0. It is better."
    assert (result.details["correct"], result.details["against"]["correct"]) == (6, 0)
    assert (
        "better on 6 tasks and worse on 0 (p = 0.031)"
        in facts(project.report(result.run).summary())["Difference"]
    )


def test_a_vote_is_scored_with_all_its_calls(project):
    with ModelServer(lambda call: right_query(0) if call.temperature else "SELECT 0") as server:
        plan = project.plan(server, tasks=stream(project.root, 1))
        job = ScoringJob(**dict(plan) | {"against": "bare", "votes": 3})
        details = lifecycle.start(project, method.SCORE, job).details

    assert (details["correct"], details["calls_per_task"]) == (1, 3)
    assert (details["against"]["correct"], details["against"]["calls_per_task"]) == (0, 1)


def test_a_difference_needs_more_than_an_interval_without_width():
    assert [sign_test(*split) for split in [(0, 0), (3, 3), (5, 0), (1, 9)]] == [1, 1, 1 / 16, 22 / 1024]
    assert [direction(difference([True] * n, [0.5] * n)) for n in (5, 6)] == [0, 1]
    assert direction(difference([False] * 6, [True] * 6)) == -1


@pytest.mark.parametrize(
    ("unseen", "wins", "losses", "replayed", "calls", "chosen"),
    [
        (10, 1, 0, 0, 0, False),
        (10, 2, 0, 0, 10, True),
        (10, 2, 0, 0, 50, False),
        (10, 1, 0, 0, -50, False),
        (10, 1, 0, 5, 0, False),
        (10, 3, 0, -2, 0, False),
        (60, 8, 5, 0, 0, False),
        (60, 9, 5, 0, 0, True),
        (1, 1, 0, 0, 0, True),
    ],
)
def test_the_margin(unseen, wins, losses, replayed, calls, chosen):
    new, old = (
        [{"h1": 1}] * wins + [{"h0": 1}] * losses,
        [{"h1" if replayed > 0 else "h0": 1}] * abs(replayed),
    )
    found = standing("h1", "h0", new, old, calls, Margin())
    assert Comparison(unseen, len(old), Margin().needed(unseen), [found]).winner == ("h1" if chosen else None)


def case(*answers, task="1", by_effect=False):
    def trace(answer):
        broken = answer in (None, "broken")
        rest = {"fault": None, "error": "", "output": "", "steps": [], "seconds": 0, "waited": 0}
        proxies = [Proxy("runs", ProxyStatus.of(not broken))]
        return Trace(
            task=task, answer=answer, fingerprint=None if broken else answer.lower(), proxies=proxies, **rest
        )

    return Case(
        Task(task, "", {}), False, {f"h{n}": trace(answer) for n, answer in enumerate(answers)}, by_effect
    )


def test_an_answers_letter_says_nothing_of_its_author():
    firsts = [case("x", "y", task=str(task)).groups[0] for task in range(40)]
    assert 10 < firsts.count(["h0"]) < 30
    assert case("x", "y").groups == case("y", "x").groups[::-1]
    assert [case("x", "X").differs, case("x", "X", by_effect=True).differs] == [True, False]
    assert [case("x", None).differs, case(None, None).differs] == [True, False]
    assert marked("1A; 2a.", {1: case("x", "x", None), 2: case(None, "y")}) == [{"h0": 1, "h1": 1}, {"h1": 1}]
    assert marked("None", {1: case("x", "y")}) == [{}]
    cases = [case("x", "y"), case("x", "X"), case("x", "broken"), case("x", None), case(None, "broken")]
    assert presumed("h1", cases) == [{"h1": 1}, {}, {"h0": 1}, {"h0": 1}, {}]


def tasks_of(*texts):
    return [Task(str(number), text, {"text": text}) for number, text in enumerate(texts)]


def test_no_task_is_on_both_sides():
    tasks, plan = tasks_of("a b", "A  b", "c", "d", "a b"), EvolvePlan.model_construct(tasks="tasks.txt")
    aside = split(plan.model_copy(update={"set_aside": 2}), tasks)
    assert ([task.statement for task in aside.unseen], len(aside.stream)) == (["c", "d"], 3)
    given = split(plan, tasks, tasks_of("C", "e", "E"))
    assert ([task.statement for task in given.unseen], given.repeated) == (["e"], 2)
    twice = split(plan.model_copy(update={"set_aside": 2}), tasks_of(*"aabbcc"))
    assert (len({task.statement for task in twice.unseen}), len(twice.unseen), len(twice.stream)) == (2, 2, 2)
    with pytest.raises(UsageError, match="also among those"):
        split(plan, tasks, tasks[:2])


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--unseen", "4"], "leaves none of the 4 tasks"),
        (["--unseen", "0"], "neither a file nor a number"),
        (["--unseen", "absent.txt"], "neither a file nor a number"),
        (["--unseen", "held.jsonl", "--held-out", "held.jsonl"], "one file"),
        (["--margin", "0.2"], "no effect without --unseen"),
        (["--unseen", "held.jsonl"], None),
    ],
)
def test_the_flag_takes_a_file_or_a_number(tmp_path, monkeypatch, flags, cause):
    monkeypatch.chdir(tmp_path)
    stream(tmp_path), stream(tmp_path, name="held.jsonl", first=3)
    job = "--domain sql --tasks tasks.jsonl --option database=shop.sqlite --solver m --agent-command true"
    line = f"run {job} --solver-url http://127.0.0.1:9/v1 --unconfined --dry-run --json"
    ran = CliRunner().invoke(evolve, [*line.split(), *flags])
    if cause:
        assert cause in str(ran.exception)
    else:
        assert [json.loads(ran.stdout)[key] for key in ("tasks", "unseen", "repeated")] == [4, 3, 1]


def test_tasks_of_one_class_are_no_leak():
    reply = "Hold the button for ten seconds until the light turns green."
    classes = ["billing", "card payment fee charged", json.dumps(dict.fromkeys("abcde", "low")), reply]
    gold = SimpleNamespace(reference=lambda task: classes[int(task.id)])
    held, seen = tasks_of("a", "B", "c", "d"), tasks_of("w", "b", "y", "z")
    assert [task.id for task in paraphrases(held, gold, seen, gold, maybe_classes=True)] == ["1", "3"]
