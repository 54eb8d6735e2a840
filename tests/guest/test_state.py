"""Cases share a process only while none of them leaves anything behind."""

import pytest

from jumar.guest import Fault, Function, Harness, Limits, open_guest
from jumar.sandbox import choose_sandbox

# What the module defines, and an expression that has another value the second time in one process.
LEAKS = [
    ("n = 0", "globals().update(n=n + 1) or n"),
    ("seen = {}", "seen.setdefault(len(seen), 0) or len(seen)"),
    ("names = {'a': 1}", "names.update({[*names][0] + 'a': names.pop([*names][0])}) or [*names]"),
    ("a, b = [1, 1, 1], []", "b.append(a.pop()) or len(b)"),
    ("flag = [1]", "flag.append(flag.pop() is not True) or flag"),
    ("def g(seen=[]): return seen.append(0) or len(seen)", "g()"),
    ("class C: n = 0", "setattr(C, 'n', C.n + 1) or C.n"),
    ("class C: __slots__ = ['n']\nc = C(); c.n = 0", "setattr(c, 'n', c.n + 1) or c.n"),
    ("import itertools; ids = itertools.count()", "next(ids)"),
    ("ids = (n for n in range(9))", "next(ids)"),
    ("buffer = bytearray()", "buffer.append(0) or len(buffer)"),
    ("from random import random, seed; seed(1)", "random()"),
    ("import functools; g = functools.lru_cache(None)(abs)", "[g(1), g.cache_info().hits]"),
    ("import collections; q = collections.deque([1, 2, 3])", "q.rotate() or q[0]"),
    ("import math", "setattr(math, 'pi', math.pi + 1) or math.pi"),
    ("import builtins; builtins.seen = []", "seen.append(0) or len(seen)"),
    ("from decimal import getcontext as c", "setattr(c(), 'prec', c().prec - 1) or c().prec"),
    ("def g():\n import os\n os.environ['N'] = os.getenv('N', '') + 'x'\n return os.getenv('N')", "g()"),
    ("import other", "other.seen.append(0) or len(other.seen)"),
]
PLAIN = """\
from __future__ import annotations
import dataclasses, enum, math, re, typing
from collections import namedtuple
from datetime import date
from decimal import Decimal
import other

class Band(enum.Enum):
    LOW = "low"

class Negative(ValueError):
    pass

@dataclasses.dataclass
class Quote:
    band: Band
    fee: typing.Optional[int] = None

Pair, WORD, RATES = namedtuple("Pair", "a b"), re.compile("a+"), {"a": [Decimal("0.1"), date(2020, 1, 1)]}

def f(amount):
    while amount == "hang":
        pass
    if amount == "negative":
        raise Negative("below zero")
    if amount == "process":
        import os
        return os.getpid()
    return Quote(Band.LOW, math.floor(Pair(amount, 0).a * RATES["a"][0] / 3) + len(WORD.sub("", "ab")))
"""


def opened(source, limits=None):
    return open_guest(choose_sandbox(), Function({"m.py": source, "other.py": "seen = []"}, "m:f"), limits)


@pytest.mark.parametrize(("module", "expression"), LEAKS)
def test_no_case_sees_what_an_earlier_one_left(module, expression):
    with opened(f"{module}\ndef f(): return {expression}") as guest:
        results = [*guest.map([{}] * 2), *guest.run_batch([{}] * 2), guest.run({})]
    assert [(each.error, each.value) for each in results] == [("", results[0].value)] * len(results)


@pytest.mark.parametrize("place", ["solve", "tools", "type(tools)", "type(task)", "tools.ToolError"])
def test_no_task_sees_what_a_harness_left_on_its_arguments(place):
    body = f"{place}.n = getattr({place}, 'n', 0) + tools.one()\n    return {place}.n"
    with open_guest(choose_sandbox(), Harness(f"def solve(task, tools):\n    {body}")) as guest:
        assert [each.value for each in guest.map([{}] * 2, {"one": lambda: 1})] == [1, 1]


def test_plain_code_needs_no_fork_for_a_case_and_a_hang_is_blamed_alone():
    with opened(PLAIN, Limits(seconds=1)) as guest:
        amounts = ["process", *[30, "negative"] * 20, "process", 30, "hang", 30]
        cases = [{"amount": amount} for amount in amounts]
        results = list(guest.map(cases))
        batch = guest.run_batch(cases[1:])
        assert guest.run_batch(cases[-3:]) == []
    assert [(each.value, each.error) for each in batch] == [
        (each.value, each.error) for each in results[1:41]
    ]
    assert results[-4].value - results[0].value < 10 or not choose_sandbox().can_mount  # it numbers its own
    assert [result.fault for result in results[-5:]] == [Fault.EXCEPTION, None, None, Fault.TIMEOUT, None]
    assert results[-1].value == results[1].value == {"band": "low", "fee": 2}
    assert results[-5].error == results[2].error
