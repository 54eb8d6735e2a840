import threading
import time

import pytest

from jumar.jobs import DeadlineExceeded, run_ahead, run_all


def test_jobs_run_at_once_and_come_back_in_order():
    together = threading.Barrier(3, timeout=30)
    assert run_all(lambda n: (together.wait(), n * n)[1], range(6), workers=3) == [0, 1, 4, 9, 16, 25]


def test_a_slow_job_does_not_keep_the_others_from_running_ahead():
    last = threading.Event()

    def job(number):
        return last.wait(30) if number == 0 else number == 5 and last.set()

    assert list(run_ahead(job, range(6), workers=2)) == [True, *[False] * 4, None]


def test_running_ahead_yields_what_came_before_a_failure_and_takes_no_more():
    numbers, results = iter([1, 0, 2]), []
    with pytest.raises(ZeroDivisionError):
        results.extend(run_ahead(lambda number: 1 / number, numbers, workers=1))
    assert (results, list(numbers)) == ([1], [2])


def test_after_a_failure_jobs_under_way_finish_and_no_other_begins():
    failing, finished = threading.Event(), []

    def job(number):
        if number == 1:
            failing.set()
            raise ValueError(number)
        failing.wait(30)
        time.sleep(0.1)
        finished.append(number)

    with pytest.raises(ValueError, match="1"):
        run_all(job, range(5), workers=2)
    assert finished == [0]


def test_a_deadline_begins_no_more_jobs():
    begun = []
    with pytest.raises(DeadlineExceeded):
        run_all(lambda n: (begun.append(n), time.sleep(0.5)), range(100), 1, time.monotonic() + 0.1)
    assert len(begun) < 100
