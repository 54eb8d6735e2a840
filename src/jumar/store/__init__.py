"""What Jumar keeps: the ledger, each run's files, the reply cache and its own git objects."""

from pathlib import Path

from jumar.store.inbox import Inbox
from jumar.store.ledger import Ledger
from jumar.store.runs import Runs


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.ledger = Ledger(folder / "ledger.sqlite")
        self.runs = Runs(self.ledger, folder / "runs")
        self.inbox = Inbox(self.ledger)
        self.reply_cache = folder / "replies.sqlite"
