"""What each release stored still opens, verifies, renders, resumes and applies."""

import re
import shutil
import tomllib
from html import unescape

import pytest

import jumar
from release.driver import answer, get
from release.snapshot import ORIGIN, RELEASES, events, load, relocate

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)


def trimmed(value, model):
    """Return `value` without the keys that `model` lacks, since a later release may add keys."""
    if isinstance(value, dict) and isinstance(model, dict):
        return {key: trimmed(value[key], model[key]) for key in model if key in value}
    if isinstance(value, list) and isinstance(model, list) and len(value) == len(model):
        return list(map(trimmed, value, model))
    return value


@pytest.mark.parametrize(
    ("release", "name"),
    [pytest.param(r, name, id=f"{r.name}-{name}") for r in RELEASES for name in load(r, "sessions")],
)
def test_commands_give_the_verdicts_keys_and_events_that_the_release_gave(release, name, in_place):
    recorded = load(release, "sessions")[name]
    for old, (new, output) in zip(recorded, in_place.play(step["command"] for step in recorded), strict=True):
        assert new["outcome"] == old["outcome"], (old["command"], output)
        assert sorted(set(old["keys"]) - set(new["keys"])) == [], old["command"]
        for kind in old["events"].keys() & new["events"].keys():
            assert sorted(set(old["events"][kind]) - set(new["events"][kind])) == [], kind
    with jumar.Project.open(in_place.root) as project:
        assert project.verify_ledger() == len(events(in_place.root))


@each_release
def test_every_run_is_listed_as_it_was(release, moved):
    runs = load(release, "runs").values()
    listed = {run["run"]: run["state"] for run in moved.json("status", "--limit", 100)["runs"]}
    assert {run["run"]: run["state"] for run in runs}.items() <= listed.items()
    with jumar.Project.open(moved.root) as project:
        for old in runs:
            assert trimmed(project.find_run(old["run"]).as_json(), old) == old


@each_release
def test_the_ledger_verifies_and_every_event_is_logged_as_it_was_stored(release, moved):
    stored = events(moved.root)
    with jumar.Project.open(moved.root) as project:
        assert project.verify_ledger() == len(stored)
        for run in {run for run, kind, _ in stored if kind == "run.started"}:
            old = [body | {"type": kind} for of, kind, body in stored if of == run]
            assert trimmed(project.log(run), old) == old


@each_release
def test_a_finished_run_repeats_its_result_and_records_nothing(release, moved):
    stored = events(moved.root)
    with jumar.Project.open(moved.root) as project:
        for run in load(release, "runs").values():
            if run["state"] in ("admitted", "rejected"):
                old = {key: run[key] for key in run.keys() - {"method", "goal", "started_at", "state"}}
                assert trimmed(project.resume(run["run"]).as_json(), old) == old
    assert events(moved.root) == stored


@each_release
def test_every_receipt_verifies_with_the_public_key_alone(release):
    with_receipts = [run for run in load(release, "runs").values() if run.get("receipt")]
    assert {run["method"] for run in with_receipts} >= {"run", "verify", "sketch", "evolve"}
    for run in with_receipts:
        path = run["receipt"].replace(f"{ORIGIN}/.git", f"{release}/git")
        receipt = jumar.verify_receipt(path, key=release / "signing-key.pub")
        assert (receipt.tree, receipt.verdict, receipt.predicate["run"]) == (
            run["tree"],
            run["verdict"],
            run["run"],
        )


@each_release
def test_a_patch_applies_in_a_moved_repository_and_its_receipt_verifies(release, moved):
    run = load(release, "runs")["run-admitted"]
    receipt = run["receipt"].replace(str(ORIGIN), str(moved.root))
    assert moved.json("apply", run["run"])["paths"] == ["src/a"]
    assert (moved.root / "src/a").read_text() == "right\n"
    checked = moved.json("receipt", "verify", receipt)
    assert (checked["verdict"], checked["tree"]) == ("admitted", run["tree"])
    assert moved.json("receipt", "verify", receipt, "--tree", "HEAD")["reason"]["code"] == "other-tree"


