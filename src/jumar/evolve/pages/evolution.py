"""The page of an evolution: what to expect of it, and then how it came about."""

from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean

from jumar.evolve.history import Batch, Evolution
from jumar.evolve.pages.figures import gain_bars, measure_of, share_bars
from jumar.evolve.pages.outlook import outlook
from jumar.evolve.pages.progress import evolution_meter
from jumar.evolve.report import EvolveReport
from jumar.evolve.scoring.scores import Scores, arms_of, described, out_of
from jumar.evolve.scoring.wording import abridged
from jumar.evolve.search.margin import Comparison
from jumar.runs import blocks
from jumar.runs.blocks import (
    Bar,
    Bars,
    Block,
    Chart,
    Drawing,
    Facts,
    Graph,
    Paging,
    Series,
    Span,
    Table,
    Text,
    Tone,
)
from jumar.text import count
from jumar.usage import Usage, cost

RULING_TONES: dict[str, Tone] = {"promoted": "good", "held": "warning", "rolled-back": "bad"}
_BATCHES_PER_PAGE = 10
_PLOTTED: dict[str, tuple[str, blocks.SeriesStyle]] = {
    "prequential": ("New tasks", "main"),
    "baseline": ("Baseline", "baseline"),
    "committed": ("In-batch", "second"),
}


def page(report: EvolveReport, paging: Paging) -> Iterator[Block | Drawing]:
    past, scores = report.past, report.scores or {}
    measure = measure_of(mark for arm in arms_of(*past.scored).values() for mark in arm.values())
    if not report.run.finished:
        yield evolution_meter(report, past)
    if report.is_agents_turn:
        yield Facts([("Scores", "not shown while it is the agent's turn")])
    elif any(batch.closed for batch in past.batches):
        yield outlook(past, scores, measure)
    rollbacks = (
        f"{back.by} went back to {back.harness} after batch {n - 1}" for n, back in past.restarts.items()
    )
    yield Facts([("In force", _harness(past, past.harness)), ("Rollbacks", rollbacks), *report.caveats()])
    if (shown := paging.of(past.batches, _BATCHES_PER_PAGE)).items:
        yield _lineage(past, shown.items)
        yield from _batches(past, shown, measure)
    yield from _scores(scores, measure, "Scores" if report.run.finished else "Scores so far")
    if files := Facts(report.files(), "Files"):
        yield files


def standings(past: Evolution, incumbent: str, found: Comparison) -> Bars:
    """Return each finalist's lead over the incumbent, beside the margin that it had to pass."""
    rows = [
        Bar(
            _harness(past, each.candidate),
            each.lead,
            None,
            [
                f"{each.lead:g}",
                f"{each.wins:g} / {each.losses:g}",
                f"{each.replayed:g}" * bool(found.replayed),
                f"{each.extra_calls:,}",
            ],
            "good" if each.candidate == found.winner else "",
        )
        for each in found.standings
    ]
    sentences = [
        f"A finalist needs a lead of more than {found.needed:g}, the dashed line.",
        f"The judge saw {count(found.judged, 'task')}." if found.judged else "",
        f"Gold settled {count(found.labelled, 'task')}." if found.labelled else "",
        "" if found.blind else "Not blind: the judge named a harness.",
    ]
    title = f"Against {incumbent} on {count(found.unseen, 'unseen task')}"
    headings = [
        "Finalist",
        "Lead",
        "Won / lost",
        f"Net on {found.replayed} replayed" * bool(found.replayed),
        "Extra calls",
    ]
    return Bars(
        title, headings, rows, (0, found.needed + 1), "{:g}", found.needed, " ".join(filter(None, sentences))
    )


def _scores(scores: Scores, measure: str, title: str) -> Iterator[Drawing]:
    if scores:
        arms, differences = ([(n, words, scores[n]) for n, words in own.items()] for own in described(scores))
        yield share_bars(title, measure, arms)
        yield gain_bars("", differences)


def _harness(past: Evolution, name: str) -> Span:
    return Span(name, link=f"/runs/{past.run}/harnesses/{name}")


