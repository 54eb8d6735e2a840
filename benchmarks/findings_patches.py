"""How many wrong patches that pass their tests are held, shown and missed.

python benchmarks/findings_patches.py PATCHES.json --out RESULTS.jsonl [--only TEXT]... [--limit N]

PATCHES.json lists {"patch": a file for `git apply`, "path": a checkout whose check works, "parent": a commit,
"goal", "check": a command, "fault": what is wrong}, and optionally "copy" (ignored files that the check
needs). A patch's id is its path as it is listed. Changes to the suite, and unproven ones, are approved, so
findings are looked for whenever the check passes.
"""

import os

from findings_replay import main


def patches(entries, folder):
    for entry in entries:
        diff = os.fsdecode((folder / entry["patch"]).read_bytes())
        yield entry | {"id": entry["patch"], "path": (folder / entry["path"]).resolve(), "diff": diff}


if __name__ == "__main__":
    main(__doc__, "patches", patches)
