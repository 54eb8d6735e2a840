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
    def slot(self, tree: str, purpose: str, *, forget: bool = True) -> Iterator[Slot]:
        """Yield a slot that holds `tree`. Each purpose has slots of its own.

        `forget=False` is quicker on a large tree, but leaves earlier trees readable through git.
        """
        with self._lock:
            slot = self._idle[purpose].pop() if self._idle[purpose] else self._claim(purpose)
        try:
            if preparing := self._preparing.get(slot):
                wait([preparing])  # if it failed, `move` raises the error
                del self._preparing[slot]  # only now, as Ctrl-C may end the wait
            slot.move(tree, forget=forget)
            yield slot
        finally:
            self._idle[purpose].append(slot)

    def prefetch(self, tree: str, purpose: str) -> None:
        """Move an idle slot to `tree` in the background, because it is likely to be needed next."""
        with self._lock:
            for slot in self._idle[purpose][-1:]:
                self._preparing[slot] = self._background.submit(slot.prepare, tree)

    def environment(
        self, slot: Slot, *, with_dependencies: bool = True, for_agent: bool = False
    ) -> AbstractContextManager[ExecutionEnvironment]:
        """Open the environment in which processes run in `slot`."""
        return self.environments.open(
            slot.files, slot.home, with_dependencies=with_dependencies, for_agent=for_agent
        )

    def _claim(self, purpose: str) -> Slot:
        for number in itertools.count():
            home = slots_folder(self.trees) / f"{purpose}-{number}"
            try:
                self.enter_context(locked(home / "lock", wait=False))
                break
            except Busy:
                continue
        return Slot(home, self.trees, self.checkout)
