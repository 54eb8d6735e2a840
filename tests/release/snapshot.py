"""Save a repository and its Jumar store as text files, and restore them in another folder.

This file states the stored formats itself, and imports nothing from Jumar: they must not change with it.
"""

import hashlib
import json
import shutil
import sqlite3
import subprocess
import zlib
from contextlib import closing
from pathlib import Path

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/ledger.sql"))
ORIGIN = Path("/tmp/jumar-release/shop")  # where the release ran, so the only path in what it stored
KEY = Ed25519PrivateKey.from_private_bytes(bytes(32))  # signs the fixtures, and nothing else
GIT_FOLDERS = (".", "jumar/trees.git")
DATABASES = ("ledger", "replies")
# Locks, caches of this machine's files, and what is saved in another form.
SKIPPED = (
    "objects",
    "hooks",
    "logs",
    "info",
    "description",
    "COMMIT_*",
    "index",
    "*lock",
    "*.use",
    "*.sqlite*",
)


def load(release, name):
    return json.loads((release / f"{name}.json").read_text())


def install_key(config_home):
    path = config_home / "jumar/signing-key.pem"
    path.parent.mkdir(parents=True, exist_ok=True)
    form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    path.write_bytes(KEY.private_bytes(*form))


def save(root, folder):
    shutil.copytree(root, folder / "checkout", ignore=shutil.ignore_patterns(".git"))
    shutil.copytree(root / ".git", folder / "git", ignore=shutil.ignore_patterns(*SKIPPED))
    for name in DATABASES:
        with closing(sqlite3.connect(root / f".git/jumar/{name}.sqlite")) as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            lines = ["PRAGMA journal_mode = WAL;", f"PRAGMA user_version = {version};", *database.iterdump()]
        (folder / f"{name}.sql").write_text("\n".join(lines) + "\n")
    objects = {name: _read_objects(root / ".git" / name) for name in GIT_FOLDERS}
    (folder / "objects.json").write_text(json.dumps(objects, indent=1) + "\n")


def restore(folder, root):
    """Make the repository at `root`, as if its owner had moved it there."""
    shutil.copytree(folder / "checkout", root)
    shutil.copytree(folder / "git", root / ".git")
    for name in DATABASES:
        with closing(sqlite3.connect(root / f".git/jumar/{name}.sqlite")) as database:
            database.executescript((folder / f"{name}.sql").read_text())
    for name, objects in load(folder, "objects").items():
        _write_objects(root / ".git" / name, objects)
    subprocess.run(["git", "read-tree", "HEAD"], cwd=root, check=True)


def relocate(root):
    """Put `root` in place of the ledger's paths, and sign it again.

    A sketch, an evolution or a study resumes only where it began, because its plan holds absolute paths.
    """
    digest, was, now = "", _checkout_id(ORIGIN), _checkout_id(root)
    with closing(sqlite3.connect(root / ".git/jumar/ledger.sqlite")) as ledger, ledger:
        for seq, *fields, _ in ledger.execute("SELECT * FROM events ORDER BY seq").fetchall():
            run, kind, subject, at, body = (
                f.replace(str(ORIGIN), str(root)).replace(was, now) for f in fields
            )
            linked = json.dumps([seq, digest, run, kind, subject, at, body])
            digest = hashlib.sha256(linked.encode()).hexdigest()
            update = "UPDATE events SET subject = ?, body = ?, hash = ? WHERE seq = ?"
            ledger.execute(update, (subject, body, digest, seq))
        signature = KEY.sign(f"jumar ledger head 1\n{seq}\n{digest}".encode())
        ledger.execute("UPDATE head SET signature = ?", [signature.hex()])
    (root / ".git/jumar/ledger.head").write_text(json.dumps([seq, digest]))
    for kept in (root / ".git/jumar/trees.git/refs/runs").glob(f"checkpoints-{was}"):
        kept.rename(kept.with_name(f"checkpoints-{now}"))


def events(root):
    """Return each stored event's run, type and body, oldest first."""
    with closing(sqlite3.connect(root / ".git/jumar/ledger.sqlite")) as ledger:
        rows = ledger.execute("SELECT run, type, body FROM events ORDER BY seq").fetchall()
    return [(run, kind, json.loads(body)) for run, kind, body in rows]


def _checkout_id(root):
    return hashlib.sha256(bytes(root / ".git")).hexdigest()[:12]


def _read_objects(git_folder):
    def cat(*arguments):
        return subprocess.check_output(["git", "--git-dir", git_folder, "cat-file", *arguments], text=True)

    listed = map(str.split, cat("--batch-all-objects", "--batch-check").splitlines())
    return {f"{kind} {name}": cat("-p", name).splitlines(keepends=True) for name, kind, _ in listed}


def _write_objects(git_folder, objects):
    (git_folder / "objects/pack").mkdir(parents=True)
    for title, lines in objects.items():
        kind, name = title.split()
        content = b"".join(map(_tree_entry if kind == "tree" else str.encode, lines))
        stored = f"{kind} {len(content)}\0".encode() + content
        assert hashlib.sha1(stored).hexdigest() == name
        path = git_folder / "objects" / name[:2] / name[2:]
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(zlib.compress(stored))


def _tree_entry(line):
    mode, _, name, path = line.rstrip("\n").split(maxsplit=3)
    return f"{mode.lstrip('0')} {path}\0".encode() + bytes.fromhex(name)
