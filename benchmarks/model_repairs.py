"""How many one-line bugs in a real project a model repairs through `jumar run`.

git clone https://github.com/pytoolz/toolz
python benchmarks/model_repairs.py toolz --model NAME [--base-url URL]

Each bug goes into a fresh clone. A repair counts when the run is admitted, and the project's own tests,
as they were before the bug, then pass in the work tree.
"""

import json
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

COMMIT = "568c2b8"
TESTS = [sys.executable, "-m", "pytest", "-q"]
BUGS = [  # kind, file, the right line, the wrong one, the goal
    (
        "wrong operator",
        "toolz/itertoolz.py",
        "d[item] += 1",
        "d[item] = 1",
        "frequencies() says that everything occurs once",
    ),
    (
        "off by one",
        "toolz/itertoolz.py",
        "islice(seq, 0, None, n)",
        "islice(seq, 1, None, n)",
        "take_nth skips the first element",
    ),
    (
        "wrong variable",
        "toolz/dicttoolz.py",
        "if predicate(v):",
        "if predicate(k):",
        "Filtering a dict by its values gives the wrong items",
    ),
    (
        "inverted comparison",
        "toolz/itertoolz.py",
        "return len(seq) == len(set(seq))",
        "return len(seq) != len(set(seq))",
        "isdistinct is wrong for lists and strings",
    ),
    (
        "missing line",
        "toolz/itertoolz.py",
        "    next(seq)\n    return next(seq)",
        "    return next(seq)",
        "second() returns the first item",
    ),
    (
        "swapped arguments",
        "toolz/functoolz.py",
        "return compose(not_, func)",
        "return compose(func, not_)",
        "Make the failing tests pass",
    ),
]


def git(folder, *arguments):
    identity = ["-c", "user.name=Jumar", "-c", "user.email=jumar@localhost"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def tests_pass(clone):
    git(clone, "checkout", COMMIT, "--", "toolz/tests")
    return subprocess.run(TESTS, cwd=clone, capture_output=True).returncode == 0


def attempt(source, agent, bug):
    kind, path, right, wrong, goal = bug
    clone = Path(tempfile.mkdtemp(prefix="model-repair-"))
    git(clone, "clone", source, ".")
    git(clone, "checkout", COMMIT)
    text = (clone / path).read_text()
    assert text.count(right) == 1, right
    (clone / path).write_text(text.replace(right, wrong))
    (clone / "jumar.toml").write_text(
        "[agent]\nrequest_timeout = 1800\nreply_tokens = 600\n"
    )  # for a slow model
    git(clone, "add", ".")
    git(clone, "commit", "-m", "Change one line")
    assert not tests_pass(clone), f"no test notices: {kind}"
    began = time.monotonic()
    flags = ["--check", " ".join(TESTS), "--max-revisions", "3", "--apply", "--json"]
    jumar = Path(sys.executable).with_name("jumar")
    done = subprocess.run([jumar, "run", goal, *agent, *flags], cwd=clone, stdout=subprocess.PIPE)
    result, seconds = json.loads(done.stdout), time.monotonic() - began
    repaired = result["verdict"] == "admitted" and tests_pass(clone)
    outcome = f"{result['verdict']} ({result['reason']['code']}), {'' if repaired else 'not '}repaired"
    print(f"{kind}: {outcome}, {seconds:.0f} s, in {clone}", flush=True)
    return repaired


if __name__ == "__main__":
    if len(sys.argv) < 3:
        sys.exit(__doc__)
    with ThreadPoolExecutor(
        3
    ) as pool:  # a local server answers several requests at little more cost than one
        repairs = sum(pool.map(partial(attempt, Path(sys.argv[1]).resolve(), sys.argv[2:]), BUGS))
    print(f"{repairs} of {len(BUGS)} repaired")
