"""Signs receipts and the ledger, with one Ed25519 key in the user's config folder."""

import hashlib
import os
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from jumar.errors import Abstention, UsageError
from jumar.folders import config_folder, write_atomically

_PEM = serialization.Encoding.PEM


@dataclass(frozen=True)
class PublicKey:
    key: Ed25519PublicKey

    @classmethod
    def load(cls, path: Path) -> "PublicKey":
        try:
            key = serialization.load_pem_public_key(path.read_bytes())
        except OSError as error:
            raise UsageError("bad-key", f"Cannot read the public key {path}: {error.strerror}.") from error
        except (ValueError, UnsupportedAlgorithm):
            key = None
        if not isinstance(key, Ed25519PublicKey):
            raise UsageError("bad-key", f"{path} is not an Ed25519 public key in PEM form; see `jumar key`.")
        return cls(key)

    @property
    def id(self) -> str:
        return hashlib.sha256(self.key.public_bytes_raw()).hexdigest()

    @property
    def pem(self) -> str:
        return self.key.public_bytes(_PEM, serialization.PublicFormat.SubjectPublicKeyInfo).decode()

    def signed(self, message: bytes, signature: bytes) -> bool:
        try:
            self.key.verify(signature, message)
        except InvalidSignature:
            return False
        return True


@dataclass(frozen=True)
class SigningKey:
    key: Ed25519PrivateKey

    @classmethod
    def of_user(cls) -> "SigningKey":
        """Return the user's key, which is created on first use."""
        path = config_folder() / "signing-key.pem"
        try:
            if not path.exists():
                _create(path)
            key = serialization.load_pem_private_key(path.read_bytes(), password=None)
        except (OSError, ValueError, TypeError, UnsupportedAlgorithm) as error:
            raise Abstention("no-signing-key", f"Cannot use the signing key {path}: {error}") from error
        if not isinstance(key, Ed25519PrivateKey):
            raise Abstention("no-signing-key", f"{path} is not an Ed25519 key.")
        return cls(key)

    @property
    def public(self) -> PublicKey:
        return PublicKey(self.key.public_key())

    def sign(self, message: bytes) -> bytes:
        return self.key.sign(message)


def _create(path: Path) -> None:
    key = Ed25519PrivateKey.generate()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomically(path.with_name(".gitignore"), "*\n")  # the home folder may be a repository
    with tempfile.NamedTemporaryFile(dir=path.parent) as draft:
        draft.write(key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
        draft.flush()
        os.fsync(draft.fileno())
        # A link never replaces a file, so two first runs at once end up with one key.
        with suppress(FileExistsError):
            os.link(draft.name, path)
            write_atomically(path.with_suffix(".pub"), PublicKey(key.public_key()).pem)
