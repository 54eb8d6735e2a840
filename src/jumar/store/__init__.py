"""What Jumar keeps: the ledger, each run's files, the reply cache and its own git objects."""

from pathlib import Path

from jumar.store.inbox import Decided, Decision, Inbox, Lapsed, Raised
from jumar.store.ledger import E, Entry, Event, Ledger
from jumar.store.locks import Busy, locked
from jumar.store.runs import (
    Journal,
    Note,
    PartStarted,
    Result,
    Run,
    RunResumed,
    Runs,
    RunStarted,
    Watcher,
    unwatched,
)

__all__ = [
    "Busy",
    "Decided",
    "Decision",
    "E",
    "Entry",
    "Event",
    "Inbox",
    "Journal",
    "Lapsed",
    "Ledger",
    "Note",
    "PartStarted",
    "Raised",
    "Result",
    "Run",
    "RunResumed",
    "RunStarted",
    "Runs",
    "Store",
    "Watcher",
    "locked",
    "unwatched",
]


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.ledger = Ledger(folder / "ledger.sqlite")
        self.runs = Runs(self.ledger, folder / "runs")
        self.inbox = Inbox(self.ledger)
        self.reply_cache = folder / "replies.sqlite"
