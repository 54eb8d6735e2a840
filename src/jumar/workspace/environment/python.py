"""Makes each Python that a command may start import the candidate."""

import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from jumar.workspace.environment.furniture import Furniture
from jumar.workspace.environment.inventory import Kind
from jumar.workspace.environment.relocation import absolute_paths
from jumar.workspace.environment.virtualenvs import Virtualenv, is_virtualenv

REDIRECT = Path(__file__).resolve().with_name("redirect")


def mirror_outsiders(furniture: Furniture, words: Sequence[str]) -> list[Virtualenv]:
    """The virtual environments in use. One outside the checkout that leads into it gets a mirror."""
    lender = furniture.lender
    named = (folder for path in absolute_paths(words) for folder in (path, *path.parents[:2]))
    outside = {folder.resolve() for folder in set(named) if is_virtualenv(folder)}
    outside = {folder for folder in outside if not folder.is_relative_to(lender.checkout)}
    for folder in sorted(outside - furniture.relocation.moves.keys()):
        leads = "\n".join(lender.virtualenv(folder).leads.values())
        if furniture.relocation.command(leads) != leads:
            furniture.stand_in(
                folder, furniture.mirrors / hashlib.sha256(os.fsencode(folder)).hexdigest()[:8]
            )
    lent = {loan.source for loan in furniture.loans if loan.kind == Kind.VIRTUALENV}
    return [lender.virtualenv(folder) for folder in sorted(lent | outside)]


def python_variables(
    furniture: Furniture, virtualenvs: Sequence[Virtualenv], variables: Mapping[str, str]
) -> dict[str, str]:
    added = {}
    if any(loan.kind == Kind.VIRTUALENV and Path(loan.place).name == ".venv" for loan in furniture.loans):
        added["UV_NO_SYNC"] = variables.get("UV_NO_SYNC", "1")  # `uv run` takes it as it is
    if rules := [*_moves(furniture), *_copies(furniture, virtualenvs)]:
        added["JUMAR_REDIRECT"] = "\n".join("\t".join(map(str, rule)) for rule in rules)
        added["PYTHONPATH"] = ":".join(filter(None, (str(REDIRECT), variables.get("PYTHONPATH"))))
    return added


def _moves(furniture: Furniture) -> Iterator[tuple[str, Path, Path]]:
    """The first that fits decides, and a folder that moves to itself stays."""
    if not furniture.mounted:
        staying = [loan.source for loan in furniture.loans if loan.kind in (Kind.VIRTUALENV, Kind.TOOLCHAIN)]
        staying += [loan.source for loan in furniture.lender.loans if loan.kind == Kind.VIRTUALENV]
        yield from (("move", folder, folder) for folder in dict.fromkeys(staying))
        yield "move", furniture.lender.checkout, furniture.root


def _copies(furniture: Furniture, virtualenvs: Sequence[Virtualenv]) -> Iterator[tuple[str, str, Path]]:
    checkout = furniture.lender.checkout
    for virtualenv in virtualenvs:
        for lender in {checkout, *(loan.lender for loan in furniture.loans)}:
            for name, project in virtualenv.copied_from(lender):
                for folder in (project / "src", project / "lib", project):
                    if any((checkout / folder / source).exists() for source in (name, f"{name}.py")):
                        yield "copy", name, furniture.root / folder
                        break
