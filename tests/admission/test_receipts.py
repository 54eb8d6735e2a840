import base64
import json

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from securesystemslib.dsse import Envelope
from securesystemslib.signer import SSlibKey

from jumar.admission.receipts import Receipt, seal, verify_receipt
from jumar.errors import Rejection, UsageError
from jumar.store.signing import SigningKey

RECEIPT = Receipt("a" * 40, {"verdict": "rejected"})


@pytest.fixture
def path(tmp_path):
    (tmp_path / "receipt.json").write_text(seal(RECEIPT, SigningKey.of_user()))
    return tmp_path / "receipt.json"


def test_an_independent_reader_accepts_the_envelope(path):
    public = SigningKey.of_user().public
    envelope = Envelope.from_dict(json.loads(path.read_text()))
    assert envelope.verify([SSlibKey.from_crypto(public.key, keyid=public.id)], 1)
    assert json.loads(envelope.payload)["subject"][0]["digest"] == {"gitTree": RECEIPT.tree}


def test_an_edited_receipt_is_rejected(path):
    envelope = json.loads(path.read_text())
    envelope["payload"] = base64.b64encode(
        base64.b64decode(envelope["payload"]).replace(b"rejected", b"admitted")
    ).decode()
    path.write_text(json.dumps(envelope))
    with pytest.raises(Rejection, match="edited"):
        verify_receipt(path)


def test_another_key_counts_only_when_it_is_given(path, tmp_path):
    other = SigningKey(Ed25519PrivateKey.generate())
    path.write_text(seal(RECEIPT, other))
    with pytest.raises(Rejection, match="another key"):
        verify_receipt(path)
    (tmp_path / "other.pub").write_text(other.public.pem)
    assert verify_receipt(path, key=tmp_path / "other.pub") == RECEIPT


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
def test_either_alphabet_of_base64_is_read(path, encode):
    receipt = Receipt(RECEIPT.tree, {"goal": "???>>>"})  # these bytes are where the two differ
    envelope = json.loads(seal(receipt, SigningKey.of_user()))
    path.write_text(
        json.dumps(envelope | {"payload": encode(base64.b64decode(envelope["payload"])).decode()})
    )
    assert verify_receipt(path) == receipt


def test_a_receipt_saved_on_windows_still_verifies(path):
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert verify_receipt(path) == RECEIPT


@pytest.mark.parametrize("content", ["", "[]", "{}", '{"payload": 1', "[" * 100_000])
def test_what_is_no_receipt_is_bad_input(path, content):
    path.write_text(content)
    with pytest.raises(UsageError, match="not a receipt"):
        verify_receipt(path)
