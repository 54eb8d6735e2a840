"""`receipt`, `ledger` and `key`: checking what Jumar recorded."""

from pathlib import Path

import click

from jumar.cli.options import json_option, open_project
from jumar.cli.screen import STATE_TONES, print_json, say
from jumar.runs.blocks import Facts, Span
from jumar.text import count

_FILE = click.Path(dir_okay=False, path_type=Path)


@click.group()
def receipt() -> None:
    """Check a signed receipt."""


@receipt.command("verify")
@click.argument("file", type=_FILE)
@click.option("--key", type=_FILE, metavar="PUBLIC_KEY", help="The signer's public key.  [default: your own]")
@click.option("--tree", metavar="REF", help="Also require that this commit or tree is the receipt's.")
@json_option
def verify_receipt(file: Path, key: Path | None, tree: str | None, as_json: bool) -> None:
    """Check a receipt's signature and tree. Exits 0 only if it is genuine and says admitted."""
    from jumar.admission import receipts

    found = receipts.verify_receipt(file, key=key, tree=tree)
    if as_json:
        print_json({**found.predicate, "tree": found.tree, "receipt": str(file)})
    else:
        claims = found.predicate
        rows = [
            ("Tree", found.tree),
            ("Reason", claims["reason"]["message"]),
            ("Issued", claims["issued_at"]),
        ]
        rows += [("Not checked", claims.get("not_checked", [])), ("Risks", claims.get("risks", []))]
        say(
            Span(f"The receipt is genuine, and says {found.verdict}.", STATE_TONES[found.verdict]),
            Facts(rows),
        )
    raise click.exceptions.Exit(0 if found.verdict.exit_code == 0 else 1)


@click.group()
def ledger() -> None:
    """Check the ledger."""


@ledger.command("verify")
@click.option(
    "--key", "keys", type=_FILE, multiple=True, metavar="PUBLIC_KEY", help="Trust this key as well."
)
@json_option
def verify_ledger(keys: tuple[Path, ...], as_json: bool) -> None:
    """Check that no event was edited, removed or added."""
    events = open_project().verify_ledger(keys)
    if as_json:
        print_json({"verdict": "admitted", "events": events})
    else:
        say(f"The ledger is whole: {count(events, 'event')}, chained and signed.")


@click.command()
def key() -> None:
    """Print your public key, with which others check your receipts."""
    from jumar.store.signing import SigningKey

    click.echo(SigningKey.of_user().public.pem, nl=False)
