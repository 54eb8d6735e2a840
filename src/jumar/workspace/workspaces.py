"""Provide slots and their execution environments to checks and agents."""

import itertools
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from jumar.config import EnvironmentSettings
from jumar.errors import UsageError
from jumar.folders import cache_folder, short_hash
from jumar.sandbox import Sandbox
from jumar.store import Busy, locked
from jumar.workspace.checkout import Checkout
from jumar.workspace.execution import EnvironmentFactory, ExecutionEnvironment
from jumar.workspace.history import History
from jumar.workspace.slot import Slot
from jumar.workspace.trees import Trees

OWNER = "owner"  # a link to the store, by which `gc` knows the slots of a repository that is gone


def slots_folder(trees: Trees) -> Path:
    return cache_folder() / "slots" / short_hash(trees.folder)


class Workspaces(ExitStack):
    """A pool of slots under one sandbox. It locks each until it is closed. Threads may share it."""

    def __init__(
        self,
        trees: Trees,
        checkout: Checkout | None,
        sandbox: Sandbox,
        settings: EnvironmentSettings,
        hidden: Sequence[Path] = (),
    ) -> None:
        super().__init__()
        if checkout and cache_folder().is_relative_to(checkout.root):
            raise UsageError(
                "cache-in-checkout",
                f"The cache folder {cache_folder()} is inside the checkout, where test runners would find "
                "the original's files. Set XDG_CACHE_HOME to a folder outside it.",
            )
        self.trees = trees
        self.checkout = checkout
        self.sandbox = sandbox
        self.history: History | None = None  # of every slot. With none, a slot's tree is its only commit
        self.history_by_purpose: dict[str, History] = {}  # the exceptions
        private = [trees.folder.parent, *([checkout.common_folder] if checkout else [])]
        self.environments = EnvironmentFactory(
            sandbox, settings, checkout.root if checkout else None, [*private, *hidden]
        )
        self._idle: defaultdict[str, list[Slot]] = defaultdict(list)
        self._lock = threading.Lock()
        self._background = ThreadPoolExecutor(1)
        self._preparing: dict[Slot, Future[None]] = {}

    def __enter__(self) -> Self:
        self.enter_context(self.trees.in_use())
        slots_folder(self.trees).mkdir(parents=True, exist_ok=True)
        with suppress(FileExistsError):
            (slots_folder(self.trees) / OWNER).symlink_to(self.trees.folder)
        return self

    def __exit__(self, *details: Any) -> bool | None:
        self._background.shutdown()  # before the slots' locks are released
        return super().__exit__(*details)

    @contextmanager
    def slot(
        self, tree: str, purpose: str, *, history: History | None = None, forget: bool = True
    ) -> Iterator[Slot]:
        """Yield a slot that holds `tree`, by default on the pool's history. Each purpose has its own slots.

        `forget=False` is quicker on a large tree, but leaves earlier trees readable through git.
        """
        with self._lock:
            slot = self._idle[purpose].pop() if self._idle[purpose] else self._claim(purpose)
        try:
            if preparing := self._preparing.get(slot):
                wait([preparing])  # if it failed, `move` raises the error
                del self._preparing[slot]  # only now, as Ctrl-C may end the wait
            slot.move(tree, history or self._history_for(purpose), forget=forget)
            yield slot
        finally:
            self._idle[purpose].append(slot)

    def prefetch(self, tree: str, purpose: str) -> None:
        """Move an idle slot to `tree` in the background, because it is likely to be needed next."""
        with self._lock:
            for slot in self._idle[purpose][-1:]:
                self._preparing[slot] = self._background.submit(
                    slot.prepare, tree, self._history_for(purpose)
                )

    def environment(
        self, slot: Slot, *, with_dependencies: bool = True, for_agent: bool = False
    ) -> AbstractContextManager[ExecutionEnvironment]:
        """Open the environment in which processes run in `slot`."""
        return self.environments.open(
            slot.files, slot.home, slot.repository, with_dependencies=with_dependencies, for_agent=for_agent
        )

    def history_until(self, commit: str) -> History:
        """Return the checkout's history as it was at `commit`. `jumar gc` removes the copy that it needs."""
        assert self.checkout
        commit = self.checkout.git.line("rev-parse", "--verify", "--end-of-options", f"{commit}^{{commit}}")
        return History.until(self.checkout, commit, slots_folder(self.trees) / "histories")

    def _history_for(self, purpose: str) -> History | None:
        return self.history_by_purpose.get(purpose, self.history)

    def _claim(self, purpose: str) -> Slot:
        for number in itertools.count():
            home = slots_folder(self.trees) / f"{purpose}-{number}"
            try:
                self.enter_context(locked(home / "lock", wait=False))
                break
            except Busy:
                continue
        return Slot(home, self.trees, self.checkout)