@each_release
def test_every_run_is_told_in_the_terminal_and_in_a_report(release, moved):
    runs = load(release, "runs")
    for name in {run["method"]: name for name, run in reversed(runs.items())}.values():
        run = runs[name]
        log, report = moved.run("log", run["run"]), moved.run("report", run["run"], "--output", "-")
        assert (log.returncode, report.returncode) == (0, 0), log.stderr + report.stderr
        assert run["goal"] in log.stdout
        assert run["reason"]["message"] in unescape(report.stdout)


@each_release
def test_every_page_of_the_console_opens_and_its_forms_work(release, in_place):
    surface, runs = load(release, "surface"), load(release, "runs")
    waiting, admitted = runs["run-waiting"], runs["run-admitted"]
    forms = {
        f"/inbox/{waiting['decision']}": {"choice": "approve"},
        f"/runs/{admitted['run']}": {"action": "apply"},
        "/sketches/fees/playground": {"input": '{"amount": 61700, "member": false}'},
    }
    with in_place.console() as client:
        pages = {path: get(client, path) for path in surface["pages"]}
        posted = [client.post(path, data=form) for path, form in forms.items()]
    assert {path: page.status_code for path, page in pages.items() if page.status_code != 200} == {}
    for run in runs.values():
        assert run["goal"] in unescape(pages[f"/runs/{run['run']}"].text)
    assert [response.status_code for response in posted] == [303, 303, 200]
    assert waiting["decision"] not in [decision["id"] for decision in in_place.json("inbox")]
    assert (in_place.root / "src/a").read_text() == "right\n"
    assert "1234" in posted[-1].text
    visited = {"GET": [path.partition("?")[0] for path in pages], "POST": forms}
    for route, methods in surface["routes"].items():
        pattern = re.compile(re.sub(r"{.*?}", "[^/]+", route))
        assert all(any(map(pattern.fullmatch, visited[method])) for method in methods), route


@each_release
def test_the_archive_of_a_sketch_holds_code_to_its_rule_without_the_store(release, moved):
    shutil.rmtree(moved.root / ".git/jumar")
    assert moved.json("sketch", "gate", "fees")["passed"] == 1
    shutil.copy(moved.root / "tolls.py", moved.root / "fees.py")
    failed = moved.json("sketch", "gate", "fees")
    assert (failed["verdict"], [case["id"] for case in failed["cases"]]) == ("rejected", ["member-1"])


@each_release
def test_an_evolved_harness_is_exported_and_solves_a_task(release, moved):
    run = load(release, "runs")["evolve-admitted"]
    path = moved.root / run["harness"].removeprefix(f"{ORIGIN}/")
    assert moved.run("evolve", "export", run["run"]).stdout == path.read_text()
    with jumar.open_harness(path, lambda prompt, *_, **__: answer(prompt), unconfined=True) as harness:
        assert harness.solve(question="What is 20 plus 22?") == "42"


@each_release
def test_a_config_with_every_field_is_read_as_written(release, moved):
    shutil.copy(release / "every-field.toml", moved.root / "jumar.toml")
    # The file keeps this field's released name, and the model has a plainer one.
    written = tomllib.loads((release / "every-field.toml").read_text().replace("droppings", "temp_files"))
    with jumar.Project.open(moved.root) as project:
        assert trimmed(project.config.model_dump(mode="json", by_alias=True), written) == written


@each_release
def test_relocating_to_the_same_folder_gives_the_releases_own_hashes(release, moved, monkeypatch):
    """The tests that resume a relocated ledger rely on this."""
    monkeypatch.setattr("release.snapshot.ORIGIN", moved.root)
    relocate(moved.root)
    assert (moved.root / ".git/jumar/ledger.head").read_text() == (
        release / "git/jumar/ledger.head"
    ).read_text().strip()
