"""Work out the postage for a parcel. The answer is the price in cents, as digits alone."""

FIELDS = ["question"]  # all that a harness sees of a task
GOLD = ["cents"]  # what only `grade` sees

CENTS_PER_KILO = {"home": 120, "europe": 310, "world": 580}


def zones() -> list[str]:
    """The names of the postal zones."""
    return list(CENTS_PER_KILO)


def rate(zone: str) -> int:
    """A zone's price in cents for each kilogram or part of one."""
    if zone not in CENTS_PER_KILO:
        raise ValueError(f"there is no zone {zone!r}")
    return CENTS_PER_KILO[zone]


TOOLS = [zones, rate]


def check(task, answer):
    """Evidence that needs no label: True, False, or None for "could not be checked"."""
    if not answer.strip().isdecimal():
        return {"is-a-number": False, "fits-a-rate": None}
    return {"is-a-number": True, "fits-a-rate": any(int(answer) % r == 0 for r in CENTS_PER_KILO.values())}


def grade(task, answer):
    return answer.strip() == str(task.cents)
