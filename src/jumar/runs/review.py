"""What a person needs in order to decide on a patch. Only a page can draw it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from jumar.findings.finding import Effect, Finding
from jumar.runs.blocks import Block, Facts, Observations, Span


@dataclass(frozen=True)
class Marks:
    """What was seen of one tree, each at its line."""

    effects: Sequence[Effect] = ()
    findings: Sequence[Finding] = ()
    unrun: Mapping[str, Sequence[int]] = field(default_factory=dict)  # by path: lines that no test ran
    approved: bool = False  # whether a person has approved the findings that hold
    searched: bool = False  # whether findings were looked for

    @property
    def observations(self) -> Observations:
        return Observations(self.effects, self.findings, self.approved)

    def findings_in(self, path: str) -> list[Finding]:
        return [finding for finding in self.findings if finding.path == path]


@dataclass(frozen=True)
class Attempt:
    """One of several patches for the same goal."""

    number: int
    run: str
    tree: str
    state: Span
    facts: Facts
    marks: Marks
    answers: Sequence[str] = ()  # to each of the review's inputs; empty where it was not compared
    chosen: bool = False


@dataclass(frozen=True)
class Review:
    start: str
    tree: str | None  # None while no attempt stands for the run
    title: str  # of the change
    facts: Facts  # the evidence, in brief
    lead: Sequence[Block] = ()  # what to read before the diff, besides the marks
    agent_says: str = ""  # of the tree, in its own words
    revised: str | None = None  # the tree on which a person last asked for changes
    attempts: Sequence[Attempt] = ()
    inputs: Sequence[str] = ()  # the calls and tests on which the attempts differ
    compared: str = ""  # a sentence on what their comparison came to

    @property
    def labels(self) -> list[str]:
        """The labels of the attempts' facts, each once."""
        fullest = sorted(self.attempts, key=lambda each: -len(each.facts.rows))
        return list(dict.fromkeys(label for each in fullest for label, _ in each.facts.rows))
