"""What every decision shows, whichever method raised it: its heading, and how to make it."""

from collections.abc import Iterator

from rich.text import Text

from jumar.cli.screen import plain
from jumar.store.inbox import Decision, Lapsed

# Choice: what its text is for.
TEXTS = {"counterexample": "The general rule", "reject": "Why", "fail": "Why", "answer": "Your answer"}


def heading(decision: Decision) -> Text:
    raised = decision.raised
    return Text.assemble((f"{decision.id}  {raised.kind}  ", "bold yellow"), plain(raised.summary))


def choices(decision: Decision) -> Iterator[Text]:
    """A command to copy for each choice, or else what became of the decision."""
    yield Text()
    if answer := decision.answer:
        yield plain(f"Decided by {answer.by}: {answer.choice}. {answer.text}".rstrip())
        return
    if isinstance(decision.closed, Lapsed):
        yield plain(f"This has lapsed: {decision.closed.why}")
        return
    open_case = decision.raised.kind == "failure" and "expected" not in decision.raised.details["case"]
    for choice, meaning in decision.meanings.items():
        text = f' --text "{TEXTS[choice].upper()}"' if choice in TEXTS else ""
        expected = " --expected JSON" if open_case and choice != "dismiss" else ""
        yield plain(f"jumar decide {decision.id} {choice}{text}{expected}", "bold")
        yield plain(f"    {meaning}", "dim")
