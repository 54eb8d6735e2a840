"""Which losses of the public API are findings: those that neither the goal nor a failing test asks for."""

import pytest

from jumar.findings.api.losses import Loss
from jumar.findings.kinds.api_removed import is_asked_for
from support.findings import search

NAME = Loss("shop.py", 1, "", "", "mru_cache")
IN_MODULE = NAME._replace(module="caches")
PARAMETER = NAME._replace(parameter="size")


@pytest.mark.parametrize(
    ("loss", "goal", "asked"),
    [
        (NAME, "Nobody uses `shop.mru_cache()`", True),
        (NAME, "Drop MRUCache", True),
        (NAME, "Remove mru_cache_info", False),
        (NAME, "Remove what is unused", False),
        (NAME._replace(name="add"), "Add a discount", False),
        (IN_MODULE, "Delete caches.py", True),
        (IN_MODULE, "Speed up the caches", False),
        (PARAMETER, "Put size first", True),
        (PARAMETER, "Change the arguments of mru_cache", True),
        (PARAMETER, "Add a parameter to mru_cache", False),
        (PARAMETER._replace(parameter="a"), "Fix a bug", False),
    ],
)
def test_the_goal_asks_for_what_it_names(loss, goal, asked):
    assert is_asked_for(loss, goal) is asked


def test_a_search_holds_what_is_gone_but_not_what_a_failing_test_renames(tmp_path):
    price = "def {}(unit, {}):\n    return round(unit * {}, 2)\n\n\n"
    test = "import unittest, shop\nclass T(unittest.TestCase):\n    def test_it(self):\n        assert {}\n"
    start = {
        "shop.py": price.format("calc", "n", "n")
        + "def refund(order):\n    return -order.paid\n\n\ndef tax(net, pct=20):\n    return net * pct\n",
        "rates.py": "".join(f"RATE_{number} = {number}\n" for number in range(9)),
        "old.py": "def legacy():\n    return 1\n",
        "test_shop.py": test.format("shop.total(3, 4) == shop.tax(shop.half(24), rate=1)"),
    }
    patch = {
        "shop.py": price.format("total", "n", "n")
        + "def half(price):\n    return price / 2\n\n\ndef tax(net, rate=20):\n    return net * rate\n",
        "rates.py": "",
        "old.py": "",
    }
    found = search(tmp_path, start, patch, goal="Nobody needs legacy", look_for={"api-removed"})
    assert all(finding.holds for finding in found.findings)
    assert [(each.path, each.line, each.message, each.example) for each in found.findings] == [
        *(("rates.py", n + 1, f"RATE_{n} is gone, and was public.", f"RATE_{n}") for n in range(5)),
        (
            "rates.py",
            6,
            "4 more public names are gone or accept less: RATE_5, RATE_6, RATE_7 and 1 more.",
            "RATE_5",
        ),
        ("shop.py", 5, "refund is gone, and was public.", "refund"),
    ]
