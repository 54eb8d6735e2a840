"""The page of `evolve score` and `evolve proxies`."""

from collections.abc import Iterator

from jumar.evolve.pages.figures import gain_headline, measure_of, share_bars, share_headline
from jumar.evolve.pages.progress import score_meter
from jumar.evolve.report import GradedTask, ScoreReport
from jumar.evolve.scoring.wording import abridged
from jumar.runs.blocks import Block, Drawing, Facts, Headline, Headlines, Paging, Span, Table, Text


def page(report: ScoreReport, paging: Paging) -> Iterator[Block | Drawing]:
    details, rival, plan = report.details, report.details.against, report.run.started.plan
    if meter := score_meter(report):
        yield meter
    if details.share is None:
        yield from report.summary() if report.result else ()
        return
    columns = [details.tasks, *([rival.tasks] if rival else [])]
    measure = measure_of(task.grade for own in columns for task in own)
    against = f"against {rival.share.estimate:.0%}" if rival else ""
    items = [share_headline(measure, vars(details.share), against)]
    items += [gain_headline("Difference", details.difference)] if rival else []
    if details.calls_per_task is not None:
        theirs = [f"against {rival.calls_per_task:g}"] if rival else []
        items.append(Headline("Solver calls a task", f"{details.calls_per_task:g}", theirs))
    if any(crashed := [sum(task.fault is not None for task in own) for own in columns]):
        value = Span(f"{crashed[0]:,} of {len(details.tasks):,}", "bad" if crashed[0] else "")
        items.append(Headline("Crashed tasks", value, [f"against {n:,}" for n in crashed[1:]]))
    yield Headlines("", items)
    if rival:
        ours = {"correct": details.correct, "total": details.total, **vars(details.share)}
        other = {"correct": rival.correct, "total": rival.total, **vars(rival.share)}
        yield share_bars(
            "", measure, [("Harness", plan["harness"], ours), ("Against", plan["against"], other)]
        )
    yield Facts(report.facts())
    # Those on which the two differ come first, and then the worst.
    tasks = sorted(zip(*columns, strict=True), key=lambda own: (own[0].grade == own[-1].grade, _rank(own[0])))
    shown = paging.of(tasks)
    rows: list[list[Text]] = [[own[0].id, *(task.shown for task in own), _why(own[0])] for own in shown.items]
    headings = ["Task", *["Grade", "Against"][: len(columns)], "Detail"]
    title = "Tasks, differences first" if rival else "Tasks, worst first"
    yield Table(headings, rows, title, prose=len(headings) - 1, page=shown)


def _rank(task: GradedTask) -> float:
    return 2 if task.correct is None else task.grade or task.correct


def _why(task: GradedTask) -> Span:
    return Span(abridged(task.error or task.detail), private=True)  # it may quote the answer or the gold
