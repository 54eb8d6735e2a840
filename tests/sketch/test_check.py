"""The regression set as a check of `verify` and `run`."""

import json

from jumar.config import AgentSettings
from support.sketches import MEMBER, TEXT, code, knowing, scripted, text


def verdict(fees, **options):
    result = fees.project.verify(**options)
    return result.verdict if result.verdict != "escalated" else result.reason.code


def archived(fees, name):
    (path,) = (path for path in fees.sketch.inside("archive") if name in path)
    return path, json.loads(fees.repo.read(path))


def test_an_approved_advance_verifies_before_it_is_committed_unless_it_is_weakened(taught):
    assert verdict(taught) == "admitted"
    path, _ = archived(taught, "member-1")
    taught.repo.write({path: None, "fees.py": code("cap")})
    assert verdict(taught) == "rejected"
    taught.repo.git("checkout", ".")
    taught.repo.git("clean", "-fdq")
    assert verdict(taught, checks=["true"]) == "admitted"  # the whole advance was thrown away


def test_no_edit_of_a_committed_archive_sketch_or_anchor_passes(taught):
    taught.repo.commit()
    path, entry = archived(taught, "member-1")
    forgetful = {"fees.py": code("cap")}
    for files, outcome in [
        (forgetful | {path: json.dumps(entry | {"expected": {"fee": 2}})}, "rejected"),
        (forgetful | {"sketches/fees/sketch.toml": None}, "rejected"),
        (
            forgetful
            | {
                "sketches/fees/archive/new.json": json.dumps(
                    entry | {"expected": {"fee": 2}, "supersedes": [path[22:-5]]}
                )
            },
            "suite-change",
        ),
        ({TEXT: text("cap")}, "rejected"),
        ({TEXT: text("cap", "member")}, "suite-change"),
        ({"rates.py": "RATE = 0.03\n"}, "suite-change"),
    ]:
        taught.repo.write(files)
        assert verdict(taught) == outcome, files
        taught.repo.git("checkout", ".")
        taught.repo.git("clean", "-fdq")


def test_a_sketch_that_is_not_yet_committed_is_enforced_and_no_suite_change(fees):
    fees.repo.git("rm", "-rq", "--cached", "sketches", "fees.py")
    fees.repo.git("commit", "-qm", "Before the sketch")
    fees.advance([MEMBER], knowing("member"))
    assert verdict(fees) == "admitted"
    fees.repo.write({"fees.py": code()})
    assert verdict(fees) == "rejected"


def test_a_run_is_held_to_the_regression_set(taught):
    taught.repo.commit({"fees.py": code("cap")})
    agent = AgentSettings(command=scripted({"fees.py": code("member")}, {"fees.py": code("member", "cap")}))
    result = taught.project.run("Members are charged", agent)
    assert (result.verdict, result.details["revisions"]) == ("admitted", 2)
    assert "member-1 went from red to green" in result.reason.message
