"""Regenerate, curate, audit, why and export."""

import pytest
import yaml

from jumar.errors import UsageError
from jumar.project import Project
from jumar.sketch import audit, curate, regenerate, why
from jumar.sketch.provenance.export import export
from support.model_server import ModelServer
from support.sketches import CAP, MEMBER, TEXT, code, knowing, text


def test_regeneration_names_the_lost_rule_and_never_costs_the_working_projection(taught):
    taught.repo.commit()
    blind = f'test ! -e fees.py && printf %s "{code("cap")}" > fees.py'
    lossy = regenerate(taught.context, "fees", taught.developer(blind), apply=True)
    assert (lossy.verdict, taught.dirty) == ("rejected", "")
    assert [(rule["id"], rule["clauses"]) for rule in lossy.details["lost"]] == [
        ("member-1", ["Members pay nothing."])
    ]
    assert "member-1" not in taught.prompt(lossy, 1)

    whole = taught.developer({"fees.py": code("member", "cap") + "# anew\n"})
    assert (regenerate(taught.context, "fees", whole).verdict, taught.dirty) == ("admitted", "")
    assert "+# anew" in taught.project.diff()
    regenerate(taught.context, "fees", whole, apply=True)
    assert taught.repo.read("fees.py").endswith("# anew\n")


def test_the_diff_of_an_advance_is_all_that_it_wrote(taught):
    curated = curate(taught.context, "fees")
    with pytest.raises(UsageError, match="has written no file"):
        taught.project.diff(curated.run)
    assert "+- No fee is above 50." in taught.project.diff(revision=2)
    taught.repo.write({".git/patch": taught.project.diff()})
    assert taught.dirty
    taught.repo.git("apply", "--reverse", ".git/patch")
    assert not taught.dirty


def test_curate_drops_a_redundant_case_and_keeps_the_needed_ones(fees, tmp_path):
    """The first rule was learned too narrowly, so the case that widened it guards both."""
    narrow = {TEXT: text() + "- Small members' fees are waived.\n"}
    narrow["fees.py"] = code("member").replace("if member:", "if member and amount < 1000:")
    wider = MEMBER | {"id": "member-2", "input": {"amount": 2000, "member": True}}
    fees.advance([MEMBER, wider, CAP], narrow, knowing("member"), knowing("member", "cap"))
    fees.repo.commit()
    result = curate(fees.context, "fees", apply=True)
    assert [member["id"] for member in result.details["dropped"]] == ["member-1"]
    assert [case.id for case in fees.sketch.archive.regression.values()] == ["member-2", "cap-1"]
    assert [case.id for case in fees.sketch.enforced.values()] == ["member-1", "member-2", "cap-1"]
    assert fees.project.verify().verdict == "admitted"

    fees.repo.git("clone", "-q", ".", tmp_path / "clone")
    with Project.open(tmp_path / "clone") as clone:  # it has no wrong projection on record
        assert curate(clone.workshop, "fees").details["dropped"] == []


def test_the_audit_reports_what_is_unstated_and_unguarded(taught):
    with ModelServer('{"style": ["fees.py:6 uses single quotes."]}') as server:
        found = audit(taught.context, "fees", taught.developer(reviewer=server.settings())).details
    assert found["style"] == ["fees.py:6 uses single quotes."]
    assert found["unstated"] == ["fees.py:7: the number 2500 is in neither the sketch nor an anchor"]
    assert found["unguarded"] == [f"{TEXT}:5: The fee is 2% of the amount."]
    assert [patch.partition(", in")[0] for patch in found["surviving_patches"]] == [
        "fees.py:7: > becomes >=",
        "fees.py:7: 2500 becomes 2501",
    ]
    taught.advance([CAP | {"id": "just-over", "input": {"amount": 2501, "member": False}}])  # it passes
    assert len(audit(taught.context, "fees").details["surviving_patches"]) == 1


def test_why_and_export_lead_from_a_clause_to_its_counterexample_and_back(taught):
    taught.repo.write({TEXT: text("cap", "member").replace("- No fee is", "1. No fee\n   is ever")})
    (entry,) = why(taught.context, "fees", "7")["counterexamples"]
    assert (entry["id"], entry["approved"]["by"], entry["generations"]) == ("cap-1", "Tester", [2])
    assert [clause["line"] for clause in why(taught.context, "fees", "member-1")["clauses"]] == [8]

    files = export(taught.sketch, taught.repo.root)
    nodes = {path.stem: yaml.safe_load(path.read_text().split("---\n")[1])["rna"] for path in files}
    assert all(node["id"] == name for name, node in nodes.items())
    edges = [edge for node in nodes.values() for edge in node["relationships"]]
    assert {edge["target"] for edge in edges if edge["kind"] != "tests_tempting_patch"} <= nodes.keys()
    assert len({node["kind"] for node in nodes.values()}) == 7
    assert {n["selector"] for n in nodes.values() if n["kind"] == "execution_point"} == {
        "fees.py:5-6",
        "fees.py:7-8",
    }
