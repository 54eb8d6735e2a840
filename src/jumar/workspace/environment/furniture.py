"""Puts a checkout's loans into a slot, and takes them out again."""

import hashlib
import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from jumar.folders import conform, remove
from jumar.sandbox.protocol import Sandbox
from jumar.workspace.environment.cargo import keep_only_dependencies
from jumar.workspace.environment.copies import Shelf, copy_small
from jumar.workspace.environment.inventory import Kind, Loan
from jumar.workspace.environment.lender import Lender
from jumar.workspace.environment.relocation import Relocation


class Furniture(ExitStack):
    """Either the slot is `mounted` over the checkout's path, or each way into the checkout is redirected."""

    def __init__(self, lender: Lender, files: Path, home: Path, *, mounted: bool) -> None:
        super().__init__()
        self.lender, self.files, self.home, self.mounted = lender, files, home, mounted
        self.root = lender.checkout if mounted else files
        self.relocation = Relocation({lender.checkout: self.root})
        self.loans: Sequence[Loan] = ()
        self.overlaid: dict[Path, Path] = {}

    @property
    def mirrors(self) -> Path:
        """Holds the mirrors of virtual environments that lie outside the checkout."""
        return self.home / "mirrors"

    def furnish(self, loans: Sequence[Loan], sandbox: Sandbox) -> None:
        self.loans = loans
        self.relocation = Relocation(self.relocation.moves | {loan.lender: self.root for loan in loans})
        self.home.mkdir(parents=True, exist_ok=True)
        conform(self.mirrors, {})
        self.callback(conform, self.mirrors, {})
        for loan in loans:
            in_use = (
                not loan.is_product or (self.files / loan.place).parent.is_dir()
            )  # its package may be gone
            if in_use and loan.source.exists() and self._make_room(self.files / loan.place):
                self._place(loan, self.files / loan.place, sandbox)
        if (self.files / "Cargo.toml").exists() and self._make_room(self.files / "target"):
            self._lend_cargo_target(self.files / "target")

    def stand_in(self, virtualenv: Path, place: Path) -> None:
        """From now on, `place` is used wherever `virtualenv` is named."""
        self.relocation = Relocation(self.relocation.moves | {virtualenv: place})
        if not place.exists():
            self.lender.virtualenv(virtualenv).mirror(place, self.relocation)

    def drop_copied_files(self) -> None:
        """Those of the copy list, such as `.env`, which each stage takes afresh from the checkout."""
        for loan in self.loans:
            if loan.source.is_file() and not loan.is_product:
                self._take_away(self.files / loan.place, self.files / loan.place)

    def _place(self, loan: Loan, target: Path, sandbox: Sandbox) -> None:
        if loan.kind == Kind.SMALL:
            copy_small(loan, target, self.relocation)
        elif self.mounted and (sandbox.can_overlay or loan.kind != Kind.FOLDER):
            target.mkdir()
            self.overlaid[self.root / loan.place] = loan.source
        elif loan.kind == Kind.VIRTUALENV:
            self.stand_in(loan.source, target)
        elif loan.kind == Kind.TOOLCHAIN:
            target.symlink_to(loan.source)
        else:
            shelf = self._shelf(loan.place)
            Shelf(shelf).restock(loan, self.lender.signatures(loan.source), self.relocation)
            shelf.rename(target)
            self.callback(self._put_back, target, shelf)

    def _lend_cargo_target(self, target: Path) -> None:
        shelf = self._shelf("target")
        if shelf.exists():
            shelf.rename(target)

        @self.callback
        def keep() -> None:
            if self._is_folder(target):
                with suppress(OSError):
                    keep_only_dependencies(target, self.files / "Cargo.lock")
                    self._put_back(target, shelf)

    def _make_room(self, target: Path) -> bool:
        """False where the candidate has something of its own there, or on the way."""
        if os.path.lexists(target) or not _free_of_links(target.parent):
            return False
        first_new = next(path for path in (*reversed(target.parents), target) if not path.exists())
        if not first_new.parent.is_dir():
            return False
        target.parent.mkdir(parents=True, exist_ok=True)
        self.callback(self._take_away, target, first_new)
        return True

    def _take_away(self, target: Path, first_new: Path) -> None:
        if _free_of_links(target.parent) and target.parent.is_dir():
            remove(target)
            with suppress(OSError):  # a folder that the process has put files into stays
                for folder in (path for path in target.parents if path.is_relative_to(first_new)):
                    folder.rmdir()

    def _shelf(self, place: str) -> Path:
        return self.home / "shelves" / hashlib.sha256(os.fsencode(place)).hexdigest()[:12]

    def _put_back(self, target: Path, shelf: Path) -> None:
        if self._is_folder(target):
            with suppress(OSError):
                shelf.parent.mkdir(exist_ok=True)
                target.rename(shelf)

    @staticmethod
    def _is_folder(path: Path) -> bool:
        return _free_of_links(path) and path.is_dir()


def _free_of_links(path: Path) -> bool:
    return not any(step.is_symlink() for step in (path, *path.parents))
