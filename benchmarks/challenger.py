"""How many changes the findings and a challenger stop: of wrong patches, or of a project's own commits.

python benchmarks/challenger.py prepare LIST.json --work FOLDER [--count N] [--only TEXT]...
python benchmarks/challenger.py finish LIST.json --work FOLDER

LIST.json is that of findings_patches.py or of findings_history.py. `prepare` verifies each change until the
challenger's turn, and prints its id, its prompt and its workspace, on one line with tabs between. Give each
prompt to a fresh model that has `jumar` on its PATH. `finish` resumes the runs that were answered, prints the
lines of the others again, and summarises. A change is left out if it touches no code or fails its check.
"""

from findings_replay import HOLDING, changes_code, config_of, verify_diff
from manual_turns import MANUAL, entries_of, parser_for, take_step

from jumar.findings.finding import Code

CHALLENGER_CODES = [Code.REGRESSION, Code.INCOMPLETE]


def start(project, entry):
    config = config_of(entry, look_for=HOLDING + CHALLENGER_CODES, findings_seconds=OPTIONS.findings_seconds)
    result = verify_diff(project, entry, config, has_challenger=True, challenger=MANUAL)
    return result if result.reason.code == "manual-turn" else result.reason.message


def describe(project, entry, result):
    holding = [finding for finding in result.details["findings"] if finding["holds"]]
    return {
        "by_findings": [finding for finding in holding if finding["code"] not in CHALLENGER_CODES],
        "by_challenger": [finding for finding in holding if finding["code"] in CHALLENGER_CODES],
        "not_checked": [note for note in result.details["not_checked"] if "challenger" in note],
        "tests": result.details["challenger"]["tests"],
        "fault": entry.get("fault"),
    }


def summarise(rows):
    for name, row in sorted(rows.items()):
        codes = sorted({finding["code"] for finding in row["by_findings"] + row["by_challenger"]})
        print(f"{name}: {', '.join(codes) or 'not stopped'}")
        for line in [*(finding["message"] for finding in row["by_challenger"]), *row["not_checked"]]:
            print(f"  {line}")
    findings, challenger = ({n for n in rows if rows[n][by]} for by in ("by_findings", "by_challenger"))
    print(
        f"Of {len(rows)} changes, {len(findings | challenger)} are stopped: "
        f"{len(findings)} by findings, and {len(challenger)} by the challenger"
    )


if __name__ == "__main__":
    OPTIONS = parser_for(__doc__).parse_args()
    entries = [entry for entry in entries_of(OPTIONS) if changes_code(entry["diff"]) or "patch" in entry]
    finished = take_step(OPTIONS, entries, start, describe)
    if OPTIONS.step == "finish":
        summarise(finished)
