"""What to expect of the harness in force, as the figures that lead its run's page."""

from collections.abc import Iterator

from jumar.evolve.events import START
from jumar.evolve.history import Evolution
from jumar.evolve.pages.figures import gain_headline, share_headline
from jumar.evolve.scoring.scores import Scores, forecast
from jumar.evolve.scoring.wording import NOT_MEASURED, without_repeats
from jumar.runs.blocks import Headline, Headlines, Span, Text
from jumar.text import count


def outlook(past: Evolution, scores: Scores, measure: str) -> Headlines:
    items = [*_on_new_tasks(past, scores, f"{measure} on new tasks"), *_selection(past), *_costs(past)]
    return Headlines("What to expect on new tasks", items)


def _on_new_tasks(past: Evolution, scores: Scores, label: str) -> Iterator[Headline]:
    name = past.harness
    if name == START and scores:
        yield share_headline(label, scores["baseline"], f"with the starting harness, {START}")
    elif not (new := forecast(past.scored, name)):
        why = "No new harness has met a new batch." if scores else "No task has been graded against gold."
        why = why if past.scored or not past.batches else "No batch has run since the rollback."
        yield Headline(label, "Not measured", [why, Span(NOT_MEASURED, "quiet")])
    else:
        against = f"against {new.baseline:.0%} for {START}, over the whole run {without_repeats(new.repeats)}"
        yield share_headline(label, new.right, against.rstrip())
        yield gain_headline(f"Gain over {START} on new tasks", new.gain)
        if new.itself:
            theirs = f"against {new.itself[1]} for {START}, on the batches that began with it"
            yield Headline(f"{name} itself", new.itself[0], [theirs])
        else:
            notes: list[Text] = ["It has met no new batch.", Span(NOT_MEASURED, "quiet")]
            yield Headline(f"{name} itself", "Not measured", notes)


def _selection(past: Evolution) -> Iterator[Headline]:
    """Yield how the harness in force did on the unseen tasks, when it was last chosen on them."""
    for batch in reversed(past.batches):
        if (found := batch.comparison) and found.winner == past.harness:
            best, who = found.standings[0], "the judge's opinion" if found.judged else "gold"
            notes: list[Text] = [
                f"against {batch.opened.incumbent}, by {who}",
                Span("It was selected on them, so this is no forecast.", "quiet"),
            ]
            label = f"{past.harness} on {count(found.unseen, 'unseen task')}"
            yield Headline(label, f"won {best.wins:g}, lost {best.losses:g}", notes)
            return


def _costs(past: Evolution) -> Iterator[Headline]:
    name = past.harness
    if (calls := past.calls_per_task(name)) is not None:
        before = past.calls_per_task(START) if name != START else None
        yield Headline(
            "Solver calls a task", f"{calls:g}", [] if before is None else [f"against {before:g} for {START}"]
        )
    crashed, tasks = past.crashed(name)
    if tasks:
        against = ["against {:,} of {:,} for {}".format(*past.crashed(START), START)] if name != START else []
        yield Headline(
            f"Tasks that {name} crashed on",
            Span(f"{crashed:,} of {tasks:,}", "bad" if crashed else ""),
            against,
        )
