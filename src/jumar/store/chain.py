"""What makes the ledger tamper-evident: each event's hash covers the one before, and the head is signed."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from jumar.store.signing import PublicKey, SigningKey

BREAK = "ledger.break"  # the type of the event that is written after a head that could not be trusted
UNTRUSTED = "not signed by a trusted key"  # in each fault that a lost key would explain


class Row(NamedTuple):
    seq: int
    run: str
    type: str
    subject: str
    at: str
    body: str
    hash: str

    def as_json(self) -> dict[str, Any]:
        return {**json.loads(self.body), "seq": self.seq, "type": self.type, "at": self.at, "hash": self.hash}


class Link(NamedTuple):
    seq: int = 0
    hash: str = ""

    def extended(self, *fields: str) -> "Link":
        content = json.dumps([self.seq + 1, self.hash, *fields], default=repr)
        return Link(self.seq + 1, hashlib.sha256(content.encode()).hexdigest())

    def signature(self, key: SigningKey) -> str:
        return key.sign(self._message()).hex()

    def signed(self, signature: object, keys: Sequence[PublicKey]) -> bool:
        try:
            return any(key.signed(self._message(), bytes.fromhex(str(signature))) for key in keys)
        except ValueError:
            return False

    def _message(self) -> bytes:
        return f"jumar ledger head 1\n{self.seq}\n{self.hash}".encode()


def first_fault(
    rows: Iterable[Row], signature: str, saved_head: Link, keys: Sequence[PublicKey], link: Link
) -> str | None:
    """Return why the chain that follows `link` cannot be trusted, or None if it can."""
    for row in rows:
        if row.seq != link.seq + 1:
            return f"Event {link.seq + 1} is missing."
        before, link = link, link.extended(*row[1:-1])
        if row.hash != link.hash:
            return f"Event {row.seq} ({row.type}) was edited."
        if link.seq == saved_head.seq and link != saved_head:
            return f"The events up to {row.seq} were replaced."
        if row.type == BREAK and (fault := _fault_at_break(row, before, keys)):
            return fault
    if link.seq < saved_head.seq:
        return f"The ledger was truncated: it ends at event {link.seq}, and had reached {saved_head.seq}."
    if (link.seq or signature) and not link.signed(signature, keys):
        return f"The last event is {UNTRUSTED}: events were removed, or another key signed."
    return None


def _fault_at_break(row: Row, before: Link, keys: Sequence[PublicKey]) -> str | None:
    found = json.loads(row.body)
    if found["truncated"]:
        return f"The ledger had been truncated or replaced when event {row.seq} was written."
    if not before.signed(found["signature"], keys):
        return (
            f"The events before {row.seq} are {UNTRUSTED}. "
            "If another machine or user wrote them, check them with `jumar ledger verify --key FILE`."
        )
    return None
