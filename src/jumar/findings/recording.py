"""The format in which Jumar and a recorder talk. A recorder runs inside a test runner's process.

JUMAR_PLAN names a JSON file, which holds a `RecorderPlan`. Each process that records appends to a file of its
own in the plan's folder `records`, one JSON object on a line, and flushes each:

    {"test", "hit": [path, line]}     a marked statement ran; written once for each test
    {"test", "entered": function}     a function began, in any call at all; once for each test
    {"test", "entered": "PATH::"}     the file was loaded with the recorder in it
    {"test", "spawned": true}         it started a process, or ran a file of the plan without the recorder
    {"test", "read": path}            it read the text of one of the plan's files
    {"test", "function", ...}         a `Call`
    {"seed", "variant", "outcome"}    the outcome of `plan.seeds[seed].variants[variant]`
    {"mutant", "test", "result"}      part of a test ended so on `plan.mutants[mutant]`, or on none: `CONTROL`
    {"mutant"}                        the tests crashed or hung on that mutant

`test` is the test's id as in the check's results, or "" outside any test. `function` is "PATH::NAME".

A value is JSON. What JSON lacks is an object with a "$type", and one of these:

    "items": [...]                      a tuple or a set; a set's items are sorted by their JSON
    "entries": [{"key", "value"}]       a mapping, or a plain JavaScript object
    "fields": {name: value}             an instance of a class
    "text": "..."                       bytes, as Latin-1, or all that an in-memory stream holds
    "$repr": "..."                      anything else, or what is past a limit; "" if it cannot be compared

An iterator has "$lazy": true, and "items" only where they were all seen. In a variant, a JavaScript object
with "$bare": true has no prototype. No value holds an address, and
making one runs none of the project's code.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from jumar.runners.invocation import read_lines

RECORDED_LANGUAGES = ("python", "javascript")
CONTROL = -1

Value = Any
Input = dict[str, Value]
"""A call's "args" (a list) and "named" (by name), without those left at their defaults, which are in
"defaults" (by name). A method has its receiver in "self". A JavaScript call has only "args" and "self"."""
Outcome = dict[str, Value]
"""One of {"returned": value}, {"raised": the error's type, "message"} and {"timeout": true}. Where the call
changed its input, "after" is that `Input` afterwards. "chance" is true if it drew a random number, and "lazy"
if it raised while its generator was being consumed."""


class WatchedFile(BaseModel):
    functions: list[str]  # to record
    lines: list[int] = []  # the first lines of the statements to mark
    inherited: list[str] = []  # methods that the class lacks here: record the one that it inherits


class Seed(BaseModel):
    """A recorded call, at whose start the recorder makes further calls, each on a copy of the live input.

    Where a variant equals `input`, the live value stays. A lazy result is drained, and a promise is awaited.
    """

    test: str  # as the recorder writes it
    function: str
    order: int
    input: Input
    variants: list[Input]  # {"$type": "iterator", "$lazy": true, "items"} stands for an iterator
    call_seconds: float = 0.1  # a variant that takes longer is a timeout
    seconds: float = 2.0  # the variants that are left after this long are not tried


class SwappedMutant(BaseModel):
    """A change to the characters of a Python file, inside the outermost `function`."""

    path: str
    function: str
    start: int
    end: int
    new: str


class RecorderPlan(BaseModel):
    root: str = ""  # the tree, as the runner sees it
    records: str = ""
    files: dict[str, WatchedFile] = {}  # by path from the root
    tests: list[str] | None = None  # ids; the runner may run more than these, such as their whole files
    bail: bool = False  # the runner may stop at the first failure
    test_seconds: float | None = None  # a test's limit, where the runner has none of its own
    calls: int = 25  # the most to record of one function in one test
    seeds: list[Seed] = []  # with seeds, no `Call` is written
    mutants: list[SwappedMutant] = []  # the tests first run on each of these, in a child
    mutants_seconds: float = 0  # for those; without `bail`, they end once all would clearly take longer
    # By function, an aspect of its calls to change, in order to see whether a test notices. "lazy" returns an
    # iterator over the result; "arguments" puts back what lists, sets and mappings held before the call;
    # "raised TYPE" raises a plain exception in place of that one; any other word is a built-in type to
    # convert the result to.
    revert: dict[str, str] = {}


class Call(BaseModel):
    """One call. A call inside another of the same last name, as in recursion or `super()`, is not one."""

    test: str
    runner_id: str = ""  # `test` as the recorder wrote it, before Jumar made it the same in every run
    function: str
    order: int  # among this test's calls of this function, from 0
    input: Input
    outcome: Outcome
    inner: bool = False  # made inside another recorded function


@dataclass
class Recording:
    """What the recorders of one run wrote."""

    calls: list[Call] = field(default_factory=list)
    hits: defaultdict[tuple[str, int], set[str]] = field(default_factory=lambda: defaultdict(set))
    entered: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    spawned: set[str] = field(default_factory=set)
    reads: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    varied: dict[tuple[int, int], Outcome] = field(default_factory=dict)
    mutants: dict[int, set[tuple[str, str]]] = field(default_factory=dict)  # each test and result
    crashed: set[int] = field(default_factory=set)  # of the mutants

    @classmethod
    def read(cls, folder: Path, parse: Callable[[str], Any]) -> "Recording":
        """Read a folder of records, each line through `parse`. Skip what the tested code has spoiled."""
        recording = cls()
        for line in _lines(folder):
            try:
                recording._add(parse(line))
            except (ValueError, RecursionError):
                continue
        return recording

    def _add(self, record: Any) -> None:
        match record:
            case {"test": str(test), "hit": [str(path), int(line)]}:
                self.hits[path, line].add(test)
            case {"test": str(test), "entered": str(function)}:
                self.entered[function].add(test)
            case {"test": str(test), "spawned": True}:
                self.spawned.add(test)
            case {"test": str(test), "read": str(path)}:
                self.reads[test].add(path)
            case {"seed": int(seed), "variant": int(variant), "outcome": dict(outcome)}:
                self.varied[seed, variant] = outcome
            case {"mutant": int(number), "test": str(test), "result": str(result)}:
                self.mutants.setdefault(number, set()).add((test, result))
            case {"mutant": int(number)}:
                self.crashed.add(number)
            case _:
                self.calls.append(Call.model_validate(record))


def _lines(folder: Path) -> Iterator[str]:
    for file in sorted(folder.glob("*")):
        try:
            yield from read_lines(file)[:-1]
        except (OSError, ValueError):
            continue
