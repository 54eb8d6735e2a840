"""Receipts: an in-toto Statement about one tree, in a DSSE envelope."""

import json
from base64 import b64decode, b64encode
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from typing import Any

from jumar.errors import Rejection, UsageError
from jumar.store.signing import PublicKey, SigningKey
from jumar.verdict import Verdict
from jumar.workspace.checkout import Checkout

PAYLOAD_TYPE = "application/vnd.in-toto+json"
STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = "urn:jumar:receipt:v1"
MAX_RECEIPT_BYTES = 256 << 20


@dataclass(frozen=True)
class Receipt:
    tree: str
    predicate: dict[str, Any]

    @property
    def verdict(self) -> Verdict:
        return Verdict(self.predicate["verdict"])


def seal(receipt: Receipt, key: SigningKey) -> str:
    statement = {
        "_type": STATEMENT_TYPE,
        "subject": [{"name": "tree", "digest": {"gitTree": receipt.tree}}],
        "predicateType": PREDICATE_TYPE,
        "predicate": receipt.predicate,
    }
    payload = json.dumps(statement, indent=1).encode()
    signed = {"keyid": key.public.id, "sig": b64encode(key.sign(_signed_bytes(payload))).decode()}
    envelope = {"payloadType": PAYLOAD_TYPE, "payload": b64encode(payload).decode(), "signatures": [signed]}
    return json.dumps(envelope, indent=1) + "\n"


def verify_receipt(path: str | Path, *, key: str | Path | None = None, tree: str | None = None) -> Receipt:
    """Return the receipt, whatever its verdict. Raise `Rejection` if it is not genuine.

    `key` is a public key's file, by default the user's own. `tree` is a tree's hash, or a reference in the
    repository around the current folder, that the receipt must be about.
    """
    receipt = open_receipt(Path(path), PublicKey.load(Path(key)) if key else SigningKey.of_user().public)
    if tree not in (None, receipt.tree):
        checkout = Checkout.around(Path.cwd())
        if (actual := checkout.resolve(str(tree)) if checkout else tree) != receipt.tree:
            message = f"The receipt is about tree {receipt.tree}, but {tree} is {actual}."
            raise Rejection("other-tree", message)
    return receipt


def open_receipt(path: Path, key: PublicKey) -> Receipt:
    """Return the receipt in a file, if `key` signed exactly this. No key in the file is believed."""
    payload_type, payload, signatures = _read_envelope(path)
    if payload_type != PAYLOAD_TYPE or not any(key.signed(_signed_bytes(payload), s) for s in signatures):
        cause = f"{path} was edited, or was signed with another key than {key.id[:12]}."
        raise Rejection("bad-signature", f"{cause} Give that one with --key.")
    statement = json.loads(payload)
    if statement.get("predicateType") != PREDICATE_TYPE:
        raise UsageError("newer-format", f"{path} is not a receipt of a version that this Jumar reads.")
    return Receipt(statement["subject"][0]["digest"]["gitTree"], statement["predicate"])


def _read_envelope(path: Path) -> tuple[str, bytes, list[bytes]]:
    try:
        if path.stat().st_size > MAX_RECEIPT_BYTES:
            raise UsageError("bad-receipt", f"{path} is over the limit of {MAX_RECEIPT_BYTES >> 20} MiB.")
        envelope = json.loads(path.read_bytes())
        payload_type, payload, signatures = itemgetter("payloadType", "payload", "signatures")(envelope)
    except OSError as error:
        raise UsageError("bad-receipt", f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        message = f"{path} is not a receipt: it is no DSSE envelope in JSON."
        raise UsageError("bad-receipt", message) from error
    try:
        return payload_type, _decoded(payload), [_decoded(signature["sig"]) for signature in signatures]
    except (ValueError, KeyError, TypeError) as error:
        message = f"{path} was edited: its payload or signature is damaged."
        raise Rejection("bad-signature", message) from error


def _decoded(text: str) -> bytes:
    standard = str.translate(text, str.maketrans("-_", "+/"))  # DSSE allows both alphabets
    return b64decode(standard, validate=True)


def _signed_bytes(payload: bytes) -> bytes:
    """Return DSSE's pre-authentication encoding."""
    return b"DSSEv1 %d %s %d %s" % (len(PAYLOAD_TYPE), PAYLOAD_TYPE.encode(), len(payload), payload)
