"""What the ledger records about the comparison of two suites."""

from jumar.store import Event


class SuitesCompared(Event):
    """One comparison of edited tests with their starting versions, on one tree's code. It holds no secret."""

    type = "suites.compared"

    tree: str
    key: str  # a hash of the tree and the tests, which a run compares only once
    no_weaker: bool  # False too where the comparison could not be finished
    message: str
    tests: int = 0  # the starting tests that the edits can change
    lines: int = 0  # the lines of code that those run
    mutants: int = 0  # of those lines
    tried: int = 0
    seconds: float = 0.0

    @property
    def subject(self) -> str:
        return self.key
