"""What findings_history.py and findings_patches.py share: a patch goes through `jumar verify`, in a copy."""

import argparse
import json
import math
import os
import re
import subprocess
import tempfile
from collections import Counter
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path

from jumar import Project
from jumar.admission.evidence import Evidence
from jumar.config import CheckSettings, Config, EnvironmentSettings, RunSettings
from jumar.findings.finding import Code, Findings, Policy
from jumar.findings.source import LANGUAGES
from jumar.repair.method import VERIFY
from jumar.repair.plan import RepairPlan
from jumar.repair.planning import verify_settings
from jumar.runs import lifecycle
from jumar.store import unwatched
from jumar.workspace.environment.relocation import Relocation
from jumar.workspace.environment.virtualenvs import Virtualenv

HOLDING = [Code.SPECIAL_CASED, Code.PROVES_NOTHING, Code.BEHAVIOUR_CHANGED, Code.API_REMOVED]
NOT_PRODUCT = re.compile(r"test|spec|conf|setup|rc\.")


def git(folder, *arguments):
    return os.fsdecode(subprocess.check_output(["git", *arguments], cwd=folder))


@contextmanager
def copy_of(checkout):
    """Yield a clone in a temporary folder."""
    with tempfile.TemporaryDirectory(prefix="findings-") as folder:
        os.environ["XDG_CACHE_HOME"] = f"{folder}/cache"  # so that the slots go when the copy does
        yield clone(checkout, Path(folder).resolve() / checkout.name)


