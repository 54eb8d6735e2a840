"""`jumar sketch`."""

import click

from jumar.cli.sketch import examine, work


@click.group(
    commands=[
        work.init,
        work.advance,
        work.add,
        examine.gate,
        work.regenerate,
        work.holes,
        examine.audit,
        examine.curate,
        examine.why,
        work.retire,
        examine.export,
    ]
)
def sketch() -> None:
    """Turn approved counterexamples into a specification that can regenerate the code."""
