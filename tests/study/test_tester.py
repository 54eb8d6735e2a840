"""Task files, and solutions tried against their tests in a real guest."""

import pytest

from jumar.errors import UsageError
from jumar.sandbox import choose_sandbox
from jumar.study.repairs import tester as module
from jumar.study.repairs.tasks import RepairTask, read_tasks
from support.records import write_records
from support.studies import task, task_file

DOUBLE = RepairTask(**task())


@pytest.fixture
def tester(monkeypatch):
    monkeypatch.setattr(module, "CPU_SECONDS", 0.2)
    with module.open_tester(choose_sandbox(), ()) as tester:
        yield tester


def test_each_assertion_is_a_test_that_says_what_it_got(tester):
    assert tester.visible(DOUBLE, DOUBLE.start) == {
        "loading": None,
        "line 2": None,
        "line 3": "assert f(2) == 4\nAssertionError: the left side is 0",
    }


def test_no_way_of_dodging_the_tests_is_right(tester):
    dodges = [
        "",
        "def double(x:",
        "raise SystemExit(0)",
        "import os\ndef double(x): os._exit(0)",
        "def double(x):\n    while True:\n        try: x += 1\n        except Exception: pass",
        "def double(x): return 0\ndef check(f): pass",
    ]
    assert [each for each in dodges if not tester.flaw(DOUBLE, each)] == []
    assert [each for each in dodges if not any(tester.visible(DOUBLE, each).values())] == []
    assert tester.flaw(DOUBLE, "def double(x): return x + x") is None


def test_a_check_that_the_tests_never_call_is_called(tester):
    uncalled = RepairTask(**task(test="def check(f):\n    assert f(1) == 2\n"))
    assert tester.flaw(uncalled, uncalled.start)


@pytest.mark.parametrize(
    ("tasks", "problem"),
    [
        ([task(), task()], ":2: an earlier task has the id"),
        ([task(test=" \n")], ":1: test: is empty"),
        ([task(example_test="assert (")], ":1: example_test: is not Python"),
        ([task(entry_point="double(x)")], ":1: entry_point: is not the name"),
        ([{"task_id": "1", "prompt": ""}], ":1: buggy_solution: Field required"),
    ],
)
def test_a_bad_task_is_named(tmp_path, tasks, problem):
    with pytest.raises(UsageError, match=problem):
        read_tasks(task_file(tmp_path, *tasks))


@pytest.mark.parametrize("name", ["tasks.csv", "tasks.tsv.gz", "tasks.yaml"])
def test_every_format_keeps_the_indentation_of_code(tmp_path, name):
    indented = task(buggy_solution="    return x")
    assert read_tasks(write_records(tmp_path / name, [indented])) == [RepairTask(**indented)]


def test_a_limit_may_be_any_number(tmp_path):
    path = task_file(tmp_path, task(), task("other"))
    assert [len(read_tasks(path, limit)) for limit in (1, 10**30)] == [1, 2]


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"test": "def test_it():\n    assert double(1) == 2"}, "`test` of Tiny/double never tries"),
        (
            {"example_test": "def test_it():\n    assert double(1) == 2"},
            "`example_test` of Tiny/double never",
        ),
        ({"example_test": "assert double(1) == 3"}, "canonical solution of Tiny/double fails its `example"),
    ],
)
def test_tests_that_tell_nothing_apart_are_refused(tmp_path, changes, problem):
    with pytest.raises(UsageError, match=problem):
        module.require_sound([RepairTask(**task(**changes))], tmp_path, choose_sandbox())


def test_every_canonical_solution_of_humanevalpack_passes(shared_data):
    tasks = read_tasks(shared_data / "humanevalpack/humanevalpack.jsonl")
    assert len(tasks) == 164
    module.require_sound(tasks, shared_data, choose_sandbox())
    assert not any(each.canonical_solution in each.example_test for each in tasks)


def test_a_dask_worker_gives_the_same_results(tester):
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp://", "processes": False}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=1, **local) as cluster,
        module.open_tester(choose_sandbox(), (), cluster.scheduler_address) as remote,
    ):
        assert remote.visible(DOUBLE, DOUBLE.start) == tester.visible(DOUBLE, DOUBLE.start)