def clone(checkout, copy):
    """Return a clone that also has the checkout's ignored files. Its editable install leads to itself."""
    git(checkout, "-c", "advice.detachedHead=false", "clone", "--quiet", "--no-hardlinks", checkout, copy)
    ignored = git(checkout, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    for path in filter(None, ignored.split("\0")):
        (copy / path).parent.mkdir(parents=True, exist_ok=True)
        if not os.path.lexists(copy / path):  # else it came with its folder
            subprocess.run(["cp", "-a", checkout / path, copy / path], check=True)
    relocation = Relocation({checkout: copy})
    for settings in copy.glob("*/pyvenv.cfg"):
        environment = Virtualenv(settings.parent)
        naming = [environment.site / name for name in environment.path_files]
        naming += [*environment.site.glob("*/direct_url.json"), *settings.parent.glob("bin/*")]
        for file in (file for file in naming if file.is_file() and not file.is_symlink()):
            file.write_bytes(relocation.script(file.read_bytes()))
    return copy


def replay(copy, entry, look_for):
    """Return what `jumar verify`, with the holds of `run`, says of the entry's `diff` on its `parent`."""
    with Project.open(copy) as project:
        result = verify_diff(project, entry, config_of(entry, look_for=look_for))
        return describe(project, result) | {"changes_code": changes_code(entry["diff"])}


def config_of(entry, **run):
    environment = EnvironmentSettings.model_validate({"copy": entry.get("copy", [])})
    checks = [CheckSettings(name="tests", run=entry["check"])]
    return Config(check=checks, environment=environment, run=RunSettings(reruns=0, **run))


def verify_diff(project, entry, config, **fields):
    """Put the entry's `diff` on its `parent`, and verify that. `fields` go into the plan."""
    copy = project.root
    git(copy, "checkout", "--quiet", "--force", "--detach", entry["parent"])
    (diff := copy.with_name("change.diff")).write_bytes(os.fsencode(entry["diff"]))
    git(copy, "apply", "--index", "--allow-empty", "--whitespace=nowarn", diff)
    trees = {"start": project.repository.tree_of("HEAD"), "candidate": project.repository.snapshot()}
    fields |= {"checkout": copy, "run": verify_settings(config.run, hold=["default"]), **trees}
    plan = RepairPlan.of(config, goal="Replay", stated_goal=entry["goal"], looks_for_findings=True, **fields)
    return lifecycle.start(project, VERIFY, plan, unwatched)


def describe(project, result):
    journal = project.store.runs.journal(result.run)
    searches, runs = journal.read(Findings), journal.read(Evidence)
    found = searches[-1] if searches else Findings(tree="")
    return {
        "verdict": result.verdict,
        "reason": result.reason.code,
        "message": result.reason.message,
        "searched": bool(searches),
        **found.model_dump(include={"findings", "effects", "not_checked", "unfinished"}),
        "seconds": found.seconds if searches else None,
        "check_seconds": next((run.seconds for run in reversed(runs) if run.tree == found.tree), None),
    }


def changes_code(diff):
    return any(map(is_code, re.findall(r"(?m)^diff --git a/.* b/(.*)$", diff)))


def is_code(path):
    return Path(path).suffix in LANGUAGES and not NOT_PRODUCT.search(path)


def confirm_candidate_is_tested(copy, entry):
    """Exit unless the check fails once every source file is broken."""
    git(copy, "checkout", "--quiet", "--force", "--detach", entry["parent"])
    for path in filter(is_code, git(copy, "ls-files", "-z").split("\0")):
        with (copy / path).open("a") as file:
            file.write("\n) this does not parse (\n")
    row = replay(copy, entry | {"diff": git(copy, "diff", "--binary"), "goal": "Break the code"}, [])
    if row["verdict"] != "rejected" or not row["changes_code"]:
        raise SystemExit(f"{entry['path']}: broken code was {row['verdict']}. {row['message']}")


def summarise(title, rows, noun):
    searched = [row for row in rows if row["searched"]]
    held = [row for row in searched if any(finding["holds"] for finding in row["findings"])]
    shown = [row for row in searched if row["findings"] and row not in held]
    print(
        f"{title}: {len(rows)} {noun}, {sum(row['changes_code'] for row in rows)} change code, "
        f"{len(searched)} passed their checks; {len(held)} held, {len(shown)} with a finding shown, "
        f"{len(searched) - len(held) - len(shown)} with none"
    )
    codes = Counter(pair for row in rows for pair in {(f["code"], f["holds"]) for f in row["findings"]})
    for code in sorted({code for code, _ in codes}):
        print(f"  {code}: holds {codes[code, True]}, is shown on {codes[code, False]}")
    if timed := [row for row in searched if row["changes_code"]]:
        seconds = [row["seconds"] for row in timed]
        shares = [row["seconds"] / Policy().budget(row["check_seconds"]) for row in timed]
        for name, rank in (("median", 0.5), ("90th percentile", 0.9)):
            took, share = (sorted(each)[math.ceil(rank * len(each)) - 1] for each in (seconds, shares))
            print(f"  search of changed code, {name}: {took:.1f} s, {share:.0%} of its budget")


def main(description, noun, entries_of):
    """`entries_of` takes the list and its folder. Each entry that it yields has an `id` and a `diff`."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("list", type=Path)
    parser.add_argument("--out", type=Path, required=True, help="JSON lines; what it has is not run again")
    parser.add_argument("--only", action="append", metavar="TEXT", help="run those whose id has this text")
    parser.add_argument("--holding", action="store_true", help="look only for the kinds that hold by default")
    parser.add_argument("--limit", type=int, metavar="N", help="run at most N more; 0 only summarises")
    options = parser.parse_args()
    look_for = [code.value for code in (HOLDING if options.holding else Code)]
    lines = options.out.read_text().splitlines() if options.out.exists() else []
    rows = {row["id"]: row for row in map(json.loads, lines)}
    entries = entries_of(json.loads(options.list.read_text()), options.list.resolve().parent)
    entries = [entry for entry in entries if any(text in entry["id"] for text in options.only or [""])]
    pending = [entry for entry in entries if entry["id"] not in rows][: options.limit]
    for checkout, group in groupby(sorted(pending, key=lambda e: e["path"]), lambda e: e["path"]):
        with copy_of(checkout) as copy:
            for number, entry in enumerate(group):
                if not number:
                    confirm_candidate_is_tested(copy, entry)
                given = {key: entry[key] for key in ("id", "goal", "fault") if key in entry}
                rows[entry["id"]] = row = given | {"project": checkout.name} | replay(copy, entry, look_for)
                with options.out.open("a") as out:
                    print(json.dumps(row), file=out)
                codes = sorted({f["code"] + " (holds)" * f["holds"] for f in row["findings"]})
                print(f"{row['id']}: {row['verdict']} ({row['reason']})", *codes, sep=", ", flush=True)
    done = [rows[entry["id"]] for entry in entries if entry["id"] in rows]
    for project in dict.fromkeys(row["project"] for row in done):
        summarise(project, [row for row in done if row["project"] == project], noun)
    summarise("In all", done, noun)