def _lineage(past: Evolution, batches: Sequence[Batch]) -> Graph:
    """Place harnesses by round and branch. Those from earlier batches are at the left."""
    rounds, places = past.plan.rounds, {batches[0].opened.incumbent: (0, (past.plan.branches - 1) / 2)}
    edges, states = [], dict[str, blocks.NodeState]()
    for index, batch in enumerate(batches):
        lowest = max(row for column, row in places.values() if column == 0)
        places.setdefault(batch.opened.incumbent, (0, lowest + 1))
        for made in batch.proposals:
            if made.candidate and made.candidate not in places:
                places[made.candidate] = index * rounds + made.round, made.branch - 1
                edges += [(made.parent, made.candidate)] if made.parent in places else []
                states[made.candidate] = "" if made.outcome == "child" else "refused"
    states |= dict.fromkeys(past.lineage(past.harness), "ancestor")
    states |= dict.fromkeys(past.rolled_back, "left")
    states[past.harness] = "present"
    nodes = {n: blocks.GraphNode(*places[n], _harness(past, n).link, states.get(n, "")) for n in places}
    groups = {f"batch {batch.number}": index * rounds + 1 for index, batch in enumerate(batches)}
    caption = "the line of the harness in force. One with ✗ was refused, and one with ↩ was rolled back."
    return Graph("Lineage", caption, nodes, edges, groups)


def _batches(past: Evolution, shown: blocks.Page[Batch], measure: str) -> Iterator[Chart | Table]:
    scored, costs = {batch.number for batch in past.scored}, _costs(past.batches)
    arms = [arms_of(batch) if batch.number in scored else {} for batch in shown.items]
    plotted = _PLOTTED if any(arms) else {}
    series = [
        Series(label, style, [fmean(own[name].values()) if own.get(name) else None for own in arms])
        for name, (label, style) in plotted.items()
    ]
    if series:
        caption = "“New tasks” is before adapting to the batch. “In-batch” is after, and no forecast."
        yield Chart(
            f"{measure}, by batch", "batch", [b.number for b in shown.items], series, 1, "100%", caption
        )
    rows: list[list[Text]] = [
        [
            Span(f"Batch {batch.number}", link=f"/runs/{past.run}/batches/{batch.number}"),
            *_outcome(past, batch),
            *(out_of(own[name].values()) if own.get(name) else "" for name in plotted),
            _crashes(past.crashes(batch.number)),
            f"{_why(batch)} {costs.get(batch.number, '')}",
        ]
        for batch, own in zip(shown.items, arms, strict=True)
    ]
    headings = ["Batch", "Winner", "In force after", *(label for label, _ in plotted.values()), "Crashes"]
    yield Table(
        [*headings, "Why, and its cost"], rows, "" if series else "Batches", prose=len(headings), page=shown
    )


def _outcome(past: Evolution, batch: Batch) -> list[Text]:
    """Return the winner with what the policy made of it, and the harness that went on."""
    if not (batch.committed and batch.reviewed):
        return [batch.committed.candidate if batch.committed else "", ""]
    winner, ruling = batch.committed.candidate, batch.reviewed.ruling
    stays = winner == batch.opened.incumbent and ruling == "held"
    said = (
        Span(f"{winner} stays")
        if stays
        else Span(f"{winner} {ruling.replace('-', ' ')}", RULING_TONES[ruling])
    )
    return [said, _harness(past, batch.reviewed.harness)]


def _why(batch: Batch) -> str:
    if batch.reviewed and batch.reviewed.ruling == "rolled-back":
        return batch.reviewed.why
    return abridged(batch.committed.reason) if batch.committed else ""


def _crashes(by_harness: Mapping[str, int]) -> Text:
    crashed = {name: number for name, number in by_harness.items() if number}
    if len(crashed) > 2:
        return Span(f"{sum(crashed.values()):,} by {len(crashed)} harnesses", "bad")
    return Span(", ".join(f"{n:,} by {name}" for name, n in crashed.items()), "bad") if crashed else "0"


def _costs(batches: Sequence[Batch]) -> dict[int, str]:
    """Return each batch's own cost, from the running totals."""
    costs, usage, seconds = {}, Usage(), 0.0
    for closed in (batch.closed for batch in batches if batch.closed):
        total = closed.solver + closed.agent
        costs[closed.batch] = f"({cost(total - usage, closed.seconds - seconds)})"
        usage, seconds = total, closed.seconds
    return costs
